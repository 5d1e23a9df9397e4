// SPDX-License-Identifier: GPL-2.0
/* The one place that knows what the kernel calls memory with no object file. */
#include "map-kind.h"

#include <string.h>
#include <linux/string.h>
#include <uapi/linux/mman.h> /* To get things like MAP_HUGETLB even on older libc headers */

#include "dso.h"

#define DELETED " (deleted)"

static const char *after_prefix(const char *name, const char *prefix)
{
	return strstarts(name, prefix) ? name + strlen(prefix) : NULL;
}

static bool is_end_of_name(const char *rest)
{
	return rest && (!*rest || !strcmp(rest, DELETED));
}

/* /SYSV%08x, with the segment's key. */
static bool is_sysv_segment(const char *name)
{
	const char *key = after_prefix(name, "/SYSV");

	return key && strspn(key, "0123456789abcdef") == 8 && is_end_of_name(key + 8);
}

/* A JIT's promise that this POSIX shared memory object is no object file. */
static bool is_no_dso_shm(const char *name)
{
	const char *rest = after_prefix(name, "/dev/shm/no-dso.");

	return rest && !strchr(rest, '/');
}

static bool has_no_object_file(const char *name)
{
	if (name[0] == '[') {
		return !strcmp(name, "[heap]") || !strcmp(name, "[stack]") ||
		       strstarts(name, "[stack:") || strstarts(name, "[anon:") ||
		       strstarts(name, "[anon_shmem:");
	}

	return !name[0] || !strcmp(name, "//anon") ||
	       is_end_of_name(after_prefix(name, "/dev/zero")) ||
	       is_end_of_name(after_prefix(name, "/anon_hugepage")) ||
	       is_sysv_segment(name) || is_no_dso_shm(name);
}

enum map_kind map_kind__classify(const char *name, u32 prot, u32 flags)
{
	/* Code on hugetlbfs can be an ELF file, so MAP_HUGETLB settles only data. */
	if (!(prot & PROT_EXEC))
		return (flags & MAP_HUGETLB) || has_no_object_file(name) ?
			MAP_KIND__DATA : MAP_KIND__FILE;

	/* perf inject writes JIT mappings back under the name of their dso. */
	if (has_no_object_file(name) || is_perf_pid_map_name(name))
		return MAP_KIND__JIT;

	return MAP_KIND__FILE;
}

bool map_name__is_deleted(const char *name)
{
	size_t len = strlen(name);

	return len > strlen(DELETED) && !strcmp(name + len - strlen(DELETED), DELETED);
}

bool map_kind__is_jit_like(const char *name, u32 prot, u32 flags)
{
	return (prot & PROT_EXEC) && ((prot & PROT_WRITE) || (flags & (MAP_SHARED | MAP_HUGETLB)) ||
				      map_name__is_deleted(name));
}
