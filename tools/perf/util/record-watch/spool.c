// SPDX-License-Identifier: GPL-2.0
/* Where the copies of perf maps wait until they are saved. */
#include "spool.h"

#include <errno.h>
#include <unistd.h>

#include "cache-file.h"
#include "debug.h"

/* Other users' processes must not be able to fill the disk. */
#define MAX_SIZE (4ULL << 30)
#define CHECK_BITS 16

int spool__append(struct spool *spool, const void *data, size_t len)
{
	ssize_t written;

	if (spool->size + len > MAX_SIZE)
		return -EFBIG;

	if (spool->fd < 0) {
		char path[PATH_MAX];
		int fd = cache_file__create(path);

		if (fd < 0)
			return fd;
		unlink(path);
		spool->fd = fd;
	}
	/* Most writes are a line or two, so the file system is asked once in 64 KiB. */
	if ((!spool->size || spool->size >> CHECK_BITS != (spool->size + len) >> CHECK_BITS) &&
	    !cache_file__has_room(spool->fd, len))
		return -ENOSPC;

	written = pwrite(spool->fd, data, len, spool->size);
	if (written != (ssize_t)len)
		return written < 0 ? -errno : -ENOSPC;

	spool->size += len;
	return 0;
}

void spool__truncate(struct spool *spool, u64 size)
{
	spool->size = size;
	if (spool->fd >= 0 && ftruncate(spool->fd, size))
		pr_debug("Cannot shrink the spool: %m\n");
}

void spool__exit(struct spool *spool)
{
	if (spool->fd >= 0)
		close(spool->fd);
	*spool = SPOOL_INIT;
}
