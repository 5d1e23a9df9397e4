// SPDX-License-Identifier: GPL-2.0
/* Spare the search for an address that was named before. Call chains have the same ones often. */
#include "settled.h"

#include <linux/hash.h>
#include <linux/zalloc.h>

#include "saved.h"

#define HASH_BITS 14

struct settled_names {
	struct settled_name {
		const struct saved_process *process;
		u64 addr, from, until;
		/* A line that comes late casts doubt on the others. */
		u64 nr_late;
		struct symbol *sym;
	} at[1 << HASH_BITS];
};

static u32 place_of(const struct saved_process *process, u64 addr)
{
	return hash_64(addr ^ process->serial << 48, HASH_BITS);
}

void settled_names__add(struct settled_names **names, struct saved_process *process, u64 addr,
			u64 time, const struct jit_hit *hit)
{
	struct jit_evidence *evidence = &process->names;
	struct jit_hit next;

	/* Only where each line was appended at once does a name hold until the next line. */
	if (evidence->nr_texts != 1 || evidence->texts->flags != JIT_TEXT__IS_APPENDED ||
	    evidence->texts->shared_at || hit->seen_at >= time || process->facts.gap[0])
		return;

	if (!*names)
		*names = zalloc(sizeof(**names));
	if (!*names)
		return;

	next = jit_timeline__find_next(&evidence->lines, JIT_SPAN_ALL, addr, time);
	if (!next.is_lost)
		(*names)->at[place_of(process, addr)] = (struct settled_name){
			process, addr, time, next.sym ? next.absent_at : TIME_LATEST,
			evidence->nr_late, hit->sym,
		};
}

struct symbol *settled_names__find(const struct settled_names *names,
				   struct saved_process *process, u64 addr, u64 time, u64 exec_time)
{
	const struct settled_name *name = names ? &names->at[place_of(process, addr)] : NULL;

	if (!name || name->process != process || name->addr != addr || time < name->from ||
	    time >= name->until || name->from < exec_time ||
	    name->nr_late != process->names.nr_late)
		return NULL;

	process->names.nr_asked++;
	return name->sym;
}
