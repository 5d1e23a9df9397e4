/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_TESTS_MADE_UP_ELF_H
#define __PERF_TESTS_MADE_UP_ELF_H

/* ELF files with the segments of various linkers, for any page size. */

#include <elf.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <linux/types.h>

#define MADE_UP_ELF__PAGES 16

struct made_up_layout {
	u16 type;
	/* In quarters of a page. */
	struct {
		int vaddr, offset, size;
		u32 flags;
	} segments[4];
};

/* -z separate-code: text on pages 2-9. */
extern const struct made_up_layout layout__gnu, layout__gnu_no_pie;
/* Text on pages 1-8, which are pages 0-7 of the file. */
extern const struct made_up_layout layout__lld;
/* Text on pages 0-3, then a gap. */
extern const struct made_up_layout layout__gap;
/* Text on pages 0-1 and, behind the data, 6-9. */
extern const struct made_up_layout layout__bolt;

struct made_up_headers {
	Elf64_Ehdr ehdr;
	Elf64_Phdr phdrs[5];
	Elf64_Dyn dynamic[2];
};

struct made_up_elf {
	struct made_up_headers headers;
	/* A new folder that anyone can read, and the file in it. */
	char dir[32], path[PATH_MAX];
};

/* If not, it says so, for a test to skip. */
bool has_libelf(void);

/* Call made_up_elf__exit() even if this fails. That removes the folder. */
bool made_up_elf__init(struct made_up_elf *elf, const struct made_up_layout *layout,
		       bool is_program);
void made_up_elf__exit(struct made_up_elf *elf);
bool made_up_elf__write(const struct made_up_elf *elf);

/* Pages count from the file's load address. */
u64 made_up__page_addr(int page);
int made_up__addr_page(u64 addr);

bool made_up__write_at(const char *path, const void *data, size_t size, u64 offset);
/* Write the file's @size bytes from @offset at @where, with each @patch_every-th one changed. */
bool made_up__write_code(const char *path, u64 where, u64 offset, size_t size, int patch_every);

#endif /* __PERF_TESTS_MADE_UP_ELF_H */
