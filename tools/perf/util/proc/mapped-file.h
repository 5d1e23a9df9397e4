/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_PROC_MAPPED_FILE_H
#define __PERF_PROC_MAPPED_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>
#include <linux/types.h>

#include "build-id.h"

struct proc_mapping;

/** struct mapped_file - A file that a live process has mapped. */
struct mapped_file {
	pid_t pid;
	u64 start, end;
	/** @name: As in the mmap event. The file may have been renamed or deleted since. */
	const char *name;
	/** @ino: 0 if the event has a build id in its place. Then @bid is the identity. */
	u64 ino;
	/** @generation: Tells files that had one inode number apart. 0 if unknown. */
	u32 generation;
	struct build_id bid;
	/** @no_search: Try nothing that takes longer as the process grows. */
	bool no_search;
};

/*
 * Open that very file, by whichever way is left to it. Otherwise returns -EACCES
 * if we may not read it, -EPERM if the only way needs privilege, or another -errno.
 */
int mapped_file__open(const struct mapped_file *file);
/* Open it only if it is still mapped at the range's start, under whatever name. */
int mapped_file__open_renamed(struct mapped_file *file);

/*
 * Set the range to a mapping that the file has now. @header, if given, is where
 * the file's first bytes are mapped, and is empty if they are not.
 */
bool mapped_file__locate(struct mapped_file *file, struct proc_mapping *header);
/* What the kernel calls the range's file now, unless its last part has changed. */
bool mapped_file__read_name(const struct mapped_file *file, char name[PATH_MAX]);

/* The generation of @fd's inode, as in an mmap event, or 0 if the file system has none. */
u32 inode_generation(int fd);
/* Is @fd a later file that got the inode number of one with @generation? */
bool inode_is_reused(int fd, u32 generation);

#endif /* __PERF_PROC_MAPPED_FILE_H */
