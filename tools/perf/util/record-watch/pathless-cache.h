/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_PATHLESS_CACHE_H
#define __PERF_RECORD_WATCH_PATHLESS_CACHE_H

#include <stdbool.h>

struct build_id;

bool pathless_cache__has(const struct build_id *bid);

/*
 * Copy the file @fd into the build-id cache, if the copy is a whole ELF file with
 * the build id @bid. Returns 0 or -errno.
 */
int pathless_cache__add(int fd, const char *name, const struct build_id *bid);

#endif /* __PERF_RECORD_WATCH_PATHLESS_CACHE_H */
