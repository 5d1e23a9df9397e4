// SPDX-License-Identifier: GPL-2.0
/* Give an address in JIT code the name that it had when it was sampled. */
#include "jit-symbol.h"

#include <uapi/linux/mman.h> /* To get things like MAP_HUGETLB even on older libc headers */

#include "addr_location.h"
#include "dso.h"
#include "jit-process.h"
#include "machine.h"
#include "map.h"
#include "maps.h"
#include "thread.h"

/*
 * The thread's own map stays as it is: another address in it can have its name
 * from another process's perf map, or none.
 */
static bool addr_location__move_to(struct addr_location *al, struct dso *dso, u64 ip)
{
	struct map *view;

	if (RC_CHK_EQUAL(map__dso(al->map), dso))
		return true;

	view = map__clone(al->map);
	if (!view)
		return false;

	dso__put(map__dso(view));
	map__set_dso(view, dso__get(dso));
	map__set_mapping_type(view, MAPPING_TYPE__IDENTITY);
	map__set_kind(view, MAP_KIND__JIT);
	map__put(al->map);
	al->map = view;
	al->addr = ip;
	return true;
}

enum jit_naming addr_location__find_jit_symbol(struct addr_location *al)
{
	struct jit_process *process, *owner = NULL;
	struct perf_map_hit hit = {};
	struct map *map = al->map;
	struct machine *machine;
	int pid, map_pid;
	u64 ip;

	machine = maps__machine(thread__maps(al->thread));
	pid = thread__pid(al->thread);
	ip = map__unmap_ip(map, al->addr);
	process = jit_process__findnew(machine, pid);
	if (process)
		hit = jit_process__find(process, ip, machine->sample_time,
					map__flags(map) & MAP_SHARED, &owner);

	/* Events that perf inject has rewritten name the ancestor, but may not show the fork. */
	if (process && !hit.sym && !process->parent &&
	    perf_pid_map_tid(dso__long_name(map__dso(map)), &map_pid) && map_pid != pid) {
		process = jit_process__findnew(machine, map_pid);
		if (process)
			hit = jit_process__find(process, ip, machine->sample_time,
						/*is_shared=*/true, &owner);
	}

	al->sym = hit.sym && addr_location__move_to(al, owner->dso, ip) ? hit.sym : NULL;
	if (al->sym) {
		if (dso__symtab_type(owner->dso) != DSO_BINARY_TYPE__JAVA_JIT)
			dso__set_symtab_type(owner->dso, DSO_BINARY_TYPE__JAVA_JIT);
		return hit.is_guess ? JIT_NAMING__GUESSED : JIT_NAMING__NAMED;
	}

	/* Files on hugetlbfs have always been shown as JIT code. */
	if (process && map__kind(map) == MAP_KIND__FILE && (map__flags(map) & MAP_HUGETLB))
		addr_location__move_to(al, process->dso, ip);
	return JIT_NAMING__UNNAMED;
}
