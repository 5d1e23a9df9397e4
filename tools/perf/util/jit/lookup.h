/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_LOOKUP_H
#define __PERF_JIT_LOOKUP_H

#include <linux/types.h>
#include <sys/types.h>

struct addr_location;
struct dso;
struct machine;
struct map;

enum jit_naming {
	JIT_NAMING__NOT_JIT,
	JIT_NAMING__UNNAMED,
	JIT_NAMING__NAMED,
};

/*
 * Set @al->sym for the address that thread__find_map() has found, as of @time. Where
 * a perf map names it, @al->map and @al->addr become those of that map's dso, and
 * @al->doubt tells whether the name may be wrong.
 */
enum jit_naming addr_location__find_symbol(struct addr_location *al, u64 time);

/* The dso that shows as "[JIT] tid PID". */
struct dso *machine__findnew_jit_dso(struct machine *machine, pid_t pid);
/* A copy of @map that is JIT code of @dso. */
struct map *map__new_jit_view(struct map *map, struct dso *dso);

#endif /* __PERF_JIT_LOOKUP_H */
