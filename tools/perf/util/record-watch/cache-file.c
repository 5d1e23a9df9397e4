// SPDX-License-Identifier: GPL-2.0
/* Temporary files for what is on its way into the build-id cache. */
#include "cache-file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <linux/kernel.h>

#include "build-id.h"

#define MAX_RESERVE (256ULL << 20)

int cache_file__create(char path[PATH_MAX])
{
	int fd;

	if (mkdir(buildid_dir, 0755) && errno != EEXIST)
		return -errno;

	scnprintf(path, PATH_MAX, "%s/.saving-XXXXXX", buildid_dir);
	fd = mkostemp(path, O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

bool cache_file__has_room(int fd, u64 len)
{
	struct statvfs fs;
	u64 total;

	if (fstatvfs(fd, &fs) || !fs.f_blocks)
		return true;

	total = (u64)fs.f_blocks * fs.f_frsize;
	return (u64)fs.f_bavail * fs.f_frsize >= len + min_t(u64, total / 10, MAX_RESERVE);
}
