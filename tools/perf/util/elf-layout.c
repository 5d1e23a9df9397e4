// SPDX-License-Identifier: GPL-2.0
/* Read the program headers of an untrusted ELF file, of any class and byte order. */
#include "elf-layout.h"

#include <byteswap.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <sys/stat.h>
#include <internal/lib.h>
#include <linux/kernel.h>

#include "build-id.h"
#include "mapped-elf.h"
#include "util.h"

#ifndef DF_1_PIE
#define DF_1_PIE 0x08000000
#endif

#define MAX_PROGRAM_HEADERS	256
#define MAX_DYN_TAGS		1024
#define FD_PATH_SIZE		sizeof("/proc/self/fd/2147483647")

struct reader {
	int fd;
	u64 file_size;
	bool is_64_bit;
	bool needs_swap;
};

static bool reader__read(const struct reader *r, u64 offset, void *buf, size_t size)
{
	return offset <= r->file_size && pread(r->fd, buf, size, offset) == (ssize_t)size;
}

static u16 host16(const struct reader *r, u16 value)
{
	return r->needs_swap ? bswap_16(value) : value;
}

static u32 host32(const struct reader *r, u32 value)
{
	return r->needs_swap ? bswap_32(value) : value;
}

static u64 host64(const struct reader *r, u64 value)
{
	return r->needs_swap ? bswap_64(value) : value;
}

/* An address, offset or size, from whichever of the two structures is the right one. */
static u64 host_word(const struct reader *r, u32 narrow, u64 wide)
{
	return r->is_64_bit ? host64(r, wide) : host32(r, narrow);
}

static bool reader__init(struct reader *r, int fd)
{
	u8 ident[EI_NIDENT];
	struct stat st;

	if (fstat(fd, &st))
		return false;

	r->fd = fd;
	r->file_size = st.st_size;
	if (!reader__read(r, 0, ident, sizeof(ident)) || memcmp(ident, ELFMAG, SELFMAG))
		return false;

	r->is_64_bit = ident[EI_CLASS] == ELFCLASS64;
	r->needs_swap = (ident[EI_DATA] == ELFDATA2MSB) != host_is_bigendian();
	return (r->is_64_bit || ident[EI_CLASS] == ELFCLASS32) &&
	       (ident[EI_DATA] == ELFDATA2MSB || ident[EI_DATA] == ELFDATA2LSB);
}

static bool reader__segment(const struct reader *r, u64 offset, u32 *type, struct elf_segment *seg)
{
	union {
		Elf32_Phdr narrow;
		Elf64_Phdr wide;
	} p = { .wide = {} };
	u32 flags;

	if (!reader__read(r, offset, &p, r->is_64_bit ? sizeof(p.wide) : sizeof(p.narrow)))
		return false;

	*type = host32(r, p.wide.p_type);
	flags = host32(r, r->is_64_bit ? p.wide.p_flags : p.narrow.p_flags);
	*seg = (struct elf_segment) {
		.vaddr = host_word(r, p.narrow.p_vaddr, p.wide.p_vaddr),
		.offset = host_word(r, p.narrow.p_offset, p.wide.p_offset),
		.size = host_word(r, p.narrow.p_filesz, p.wide.p_filesz),
		.exec = flags & PF_X,
		.write = flags & PF_W,
	};
	return true;
}

static bool reader__has_pie_flag(const struct reader *r, u64 dynamic)
{
	union {
		Elf32_Dyn narrow;
		Elf64_Dyn wide;
	} d = { .wide = {} };
	size_t size = r->is_64_bit ? sizeof(d.wide) : sizeof(d.narrow);

	for (int i = 0; i < MAX_DYN_TAGS && reader__read(r, dynamic + i * size, &d, size); i++) {
		u64 tag = host_word(r, d.narrow.d_tag, d.wide.d_tag);

		if (tag == DT_FLAGS_1)
			return host_word(r, d.narrow.d_un.d_val, d.wide.d_un.d_val) & DF_1_PIE;
		if (tag == DT_NULL)
			break;
	}
	return false;
}

static bool elf_layout__add(struct elf_layout *layout, struct elf_segment seg, u64 file_size)
{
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
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} e;
	u64 phoff, dynamic = 0;
	u16 type, phnum, phentsize;
	struct reader r;

	if (!reader__init(&r, fd) || !reader__read(&r, 0, &e, sizeof(e)))
		return -ENOEXEC;

	type = host16(&r, e.wide.e_type);
	phoff = host_word(&r, e.narrow.e_phoff, e.wide.e_phoff);
	phnum = host16(&r, r.is_64_bit ? e.wide.e_phnum : e.narrow.e_phnum);
	phentsize = host16(&r, r.is_64_bit ? e.wide.e_phentsize : e.narrow.e_phentsize);
	if ((type != ET_EXEC && type != ET_DYN) || phnum > MAX_PROGRAM_HEADERS ||
	    phentsize != (r.is_64_bit ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr)))
		return -ENOEXEC;

	layout->entry = host_word(&r, e.narrow.e_entry, e.wide.e_entry);
	layout->is_64_bit = r.is_64_bit;
	layout->nr_segments = 0;
	for (u64 i = 0; i < phnum; i++) {
		struct elf_segment seg;
		u32 seg_type;

		if (!reader__segment(&r, phoff + i * phentsize, &seg_type, &seg))
			return -ENOEXEC;
		if (seg_type == PT_LOAD && seg.size && !elf_layout__add(layout, seg, r.file_size))
			return -ENOEXEC;
		if (seg_type == PT_DYNAMIC)
			dynamic = seg.offset;
	}
	layout->is_program = type == ET_EXEC || (dynamic && reader__has_pie_flag(&r, dynamic));
	return layout->nr_segments ? 0 : -ENOEXEC;
}

int elf_layout__open(const char *path)
{
	int fd = -ENOEXEC, handle = open(path, O_PATH | O_CLOEXEC);
	char fd_path[FD_PATH_SIZE];
	struct stat st;

	if (handle < 0)
		return -errno;

	if (!fstat(handle, &st) && S_ISREG(st.st_mode)) {
		snprintf(fd_path, sizeof(fd_path), "/proc/self/fd/%d", handle);
		/* The owner's lease on a file would make open() wait. */
		fd = open(fd_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		if (fd < 0)
			fd = -errno;
	}
	close(handle);
	return fd;
}

void elf_layout__read_build_id(int fd, struct build_id *bid)
{
	memset(bid, 0, sizeof(*bid));
	mapped_elf__read_build_id(fd, bid);
}

bool elf_layout__has_magic(int fd)
{
	char magic[SELFMAG];

	return pread(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}
