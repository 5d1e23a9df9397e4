// SPDX-License-Identifier: GPL-2.0
/*
 * Read the headers of an untrusted ELF image, of any class and byte order.
 *
 * It may shrink while it is read, which rules out libelf and its mmap().
 */
#include "elf-image.h"

#include <byteswap.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <linux/kernel.h>

#include "build-id.h"
#include "util.h"

#define MAX_PHDRS	256
#define MAX_NOTES	64

static bool read_bytes(const struct elf_image *image, u64 offset, void *buf, size_t size)
{
	return offset <= image->size && size <= image->size - offset &&
	       pread(image->fd, buf, size, image->base + offset) == (ssize_t)size;
}

static u16 host16(const struct elf_image *image, u16 value)
{
	return image->needs_swap ? bswap_16(value) : value;
}

static u32 host32(const struct elf_image *image, u32 value)
{
	return image->needs_swap ? bswap_32(value) : value;
}

/* An address, offset or size, from whichever of the two structures is the right one. */
static u64 host_word(const struct elf_image *image, u32 narrow, u64 wide)
{
	if (!image->is_64_bit)
		return host32(image, narrow);
	return image->needs_swap ? bswap_64(wide) : wide;
}

static size_t phdr_size(const struct elf_image *image)
{
	return image->is_64_bit ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
}

bool elf_image__init(struct elf_image *image, int fd, u64 base, u64 size)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} e;
	const u8 *ident = e.wide.e_ident;
	u16 entry_size;

	*image = (struct elf_image){ .fd = fd, .base = base, .size = size };
	if (!read_bytes(image, 0, &e, sizeof(e)) || memcmp(ident, ELFMAG, SELFMAG) ||
	    (ident[EI_CLASS] != ELFCLASS32 && ident[EI_CLASS] != ELFCLASS64) ||
	    (ident[EI_DATA] != ELFDATA2LSB && ident[EI_DATA] != ELFDATA2MSB))
		return false;

	image->is_64_bit = ident[EI_CLASS] == ELFCLASS64;
	image->needs_swap = (ident[EI_DATA] == ELFDATA2MSB) != host_is_bigendian();
	image->type = host16(image, e.wide.e_type);
	image->entry = host_word(image, e.narrow.e_entry, e.wide.e_entry);
	image->phdrs_offset = host_word(image, e.narrow.e_phoff, e.wide.e_phoff);
	image->nr_phdrs = host16(image, image->is_64_bit ? e.wide.e_phnum : e.narrow.e_phnum);
	entry_size = host16(image, image->is_64_bit ? e.wide.e_phentsize : e.narrow.e_phentsize);
	return image->nr_phdrs <= MAX_PHDRS && entry_size == phdr_size(image);
}

bool elf_image__init_file(struct elf_image *image, int fd)
{
	struct stat st;

	return !fstat(fd, &st) && elf_image__init(image, fd, /*base=*/0, st.st_size);
}

bool elf_image__read_phdr(const struct elf_image *image, unsigned int idx, Elf64_Phdr *phdr)
{
	union {
		Elf32_Phdr narrow;
		Elf64_Phdr wide;
	} p = { .wide = {} };

	if (!read_bytes(image, image->phdrs_offset + idx * phdr_size(image), &p, phdr_size(image)))
		return false;

	*phdr = (Elf64_Phdr){
		.p_type = host32(image, p.wide.p_type),
		.p_flags = host32(image, image->is_64_bit ? p.wide.p_flags : p.narrow.p_flags),
		.p_offset = host_word(image, p.narrow.p_offset, p.wide.p_offset),
		.p_vaddr = host_word(image, p.narrow.p_vaddr, p.wide.p_vaddr),
		.p_paddr = host_word(image, p.narrow.p_paddr, p.wide.p_paddr),
		.p_filesz = host_word(image, p.narrow.p_filesz, p.wide.p_filesz),
		.p_memsz = host_word(image, p.narrow.p_memsz, p.wide.p_memsz),
		.p_align = host_word(image, p.narrow.p_align, p.wide.p_align),
	};
	return true;
}

bool elf_image__read_dyn(const struct elf_image *image, u64 table, unsigned int idx,
			 Elf64_Dyn *dyn)
{
	union {
		Elf32_Dyn narrow;
		Elf64_Dyn wide;
	} d = { .wide = {} };
	size_t size = image->is_64_bit ? sizeof(d.wide) : sizeof(d.narrow);

	if (!read_bytes(image, table + idx * size, &d, size))
		return false;

	dyn->d_tag = host_word(image, d.narrow.d_tag, d.wide.d_tag);
	dyn->d_un.d_val = host_word(image, d.narrow.d_un.d_val, d.wide.d_un.d_val);
	return true;
}

static bool search_notes(const struct elf_image *image, const Elf64_Phdr *phdr,
			 struct build_id *bid)
{
	u64 pos = 0, align = phdr->p_align == 8 ? 8 : 4;

	for (int i = 0; i < MAX_NOTES && pos < phdr->p_filesz; i++) {
		struct {
			Elf64_Nhdr hdr;
			char name[sizeof(ELF_NOTE_GNU)];
		} note;
		u32 name_size, desc_size;
		u8 id[BUILD_ID_SIZE];
		size_t size;

		if (!read_bytes(image, phdr->p_offset + pos, &note, sizeof(note)))
			return false;

		name_size = host32(image, note.hdr.n_namesz);
		desc_size = host32(image, note.hdr.n_descsz);
		pos = PERF_ALIGN(pos + sizeof(note.hdr) + name_size, align);
		size = min_t(size_t, desc_size, sizeof(id));
		if (host32(image, note.hdr.n_type) == NT_GNU_BUILD_ID &&
		    name_size == sizeof(note.name) &&
		    !memcmp(note.name, ELF_NOTE_GNU, sizeof(note.name)) &&
		    read_bytes(image, phdr->p_offset + pos, id, size)) {
			build_id__init(bid, id, size);
			return build_id__is_defined(bid);
		}
		pos = PERF_ALIGN(pos + desc_size, align);
	}
	return false;
}

bool elf_image__read_build_id(const struct elf_image *image, struct build_id *bid)
{
	Elf64_Phdr phdr;

	memset(bid, 0, sizeof(*bid));
	for (unsigned int i = 0; i < image->nr_phdrs; i++) {
		struct build_id found = {};

		if (!elf_image__read_phdr(image, i, &phdr))
			break;
		if (phdr.p_type == PT_NOTE && search_notes(image, &phdr, &found)) {
			*bid = found;
			return true;
		}
	}
	return false;
}

bool elf_file__read_build_id(int fd, struct build_id *bid)
{
	struct elf_image image;

	memset(bid, 0, sizeof(*bid));
	return elf_image__init_file(&image, fd) && elf_image__read_build_id(&image, bid);
}
