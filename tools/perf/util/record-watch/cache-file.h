/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_CACHE_FILE_H
#define __PERF_RECORD_WATCH_CACHE_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <linux/types.h>

/*
 * Create a file in the build-id cache's folder, and return its descriptor or a negative
 * errno. Only its owner can read it, as what goes in it comes from other users' processes.
 */
int cache_file__create(char path[PATH_MAX]);

/* Would @len more bytes leave room for perf.data, if that shares the file system? */
bool cache_file__has_room(int fd, u64 len);

#endif /* __PERF_RECORD_WATCH_CACHE_FILE_H */
