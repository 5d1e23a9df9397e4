/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_MAP_KIND_H
#define __PERF_MAP_KIND_H

#include <stdbool.h>
#include <linux/types.h>

/** enum map_kind - What a user space mapping holds, as far as its event tells. */
enum map_kind {
	/**
	 * @MAP_KIND__FILE: A file, or an image such as [vdso]. Only its content
	 * tells whether it is an object file.
	 */
	MAP_KIND__FILE,
	/** @MAP_KIND__DATA: No object file is behind it, and it has no symbols. */
	MAP_KIND__DATA,
	/** @MAP_KIND__JIT: Code with no object file, named by the perf map. */
	MAP_KIND__JIT,
};

/* @name is as in an mmap event or in /proc/PID/maps. */
enum map_kind map_kind__classify(const char *name, u32 prot, u32 flags);

/* Was the file unlinked, or did it never have a path, when @name was taken? */
bool map_name__is_deleted(const char *name);

/* Is a file's code mapped in a way that a dynamic loader would not, but a JIT may? */
bool map_kind__is_jit_like(const char *name, u32 prot, u32 flags);

#endif /* __PERF_MAP_KIND_H */
