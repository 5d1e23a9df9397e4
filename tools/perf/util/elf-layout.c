// SPDX-License-Identifier: GPL-2.0
/* Where a loader puts the segments of an untrusted ELF file. */
#include "elf-layout.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <internal/lib.h>
#include <linux/kernel.h>

#include "elf-image.h"

#ifndef DF_1_PIE
#define DF_1_PIE 0x08000000
#endif

#define MAX_DYN_TAGS 1024

static bool has_pie_flag(const struct elf_image *image, u64 dynamic)
{
	Elf64_Dyn dyn;

	for (int i = 0; i < MAX_DYN_TAGS && elf_image__read_dyn(image, dynamic, i, &dyn); i++) {
		if (dyn.d_tag == DT_FLAGS_1)
			return dyn.d_un.d_val & DF_1_PIE;
		if (dyn.d_tag == DT_NULL)
			break;
	}
	return false;
}

static bool elf_layout__add(struct elf_layout *layout, const Elf64_Phdr *phdr, u64 file_size)
{
	struct elf_segment seg = {
		.vaddr = phdr->p_vaddr,
		.offset = phdr->p_offset,
		.size = phdr->p_filesz,
		.exec = phdr->p_flags & PF_X,
		.write = phdr->p_flags & PF_W,
	};
	struct elf_segment *next = &layout->segments[layout->nr_segments];
	u64 page = page_size;

	/* The file may be for a machine whose pages are smaller than ours. */
	while ((seg.vaddr - seg.offset) & (page - 1))
		page /= 2;

	seg.start = seg.vaddr & ~(page - 1);
	seg.end = PERF_ALIGN(seg.vaddr + seg.size, page);
	if (seg.offset > file_size || seg.size > file_size - seg.offset ||
	    seg.end <= seg.vaddr || layout->nr_segments == ELF_LAYOUT__MAX_SEGMENTS ||
	    (layout->nr_segments && seg.vaddr < next[-1].vaddr + next[-1].size))
		return false;

	*next = seg;
	layout->nr_segments++;
	return true;
}

int elf_layout__read(struct elf_layout *layout, int fd)
{
	struct elf_image image;
	u64 dynamic = 0;

	if (!elf_image__init_file(&image, fd) || (image.type != ET_EXEC && image.type != ET_DYN))
		return -ENOEXEC;

	layout->entry = image.entry;
	layout->is_64_bit = image.is_64_bit;
	layout->nr_segments = 0;
	for (unsigned int i = 0; i < image.nr_phdrs; i++) {
		Elf64_Phdr phdr;

		if (!elf_image__read_phdr(&image, i, &phdr))
			return -ENOEXEC;
		if (phdr.p_type == PT_LOAD && phdr.p_filesz &&
		    !elf_layout__add(layout, &phdr, image.size))
			return -ENOEXEC;
		if (phdr.p_type == PT_DYNAMIC)
			dynamic = phdr.p_offset;
	}
	layout->is_program = image.type == ET_EXEC || (dynamic && has_pie_flag(&image, dynamic));
	return layout->nr_segments ? 0 : -ENOEXEC;
}

bool elf_layout__has_magic(int fd)
{
	char magic[SELFMAG];

	return pread(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}
