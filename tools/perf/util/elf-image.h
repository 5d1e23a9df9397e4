/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_ELF_IMAGE_H
#define __PERF_ELF_IMAGE_H

#include <elf.h>
#include <stdbool.h>
#include <linux/types.h>

struct build_id;

/** struct elf_image - An ELF file, or the start of one in /proc/PID/mem. */
struct elf_image {
	/** @fd: Has the image's @size bytes at @base. It stays the caller's. */
	int fd;
	u64 base, size;
	bool is_64_bit, needs_swap;
	/** @type: This and the rest are from the ELF header. */
	u16 type, nr_phdrs;
	u64 entry, phdrs_offset;
};

/* Both return false unless there is an ELF header that makes sense. */
bool elf_image__init(struct elf_image *image, int fd, u64 base, u64 size);
bool elf_image__init_file(struct elf_image *image, int fd);

/* These give the 64-bit structure in our byte order, whatever the image has. */
bool elf_image__read_phdr(const struct elf_image *image, unsigned int idx, Elf64_Phdr *phdr);
bool elf_image__read_dyn(const struct elf_image *image, u64 table, unsigned int idx,
			 Elf64_Dyn *dyn);

/* Both leave @bid empty, and return false, if there is none. */
bool elf_image__read_build_id(const struct elf_image *image, struct build_id *bid);
bool elf_file__read_build_id(int fd, struct build_id *bid);

#endif /* __PERF_ELF_IMAGE_H */
