// SPDX-License-Identifier: GPL-2.0
/*
 * Read an ELF file that a live process controls.
 *
 * filename__read_build_id() and its like have libelf map the file, so a process
 * that truncates it would kill perf with SIGBUS. Here libelf reads it.
 */
#include "elf-file.h"

#include <string.h>
#include <linux/compiler.h>
#include <linux/kernel.h>

#include "build-id.h"

#ifdef HAVE_LIBELF_SUPPORT
#include <gelf.h>

#define MAX_PHDRS	256
#define MAX_NOTE_BYTES	(64 * 1024)

Elf *elf_file__begin(int fd)
{
	Elf *elf;

	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ, NULL);
	if (elf_kind(elf) == ELF_K_ELF)
		return elf;

	elf_end(elf);
	return NULL;
}

static bool search_notes(Elf *elf, const GElf_Phdr *phdr, struct build_id *bid)
{
	size_t next = 0, name, desc, size = min_t(u64, phdr->p_filesz, MAX_NOTE_BYTES);
	Elf_Data *notes = elf_getdata_rawchunk(elf, phdr->p_offset, size,
					       phdr->p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
	GElf_Nhdr note;

	while (notes && (next = gelf_getnote(notes, next, &note, &name, &desc))) {
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    !memcmp(notes->d_buf + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU))) {
			build_id__init(bid, notes->d_buf + desc,
				       min_t(size_t, note.n_descsz, BUILD_ID_SIZE));
			return build_id__is_defined(bid);
		}
	}
	return false;
}

/* Ends @elf, which may be NULL. */
static bool take_build_id(Elf *elf, struct build_id *bid)
{
	bool found = false;
	GElf_Phdr phdr;

	memset(bid, 0, sizeof(*bid));
	for (int i = 0; !found && i < MAX_PHDRS && gelf_getphdr(elf, i, &phdr); i++)
		found = phdr.p_type == PT_NOTE && search_notes(elf, &phdr, bid);
	elf_end(elf);
	return found;
}

bool elf_file__read_build_id(int fd, struct build_id *bid)
{
	return take_build_id(elf_file__begin(fd), bid);
}

bool elf_memory__read_build_id(char *image, size_t size, struct build_id *bid)
{
	elf_version(EV_CURRENT);
	return take_build_id(elf_memory(image, size), bid);
}

/* No loader maps the section headers, so a copy of memory has other bytes there, or none. */
bool elf_file__is_whole(int fd)
{
	Elf *elf = elf_file__begin(fd);
	GElf_Ehdr ehdr;
	size_t names;
	bool is_whole;

	is_whole = gelf_getehdr(elf, &ehdr) &&
		   (!ehdr.e_shoff ||
		    (!elf_getshdrstrndx(elf, &names) && elf_strptr(elf, names, 0)));
	elf_end(elf);
	return is_whole;
}
#else
bool elf_file__read_build_id(int fd __maybe_unused, struct build_id *bid)
{
	return elf_memory__read_build_id(/*image=*/NULL, /*size=*/0, bid);
}

bool elf_memory__read_build_id(char *image __maybe_unused, size_t size __maybe_unused,
			       struct build_id *bid)
{
	memset(bid, 0, sizeof(*bid));
	return false;
}

bool elf_file__is_whole(int fd __maybe_unused)
{
	return false;
}
#endif

bool elf_file__is(int fd, const struct build_id *bid)
{
	struct build_id found;

	/* An id from an old header is padded with zeroes, and so is @found. */
	return !build_id__is_defined(bid) ||
	       (elf_file__read_build_id(fd, &found) && found.size <= bid->size &&
		!memcmp(found.data, bid->data, bid->size));
}
