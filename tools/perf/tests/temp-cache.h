/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_TESTS_TEMP_CACHE_H
#define __PERF_TESTS_TEMP_CACHE_H

#include <stdbool.h>

struct machine;

/* Run @check with an empty build-id cache and an empty machine. Returns its result. */
int with_temp_cache(int (*check)(struct machine *machine));

/* Does the cache have a blob @id, with just this text? */
bool blob_holds(const char *id, const char *text);

#endif /* __PERF_TESTS_TEMP_CACHE_H */
