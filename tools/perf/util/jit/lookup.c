// SPDX-License-Identifier: GPL-2.0
/* The one way from an address in a map to its symbol, be it a file's or a JIT's. */
#include "lookup.h"

#include <stdio.h>
#include <string.h>
#include <uapi/linux/mman.h> /* To get things like MAP_HUGETLB even on older libc headers */

#include "addr_location.h"
#include "dso.h"
#include "machine.h"
#include "map.h"
#include "maps.h"
#include "process.h"
#include "thread.h"
#include "vdso.h"

struct dso *machine__findnew_jit_dso(struct machine *machine, pid_t pid)
{
	char name[32];

	snprintf(name, sizeof(name), "/tmp/perf-%d.map", pid);
	return machine__findnew_dso(machine, name);
}

struct map *map__new_jit_view(struct map *map, struct dso *dso)
{
	struct map *view = dso ? map__clone(map) : NULL;

	if (view) {
		dso__put(map__dso(view));
		map__set_dso(view, dso__get(dso));
		map__set_mapping_type(view, MAPPING_TYPE__IDENTITY);
		/* The search for inlines goes by this, whatever the mapping type. */
		map__set_pgoff(view, map__start(view));
		map__set_kind(view, MAP_KIND__JIT);
	}
	return view;
}

/* Only the result gets @dso: other addresses in the thread's map may not be listed. */
static bool addr_location__move_to(struct addr_location *al, struct dso *dso, u64 ip)
{
	struct map *view;

	if (RC_CHK_EQUAL(map__dso(al->map), dso))
		return true;

	view = map__new_jit_view(al->map, dso);
	if (view) {
		map__put(al->map);
		al->map = view;
		al->addr = ip;
	}
	return view;
}

static bool addr_location__may_be_listed(struct addr_location *al, u64 time)
{
	struct dso *dso = map__dso(al->map);

	return !dso__kernel(dso) && !dso__is_vdso(dso) && (map__prot(al->map) & PROT_EXEC) &&
	       thread__may_have_perf_map(al->thread, time);
}

/* A line may be about JIT code whose place the file has taken. */
static struct jit_hit weigh_for_file(struct jit_hit hit, struct map *map)
{
	bool is_untimed = hit.seen_at == TIME_LATEST;

	/* With no time to rule that out, it must not stand in for a library that is missing. */
	if (!hit.sym || (is_untimed ? map__is_missing(map) : hit.seen_at < map__mapped_at(map)))
		return (struct jit_hit){};

	/* .NET lists the code in a PE file when it is asked to, and that code does not change. */
	if (hit.function && map__is_pe(map) &&
	    memmem(hit.line->name, hit.line->name_len, "[PreJIT]", strlen("[PreJIT]"))) {
		hit.doubt = hit.doubt == JIT_DOUBT__LATE ? JIT_DOUBT__NONE : hit.doubt;
		return hit;
	}

	/* Nothing tells the order of two things that are older than the recording. */
	if (!hit.doubt &&
	    (is_untimed || ((!hit.absent_at || hit.function) && !map__mapped_at(map))))
		hit.doubt = JIT_DOUBT__IN_FILE;
	return hit;
}

enum jit_naming addr_location__find_symbol(struct addr_location *al, u64 time)
{
	bool is_jit = map__is_jit(al->map);
	struct jit_hit hit;
	struct dso *dso;
	u64 ip;

	al->doubt = JIT_DOUBT__NONE;
	if (!is_jit) {
		al->sym = map__find_symbol(al->map, al->addr);
		if (al->sym || !addr_location__may_be_listed(al, time))
			return JIT_NAMING__NOT_JIT;
	}

	ip = map__unmap_ip(al->map, al->addr);
	hit = jit_process__find(thread__maps(al->thread), thread__pid(al->thread), al->map, ip,
				time, &dso);
	if (!is_jit)
		hit = weigh_for_file(hit, al->map);
	al->sym = hit.sym;

	/* An unlisted address keeps its file's name, but perf has never shown one on hugetlbfs. */
	if ((al->sym || (is_jit && map_kind__is_file(map__kind(al->map)) &&
			 (map__flags(al->map) & MAP_HUGETLB))) &&
	    !addr_location__move_to(al, dso, ip))
		al->sym = NULL;
	dso__put(dso);

	if (!al->sym)
		return is_jit ? JIT_NAMING__UNNAMED : JIT_NAMING__NOT_JIT;

	al->doubt = hit.doubt;
	return JIT_NAMING__NAMED;
}
