/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_MAPPED_ELF_H
#define __PERF_MAPPED_ELF_H

#include <stdbool.h>
#include <sys/types.h>
#include <linux/types.h>

struct build_id;

/** struct mapped_elf - A mapping of a live process, of what may be an ELF file. */
struct mapped_elf {
	pid_t pid;
	u64 start, end;
	/** @name: As in the mmap event. The file may have been deleted since. */
	const char *name;
	/** @ino: 0 if the event has a build id in its place. */
	u64 ino;
	/** @generation: Tells files that had one inode number apart. 0 if unknown. */
	u32 generation;
	/** @no_search: Try nothing that takes longer as the process grows. */
	bool no_search;
};

enum mapped_elf_state {
	MAPPED_ELF__LINKED,
	/* Deleted or renamed: its recorded path no longer leads to it. */
	MAPPED_ELF__PATHLESS,
	/* Also when we may not look. */
	MAPPED_ELF__UNMAPPED,
};

/*
 * Looks only at /proc, unless the file seems to have been renamed. If the range
 * is no longer a mapping of the file, it is set to one that is. @bid is the
 * event's build id, if it had one.
 */
enum mapped_elf_state mapped_elf__state(struct mapped_elf *elf, const struct build_id *bid);

/*
 * Open the mapped file, or return -errno; -ENOEXEC if it is no ELF file with a
 * build id. If @bid is defined the file must have that build id. If not, it is
 * filled in, which can succeed even though the file cannot be opened.
 */
int mapped_elf__open(const struct mapped_elf *elf, struct build_id *bid);

bool mapped_elf__is_same_build_id(const struct build_id *a, const struct build_id *b);

/* Does the file system say that @fd is a later file with the same inode number? */
bool mapped_elf__is_other_generation(int fd, u32 generation);

#endif /* __PERF_MAPPED_ELF_H */
