/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_PROC_ELF_FILE_H
#define __PERF_PROC_ELF_FILE_H

#include <stdbool.h>
#include <stddef.h>

struct build_id;
struct Elf;

/* Returns NULL unless @fd is an ELF file. The caller passes the result to elf_end(). */
struct Elf *elf_file__begin(int fd);

/* Both leave @bid empty, and return false, if there is none. */
bool elf_file__read_build_id(int fd, struct build_id *bid);
bool elf_memory__read_build_id(char *image, size_t size, struct build_id *bid);
/* Does it have the build id @bid? Any file will do if that is empty. */
bool elf_file__is(int fd, const struct build_id *bid);

/*
 * A copy of a file's first pages has the file's build id, but none of its symbols.
 * Is @fd the real file?
 */
bool elf_file__is_whole(int fd);

#endif /* __PERF_PROC_ELF_FILE_H */
