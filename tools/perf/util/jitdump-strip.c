// SPDX-License-Identifier: GPL-2.0
/*
 * Which mmap events perf inject --jit has to leave out.
 *
 * Each function in a jitdump becomes a mapping of its own. When the JIT grows
 * or protects the memory that they are in, the kernel reports all of it anew,
 * and that event would replace them.
 */
#include "jitdump-strip.h"

#include <stdlib.h>
#include <sys/mman.h>

#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/zalloc.h>

#include "address-ranges.h"
#include "debug.h"
#include "dso.h"
#include "event.h"
#include "jit-fallback.h"
#include "machine.h"
#include "map-kind.h"
#include "map.h"
#include "maps.h"
#include "namespaces.h"
#include "thread.h"

static int add_if_jitted(struct map *map, void *code)
{
	if (!strstarts(dso__short_name(map__dso(map)), "jitted-"))
		return 0;
	return address_ranges__add(code, map__start(map), map__end(map));
}

static void free_code(void *code)
{
	if (code)
		address_ranges__exit(code);
	free(code);
}

/* Where its code is becomes the private data of the process's main thread. */
void jitdump_strip__add_process(struct machine *machine, pid_t pid)
{
	struct thread *thread = machine__findnew_thread(machine, pid, pid);
	struct address_ranges *code = thread ? zalloc(sizeof(*code)) : NULL;
	static bool has_destructor;

	if (!has_destructor)
		thread__set_priv_destructor(free_code);
	has_destructor = true;

	if (code) {
		free_code(thread__priv(thread));
		thread__set_priv(thread, code);
	}
	if (!code || maps__for_each_map(thread__maps(thread), add_if_jitted, code))
		pr_err("Not enough memory: process %d may lose jitdump symbols\n", pid);
	thread__put(thread);
}

static bool has_build_id_in_table(struct machine *machine, const char *name)
{
	struct dso *dso = dsos__find(&machine->dsos, name, /*cmp_short=*/false);
	bool ret = dso && dso__header_build_id(dso);

	dso__put(dso);
	return ret;
}

static bool is_object_file(struct machine *machine, struct thread *thread,
			   const union perf_event *event)
{
	bool is_mmap2 = event->header.type == PERF_RECORD_MMAP2;
	const char *name = is_mmap2 ? event->mmap2.filename : event->mmap.filename;
	u32 prot = is_mmap2 ? event->mmap2.prot : PROT_EXEC;
	u32 flags = is_mmap2 ? event->mmap2.flags : 0;
	enum dso_content content;
	struct nscookie nsc;

	if (map_kind__classify(name, prot, flags) != MAP_KIND__FILE)
		return false;

	if (name[0] != '/' || has_build_id_in_table(machine, name) ||
	    (is_mmap2 && (event->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID)))
		return true;

	nsinfo__mountns_enter(thread__nsinfo(thread), &nsc);
	content = filename__content(name);
	nsinfo__mountns_exit(&nsc);
	if (content == DSO_CONTENT__UNKNOWN)
		return !map_kind__is_jit_like(name, prot | PROT_EXEC, flags);
	return content == DSO_CONTENT__OBJECT;
}

bool jitdump_strip__hides_code(struct machine *machine, const union perf_event *event)
{
	/* The two kinds of event start alike. */
	const struct perf_record_mmap *mapping = &event->mmap;
	struct thread *thread = machine__find_thread(machine, mapping->pid, mapping->pid);
	const struct address_ranges *code = thread ? thread__priv(thread) : NULL;
	u64 end = mapping->start + mapping->len;
	bool ret = code && address_ranges__overlap(code, mapping->start, end) &&
		   !is_object_file(machine, thread, event);

	thread__put(thread);
	return ret;
}
