/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_FALLBACK_H
#define __PERF_JIT_FALLBACK_H

#include <stdbool.h>

#include "dso.h"

struct map;

/* Goes by the first bytes. Leaves errno set if the result is DSO_CONTENT__UNKNOWN. */
enum dso_content filename__content(const char *path);

/* May the perf map name the code in this mapping of a file? */
bool map__falls_back_to_perf_map(struct map *map);

#endif /* __PERF_JIT_FALLBACK_H */
