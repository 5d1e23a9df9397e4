/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_SPOOL_H
#define __PERF_RECORD_WATCH_SPOOL_H

#include <stddef.h>
#include <linux/types.h>

/**
 * struct spool - One scratch file for what is taken from all processes.
 *
 * It needs one descriptor however many they are, and is gone if perf is killed.
 */
struct spool {
	/** @fd: -1 until the first write. */
	int fd;
	u64 size;
};

#define SPOOL_INIT ((struct spool){ .fd = -1 })

/* Returns 0 or a negative errno. */
int spool__append(struct spool *spool, const void *data, size_t len);
/* Give back the space from @size on. */
void spool__truncate(struct spool *spool, u64 size);
void spool__exit(struct spool *spool);

#endif /* __PERF_RECORD_WATCH_SPOOL_H */
