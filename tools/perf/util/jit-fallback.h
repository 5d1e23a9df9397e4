/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_FALLBACK_H
#define __PERF_JIT_FALLBACK_H

#include <stdbool.h>

struct map;

/* May the perf map name the code in this mapping of a file? */
bool map__falls_back_to_perf_map(struct map *map);

#endif /* __PERF_JIT_FALLBACK_H */
