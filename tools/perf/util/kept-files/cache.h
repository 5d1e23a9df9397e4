/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_KEPT_FILES_CACHE_H
#define __PERF_KEPT_FILES_CACHE_H

#include <stdbool.h>
#include <linux/types.h>

struct build_id;
struct dso;

/** struct file_part - The bytes of an ELF file: a whole file, or a member of an archive. */
struct file_part {
	int fd;
	u64 offset, size;
};

bool kept_cache__has(const struct build_id *bid);
/*
 * Did perf make the id of @dso from the very bytes that its path has now? Then that
 * file and its debug files are right, though none of them has the id.
 */
bool dso__has_own_id_of_path(struct dso *dso);

/*
 * These return a negative errno: -EFBIG beyond a limit, and -ESTALE if the file is
 * not what it was. Only one thread at a time may call them.
 */

/* The id for a file that has no build id. */
int file_part__own_id(const struct file_part *part, struct build_id *bid);
/* Returns a descriptor of a copy that has no name. */
int file_part__copy(const struct file_part *part);
/* Put a copy into the cache, if it is a whole ELF file that has @bid or is to get it. */
int kept_cache__add(const struct file_part *part, const char *name, const struct build_id *bid);

#endif /* __PERF_KEPT_FILES_CACHE_H */
