// SPDX-License-Identifier: GPL-2.0
#include "made-up-elf.h"

#include <endian.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <internal/lib.h>
#include <linux/kernel.h>

#include "util/debug.h"
#include "util/util.h"

#define LOAD_PAGE 1024

#define GNU_SEGMENTS \
	{ { 0, 0, 6, PF_R }, { 8, 8, 30, PF_X }, { 40, 40, 6, PF_R }, { 50, 46, 4, PF_W } }

const struct made_up_layout layout__gnu = { ET_DYN, GNU_SEGMENTS };
const struct made_up_layout layout__gnu_no_pie = { ET_EXEC, GNU_SEGMENTS };
const struct made_up_layout layout__lld = {
	ET_DYN, { { 0, 0, 2, PF_R }, { 6, 2, 28, PF_X }, { 38, 30, 1, PF_W }, { 43, 31, 1, PF_W } }
};

const struct made_up_layout layout__gap = { ET_DYN, { { 0, 0, 14, PF_X }, { 78, 14, 4, PF_W } } };
const struct made_up_layout layout__bolt = {
	ET_DYN, { { 0, 0, 8, PF_X }, { 12, 8, 4, PF_W }, { 24, 12, 16, PF_X } }
};

u64 made_up__page_addr(int page)
{
	return (u64)(LOAD_PAGE + page) * page_size;
}

int made_up__addr_page(u64 addr)
{
	return addr / page_size - LOAD_PAGE;
}

bool made_up__write_at(const char *path, const void *data, size_t size, u64 offset)
{
	int fd = open(path, O_WRONLY | O_CREAT, 0644);
	bool ok = fd >= 0 && pwrite(fd, data, size, offset) == (ssize_t)size && !fchmod(fd, 0644);

	close(fd);
	return ok;
}

bool made_up__write_code(const char *path, u64 where, u64 offset, size_t size, int patch_every)
{
	u8 *code = malloc(size);
	bool ok;

	for (size_t i = 0; code && i < size; i++) {
		code[i] = (offset + i) * (offset + i) * 0x9e3779b97f4a7c15ULL >> 56;
		if (patch_every && !(i % patch_every))
			code[i]++;
	}
	ok = code && made_up__write_at(path, code, size, where);
	free(code);
	return ok;
}

static void headers__init(struct made_up_headers *headers, const struct made_up_layout *layout,
			  bool is_program)
{
	u64 quarter = page_size / 4, origin = layout->type == ET_EXEC ? made_up__page_addr(0) : 0;
	int nr = 0;

	memset(headers, 0, sizeof(*headers));
	for (; nr < 4 && layout->segments[nr].size; nr++) {
		headers->phdrs[nr] = (Elf64_Phdr) {
			.p_type = PT_LOAD,
			.p_flags = layout->segments[nr].flags,
			.p_vaddr = origin + layout->segments[nr].vaddr * quarter,
			.p_offset = layout->segments[nr].offset * quarter,
			.p_filesz = layout->segments[nr].size * quarter,
		};
	}
	headers->phdrs[nr].p_type = PT_DYNAMIC;
	headers->phdrs[nr].p_offset = offsetof(struct made_up_headers, dynamic);
	headers->phdrs[nr].p_filesz = sizeof(headers->dynamic);
	headers->dynamic[0].d_tag = DT_FLAGS_1;
	headers->dynamic[0].d_un.d_val = is_program ? /*DF_1_PIE=*/0x08000000 : 0;

	memcpy(headers->ehdr.e_ident, ELFMAG, SELFMAG);
	headers->ehdr.e_ident[EI_CLASS] = ELFCLASS64;
	headers->ehdr.e_ident[EI_DATA] = htole16(1) == 1 ? ELFDATA2LSB : ELFDATA2MSB;
	headers->ehdr.e_ident[EI_VERSION] = EV_CURRENT;
	headers->ehdr.e_type = layout->type;
	headers->ehdr.e_entry = origin + 3 * page_size;
	headers->ehdr.e_phoff = offsetof(struct made_up_headers, phdrs);
	headers->ehdr.e_phentsize = sizeof(Elf64_Phdr);
	headers->ehdr.e_phnum = nr + 1;
}

bool made_up_elf__write(const struct made_up_elf *elf)
{
	size_t size = MADE_UP_ELF__PAGES * page_size;

	return made_up__write_code(elf->path, 0, 0, size, /*patch_every=*/0) &&
	       made_up__write_at(elf->path, &elf->headers, sizeof(elf->headers), 0);
}

bool has_libelf(void)
{
#ifdef HAVE_LIBELF_SUPPORT
	return true;
#else
	pr_debug("Skip: perf is built without libelf\n");
	return false;
#endif
}

bool made_up_elf__init(struct made_up_elf *elf, const struct made_up_layout *layout,
		       bool is_program)
{
	headers__init(&elf->headers, layout, is_program);
	strcpy(elf->dir, "/tmp/perf-test.XXXXXX");
	if (!mkdtemp(elf->dir)) {
		elf->dir[0] = '\0';
		return false;
	}

	scnprintf(elf->path, sizeof(elf->path), "%s/elf", elf->dir);
	return !chmod(elf->dir, 0755) && made_up_elf__write(elf);
}

void made_up_elf__exit(struct made_up_elf *elf)
{
	if (elf->dir[0])
		rm_rf(elf->dir);
}
