// SPDX-License-Identifier: GPL-2.0
/* The one way from an address in a map to its symbol, be it a file's or a JIT's. */
#include "lookup.h"

#include <stdio.h>
#include <uapi/linux/mman.h> /* To get things like MAP_HUGETLB even on older libc headers */

#include "addr_location.h"
#include "dso.h"
#include "machine.h"
#include "map.h"
#include "maps.h"
#include "process.h"
#include "thread.h"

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

enum jit_naming addr_location__find_symbol(struct addr_location *al, u64 time)
{
	struct jit_hit hit;
	struct dso *dso;
	u64 ip;

	if (!map__is_jit(al->map)) {
		al->sym = map__find_symbol(al->map, al->addr);
		return JIT_NAMING__NOT_JIT;
	}

	ip = map__unmap_ip(al->map, al->addr);
	hit = jit_process__find(thread__maps(al->thread), thread__pid(al->thread), al->map, ip,
				time, &dso);
	al->sym = hit.sym;

	/* An unlisted address keeps its file's name, but perf has never shown one on hugetlbfs. */
	if ((al->sym || (map_kind__is_file(map__kind(al->map)) &&
			 (map__flags(al->map) & MAP_HUGETLB))) &&
	    !addr_location__move_to(al, dso, ip))
		al->sym = NULL;
	dso__put(dso);

	if (!al->sym)
		return JIT_NAMING__UNNAMED;
	return hit.is_guess ? JIT_NAMING__GUESSED : JIT_NAMING__NAMED;
}
