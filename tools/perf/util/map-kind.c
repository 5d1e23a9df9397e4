// SPDX-License-Identifier: GPL-2.0
/* The one place that says what kind of memory a mapping is, and whether a JIT owns it. */
#include "map-kind.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <linux/string.h>
#include <uapi/linux/mman.h> /* To get things like MAP_HUGETLB even on older libc headers */

#include "dso.h"
#include "map.h"
#include "proc/open.h"

#define DELETED " (deleted)"

enum content {
	CONTENT_UNCHECKED,
	CONTENT_OBJECT,
	/* As Wine and .NET map it. */
	CONTENT_PE,
	CONTENT_OTHER,
	/* The file is gone, or we may not read it. */
	CONTENT_UNKNOWN,
};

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

	if ((prot & PROT_WRITE) || (flags & MAP_SHARED))
		return MAP_KIND__WRITABLE_FILE;
	if ((flags & MAP_HUGETLB) || map_name__is_deleted(name))
		return MAP_KIND__MEMORY_FILE;
	return MAP_KIND__FILE;
}

bool map_name__is_deleted(const char *name)
{
	size_t len = strlen(name);

	return len > strlen(DELETED) && !strcmp(name + len - strlen(DELETED), DELETED);
}

size_t map_name__path_length(const char *name)
{
	return strlen(name) - (map_name__is_deleted(name) ? strlen(DELETED) : 0);
}

static enum content read_content(const char *name, const struct nsinfo *nsi)
{
	char magic[SELFMAG] = {};
	ssize_t got;
	int fd;

	/* [vdso] and its like. */
	if (name[0] != '/')
		return CONTENT_OBJECT;

	fd = recorded_file__open(name, nsi);
	if (fd < 0)
		return fd == -ENOEXEC ? CONTENT_OTHER : CONTENT_UNKNOWN;

	got = read(fd, magic, sizeof(magic));
	close(fd);
	if (got < 0)
		return CONTENT_UNKNOWN;

	if (!memcmp(magic, "MZ", 2))
		return CONTENT_PE;
	return memcmp(magic, ELFMAG, SELFMAG) ? CONTENT_OTHER : CONTENT_OBJECT;
}

static bool file_is_jit(enum map_kind kind, enum content content)
{
	/* A library can be missing too, and a stale line of a perf map must not name its code. */
	if (content == CONTENT_UNKNOWN)
		return map_kind__may_be_jit(kind);
	return content == CONTENT_OTHER;
}

bool map_kind__is_jit(enum map_kind kind, const char *name, const struct nsinfo *nsi)
{
	if (!map_kind__is_file(kind))
		return kind == MAP_KIND__JIT;
	return file_is_jit(kind, read_content(name, nsi));
}

static enum content map__content(struct map *map)
{
	struct dso *dso = map__dso(map);

	if (dso__content(dso) == CONTENT_UNCHECKED) {
		/* An object that is gone can still have symbols, from a debug file. */
		map__load(map);
		mutex_lock(dso__lock(dso));
		dso__set_content(dso, dso__has_symbols(dso) ? CONTENT_OBJECT :
				      read_content(dso__long_name(dso), dso__nsinfo(dso)));
		mutex_unlock(dso__lock(dso));
	}
	return dso__content(dso);
}

bool map__is_jit(struct map *map)
{
	enum map_kind kind = map__kind(map);

	if (!map_kind__is_file(kind))
		return kind == MAP_KIND__JIT;
	if (!(map__prot(map) & PROT_EXEC) || dso__has_build_id(map__dso(map)))
		return false;
	return file_is_jit(kind, map__content(map));
}

bool map__is_missing(struct map *map)
{
	return map__content(map) == CONTENT_UNKNOWN;
}

bool map__is_pe(struct map *map)
{
	return dso__content(map__dso(map)) == CONTENT_PE;
}
