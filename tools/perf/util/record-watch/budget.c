// SPDX-License-Identifier: GPL-2.0
/* Keep names from taking the memory or the space that the samples need. */
#include "budget.h"

#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <api/fs/fs.h>
#include <internal/lib.h>
#include <linux/kernel.h>

#define MAX_MEMORY	(2ULL << 30)
#define MEMORY_PART	4
#define SPACE_PART	8

bool budget__take(struct budget *budget, u64 *share, u64 bytes)
{
	if (budget->used + *share + 2 * bytes > budget->limit)
		return false;

	budget->used += bytes;
	*share += bytes;
	return true;
}

void budget__give_back(struct budget *budget, u64 *share)
{
	budget->used -= *share;
	*share = 0;
}

/* The lowest value of @file in the cgroup at @path and in those above it. */
static u64 cgroup_limit(char *path, const char *file)
{
	char root[PATH_MAX], name[2 * PATH_MAX], *slash;
	u64 lowest = UINT64_MAX;

	if (cgroupfs_find_mountpoint(root, sizeof(root), "memory"))
		return lowest;

	do {
		unsigned long long limit;

		/* "max" reads as 0. */
		scnprintf(name, sizeof(name), "%s%s/%s", root, path, file);
		if (!filename__read_ull(name, &limit) && limit)
			lowest = min_t(u64, lowest, limit);
		slash = strrchr(path, '/');
		if (slash)
			*slash = '\0';
	} while (slash);
	return lowest;
}

u64 budget__memory_limit(void)
{
	u64 lowest = (u64)sysconf(_SC_PHYS_PAGES) * page_size;
	FILE *cgroups = fopen("/proc/self/cgroup", "re");
	char line[PATH_MAX], path[PATH_MAX];
	struct rlimit limit;

	/* Past a cgroup's limit no allocation fails: perf is killed, and the recording is lost. */
	while (cgroups && fgets(line, sizeof(line), cgroups)) {
		if (sscanf(line, "0::%[^\n]", path) == 1)
			lowest = min(lowest, cgroup_limit(path, "memory.max"));
		else if (sscanf(line, "%*d:memory:%[^\n]", path) == 1)
			lowest = min(lowest, cgroup_limit(path, "memory.limit_in_bytes"));
	}
	if (cgroups)
		fclose(cgroups);

	if (!getrlimit(RLIMIT_AS, &limit))
		lowest = min_t(u64, lowest, limit.rlim_cur);
	if (!getrlimit(RLIMIT_DATA, &limit))
		lowest = min_t(u64, lowest, limit.rlim_cur);
	return min_t(u64, lowest / MEMORY_PART, MAX_MEMORY);
}

u64 budget__space_limit(const char *path)
{
	u64 room = UINT64_MAX;
	struct rlimit limit;
	struct statvfs fs;

	/* Only root may use the blocks that are free but not available. */
	if (!statvfs(path, &fs) && fs.f_blocks)
		room = (u64)(geteuid() ? fs.f_bavail : fs.f_bfree) * fs.f_frsize;
	if (!getrlimit(RLIMIT_FSIZE, &limit))
		room = min_t(u64, room, limit.rlim_cur);
	return room / SPACE_PART;
}
