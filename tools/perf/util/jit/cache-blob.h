/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_CACHE_BLOB_H
#define __PERF_JIT_CACHE_BLOB_H

#include <limits.h>
#include <stdbool.h>
#include <linux/types.h>

#include "blake2s.h"
#include "build-id.h"

struct dso;
struct machine;

/** struct cache_blob - A build-id cache entry whose id is the hash of its content. */
struct cache_blob {
	int fd;
	/** @err: The first failure, which cache_blob__commit() returns. */
	int err;
	struct blake2s_ctx hash;
	char temp_path[PATH_MAX];
};

void cache_blob__init(struct cache_blob *blob);
void cache_blob__write(struct cache_blob *blob, const void *data, size_t len);
void cache_blob__copy(struct cache_blob *blob, int fd, u64 offset, u64 len);
/* End the blob, and enter it as a copy of @origin. Returns 0 or a negative errno. */
int cache_blob__commit(struct cache_blob *blob, const char *origin, char id[SBUILD_ID_SIZE]);

/* Where the blob is, in @path. Returns false if the cache does not have it. */
bool cache_blob__find(const char *id, char path[PATH_MAX]);

/* A recording lists its blobs in its build-id table, as dsos that nothing maps. */
int cache_blob__list(struct machine *machine, const char *origin, const char *id);
void cache_blob__unlist_all(struct machine *machine);
bool cache_blob__find_listed(struct machine *machine, const char *origin, char id[SBUILD_ID_SIZE]);
bool dso__is_cache_blob(struct dso *dso);

#endif /* __PERF_JIT_CACHE_BLOB_H */
