/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_MAP_KIND_H
#define __PERF_MAP_KIND_H

#include <stdbool.h>
#include <stddef.h>
#include <linux/types.h>

struct map;
struct nsinfo;

/** enum map_kind - What a user space mapping holds, as far as its event tells. */
enum map_kind {
	/** @MAP_KIND__FILE: A file as a loader maps it, or an image such as [vdso]. */
	MAP_KIND__FILE,
	/** @MAP_KIND__MEMORY_FILE: Code in a memfd, in an unlinked file or on hugetlbfs. */
	MAP_KIND__MEMORY_FILE,
	/** @MAP_KIND__WRITABLE_FILE: Code in any file that is mapped shared or writable. */
	MAP_KIND__WRITABLE_FILE,
	/** @MAP_KIND__JIT: Code with no file, named by the perf map. */
	MAP_KIND__JIT,
	/** @MAP_KIND__DATA: Data with no object file, and so no symbols. */
	MAP_KIND__DATA,
};

/* @name is as in an mmap event or in /proc/PID/maps. */
enum map_kind map_kind__classify(const char *name, u32 prot, u32 flags);

static inline bool map_kind__is_file(enum map_kind kind)
{
	return kind != MAP_KIND__JIT && kind != MAP_KIND__DATA;
}

/* Is it code that is mapped as JITs do it? For those who cannot wait to read the file. */
static inline bool map_kind__may_be_jit(enum map_kind kind)
{
	return kind != MAP_KIND__FILE && kind != MAP_KIND__DATA;
}

/* Is code of @kind a JIT's? For a file, its first bytes decide, as @nsi's process sees it. */
bool map_kind__is_jit(enum map_kind kind, const char *name, const struct nsinfo *nsi);
/* The same for a map, whose dso remembers what the file holds. */
bool map__is_jit(struct map *map);

/* Is its file gone, or not ours to read, with no symbols elsewhere? */
bool map__is_missing(struct map *map);
/* Is it of a PE file? Only after map__is_jit(). */
bool map__is_pe(struct map *map);

/* Was the file unlinked, or did it never have a path, when @name was taken? */
bool map_name__is_deleted(const char *name);
/* Without the mark that says so. */
size_t map_name__path_length(const char *name);

#endif /* __PERF_MAP_KIND_H */
