/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_MAPPED_ELF_H
#define __PERF_MAPPED_ELF_H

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
};

enum mapped_elf_state {
	MAPPED_ELF__LINKED,
	MAPPED_ELF__DELETED,
	/* Also when we may not look. */
	MAPPED_ELF__UNMAPPED,
};

/* Touches no file system but /proc. Updates the range if the mapping has been split. */
enum mapped_elf_state mapped_elf__state(struct mapped_elf *elf);

/*
 * Open the mapped file, or return -errno; -ENOEXEC if it is no ELF file with a
 * build id. If @bid is defined the file must have that build id. If not, it is
 * filled in, which can succeed even though the file cannot be opened.
 */
int mapped_elf__open(const struct mapped_elf *elf, struct build_id *bid);

#endif /* __PERF_MAPPED_ELF_H */
