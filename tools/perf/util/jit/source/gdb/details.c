// SPDX-License-Identifier: GPL-2.0
/* Take the source lines and the unwind table of one function out of a JIT's ELF image. */
#include "image.h"

#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/zalloc.h>

#include "bisect.h"
#include "jit/source-table.h"
#include "jitdump.h"
#include "strbuf.h"

#ifdef HAVE_LIBDW_SUPPORT
#include <dwarf.h>
#include <elfutils/libdw.h>

#define MAX_DETAILS	(4 << 20)
#define MAX_UNITS	4096
/* The length of an FDE, and the offset of its CIE. The address of its code follows. */
#define FDE_HEADER	8

/* The sections that have addresses or offsets which matter here. */
static const char * const relocated[] = {
	".eh_frame", ".debug_line", ".debug_info", ".debug_str_offsets",
};

struct gdb_details {
	Elf *elf;
	GElf_Ehdr ehdr;
	Dwarf *dwarf;
	Elf_Data *eh_frame;
	u64 eh_frame_address, text_address;
	/* Each row takes at least a byte of this. */
	u64 lines_size;
	/*
	 * Private copies of the sections that we relocate: writing in place could overwrite
	 * the ELF headers of a malformed image.
	 */
	void *copies[ARRAY_SIZE(relocated)];
};

/* Returns the width in bytes, negative if the value is relative to its place, or 0 if unknown. */
static int relocation_width(int machine, u32 type)
{
	static const struct {
		int machine;
		u32 type;
		int width;
	} known[] = {
		{ EM_X86_64, R_X86_64_64, 8 },		{ EM_X86_64, R_X86_64_PC64, -8 },
		{ EM_X86_64, R_X86_64_32, 4 },		{ EM_X86_64, R_X86_64_PC32, -4 },
		{ EM_AARCH64, R_AARCH64_ABS64, 8 },	{ EM_AARCH64, R_AARCH64_PREL64, -8 },
		{ EM_AARCH64, R_AARCH64_ABS32, 4 },	{ EM_AARCH64, R_AARCH64_PREL32, -4 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (known[i].machine == machine && known[i].type == type)
			return known[i].width;
	}
	return 0;
}

static void put_value(void *place, int width, u64 value)
{
	u32 low = value;

	memcpy(place, width == 8 ? (void *)&value : &low, width);
}

/* LLVM registers its object file as compiled. libdwfl would leave the .eh_frame unrelocated. */
static void details__relocate(struct gdb_details *details, Elf_Data *relas, Elf_Data *data,
			      u64 address)
{
	GElf_Shdr shdr;
	Elf_Data *symbols = elf_getdata(gdb_image__section(details->elf, SHT_SYMTAB, &shdr), NULL);
	GElf_Rela rela;
	GElf_Sym sym;

	for (int i = 0; gelf_getrela(relas, i, &rela); i++) {
		int width = relocation_width(details->ehdr.e_machine, GELF_R_TYPE(rela.r_info));
		u64 place = width < 0 ? address + rela.r_offset : 0;

		if (rela.r_offset < data->d_size && rela.r_offset + abs(width) <= data->d_size &&
		    gelf_getsym(symbols, GELF_R_SYM(rela.r_info), &sym))
			put_value(data->d_buf + rela.r_offset, abs(width),
				  gdb_image__address(details->elf, &details->ehdr, &sym) +
				  rela.r_addend - place);
	}
}

static const char *details__section_name(struct gdb_details *details, Elf_Scn *scn, GElf_Shdr *shdr)
{
	return gelf_getshdr(scn, shdr) ?
	       elf_strptr(details->elf, details->ehdr.e_shstrndx, shdr->sh_name) : NULL;
}

/* Returns false if libdw must not be given the image. */
static bool details__take_section(struct gdb_details *details, Elf_Scn *scn)
{
	GElf_Shdr shdr, target;
	const char *name = details__section_name(details, scn, &shdr);
	Elf_Scn *target_scn;

	/* libdw would inflate a section to any size, and open any file that the image names. */
	if (!name || (shdr.sh_flags & SHF_COMPRESSED) || strstr(name, "zdebug") ||
	    strstr(name, "debugaltlink") || strstr(name, "debug_sup") || strstr(name, ".dwo"))
		return false;

	if (strstr(name, ".debug_line"))
		details->lines_size += min_t(u64, shdr.sh_size, UINT32_MAX);
	if (!strcmp(name, ".text"))
		details->text_address = shdr.sh_addr;
	if (!strcmp(name, ".eh_frame")) {
		details->eh_frame = elf_getdata(scn, NULL);
		details->eh_frame_address = shdr.sh_addr;
	}
	if (shdr.sh_type != SHT_RELA || details->ehdr.e_type != ET_REL)
		return true;

	target_scn = elf_getscn(details->elf, shdr.sh_info);
	name = details__section_name(details, target_scn, &target);
	for (size_t i = 0; name && i < ARRAY_SIZE(relocated); i++) {
		Elf_Data *data = strcmp(name, relocated[i]) ? NULL : elf_getdata(target_scn, NULL);
		Elf_Data *raw = data ? elf_rawdata(target_scn, NULL) : NULL;

		if (!raw || !data->d_buf || raw->d_size != data->d_size || details->copies[i])
			continue;

		details->copies[i] = memdup(data->d_buf, data->d_size);
		if (!details->copies[i])
			return false;

		/* Which of the two libdw reads depends on its version. */
		data->d_buf = details->copies[i];
		raw->d_buf = details->copies[i];
		details__relocate(details, elf_getdata(scn, NULL), data, target.sh_addr);
	}
	return true;
}

struct gdb_details *gdb_details__new(char *bytes, size_t size, u64 *max_rows)
{
	struct gdb_details *details = zalloc(sizeof(*details));
	Elf_Scn *scn = NULL;
	GElf_Shdr names;
	bool ok;

	*max_rows = 0;
	if (!details)
		return NULL;

	details->elf = gdb_image__open(bytes, size, &details->ehdr);
	/* elf_strptr() may scan the whole string table at each call: limit sections times size. */
	ok = gelf_getshdr(elf_getscn(details->elf, details->ehdr.e_shstrndx), &names) &&
	     !(names.sh_flags & SHF_COMPRESSED) &&
	     names.sh_size <= UINT32_MAX / details->ehdr.e_shnum;
	while (ok && (scn = elf_nextscn(details->elf, scn)))
		ok = details__take_section(details, scn);
	if (!ok) {
		gdb_details__delete(details);
		return NULL;
	}
	details->dwarf = dwarf_begin_elf(details->elf, DWARF_C_READ, NULL);
	*max_rows = details->lines_size;
	return details;
}

void gdb_details__delete(struct gdb_details *details)
{
	if (!details)
		return;

	dwarf_end(details->dwarf);
	elf_end(details->elf);
	for (size_t i = 0; i < ARRAY_SIZE(details->copies); i++)
		free(details->copies[i]);
	free(details);
}

/*
 * The CIE's byte for the FDE address encoding, or NULL. Handles only CIEs in which 'R' has
 * the last augmentation data.
 */
static const u8 *cie__encoding(const Dwarf_CIE *cie)
{
	const char *letter = strchr(cie->augmentation, 'R');

	if (!letter || strpbrk(letter, "PL") || !cie->augmentation_data ||
	    !cie->augmentation_data_size)
		return NULL;
	return cie->augmentation_data + cie->augmentation_data_size - 1;
}

/* If the FDE in [@fde_at, @fde_end) is the function's, make a table of it and its CIE. */
static bool details__copy_fde(struct gdb_details *details, u64 cie_at, u64 fde_at, u64 fde_end,
			      u64 start, u64 size, struct strbuf *table)
{
	const u8 *bytes = details->eh_frame->d_buf, *field = bytes + fde_at + FDE_HEADER, *encoding;
	int width = details->ehdr.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	u64 base = 0, value = 0, cie_size;
	Dwarf_CFI_Entry entry;
	Dwarf_Off cie_end;
	u32 low = 0;
	u8 format;

	if (dwarf_next_cfi(details->ehdr.e_ident, details->eh_frame, true, cie_at, &cie_end,
			   &entry) || !dwarf_cfi_cie_p(&entry))
		return false;

	encoding = cie__encoding(&entry.cie);
	format = encoding ? *encoding : DW_EH_PE_absptr;
	if (format & 7)
		width = (format & 7) == DW_EH_PE_udata8 ? 8 : 4;
	if (format & 0x70)
		base = (format & 0x70) == DW_EH_PE_textrel ? details->text_address :
		       details->eh_frame_address + fde_at + FDE_HEADER;
	if (fde_end - fde_at < (u64)FDE_HEADER + width)
		return false;

	memcpy(width == 8 ? (void *)&value : &low, field, width);
	/* The section may be far from the code, so compare only the bits that fit. */
	if (width == 8 ? base + value != start : (u32)(base + low) != (u32)start)
		return false;

	cie_size = cie_end - cie_at;
	if (strbuf_add(table, bytes + cie_at, cie_size) ||
	    strbuf_add(table, bytes + fde_at, fde_end - fde_at) || strbuf_add(table, "\0\0\0", 4))
		return false;

	/* A report takes the table to follow the code, as in a jitdump. */
	put_value(table->buf + cie_size + 4, 4, cie_size + 4);
	if (encoding && (u64)(encoding - bytes) - cie_at < cie_size) {
		table->buf[encoding - bytes - cie_at] =
			DW_EH_PE_pcrel | (width == 8 ? DW_EH_PE_sdata8 : DW_EH_PE_sdata4);
		put_value(table->buf + cie_size + FDE_HEADER, width,
			  -(round_up(size, 8) + cie_size + FDE_HEADER));
	}
	return true;
}

static int details__put_eh_frame(struct gdb_details *details, u64 start, u64 size,
				 struct strbuf *out)
{
	Elf_Data *data = details->eh_frame;
	struct strbuf table = STRBUF_INIT;
	bool is_found = false;
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;
	int err;

	for (Dwarf_Off at = 0; !is_found && !table.len && data && data->d_buf &&
	     !dwarf_next_cfi(details->ehdr.e_ident, data, true, at, &next, &entry); at = next) {
		is_found = !dwarf_cfi_cie_p(&entry) && entry.fde.CIE_pointer < at &&
			   details__copy_fde(details, entry.fde.CIE_pointer, at, next, start, size,
					     &table);
	}
	err = source_table__put_eh_frame(out, table.buf, is_found ? table.len : 0);
	strbuf_release(&table);
	return err;
}

static u64 line_address(Dwarf_Lines *lines, size_t i)
{
	Dwarf_Addr address = 0;

	dwarf_lineaddr(dwarf_onesrcline(lines, i), &address);
	return address;
}

/* Add the rows of one unit's @lines that are in the function. Returns their number, or -1. */
static int put_rows(Dwarf_Lines *lines, size_t nr, u64 start, u64 size, struct strbuf *out)
{
	size_t first = bisect(j, 0, nr, line_address(lines, j) < start);
	u64 nr_files = 0, nr_frames = 0;
	const char *last_file = NULL;
	int err = 0;

	for (size_t i = first; !err && i < nr && line_address(lines, i) - start < size; i++) {
		Dwarf_Line *line = dwarf_onesrcline(lines, i);
		const char *file = dwarf_linesrc(line, NULL, NULL);
		u64 offset = line_address(lines, i) - start;
		bool is_end = false;
		int number = 0;

		dwarf_lineno(line, &number);
		dwarf_lineendsequence(line, &is_end);
		if (is_end || !file || number <= 0) {
			err = source_table__put_numbers(out, (u64[]){
				JIT_SOURCE_ROW, offset, /*frame=*/0,
			}, 3);
			continue;
		}
		if (file != last_file) {
			err = source_table__put_numbers(out, (u64[]){
				JIT_SOURCE_STRING, strlen(file),
			}, 2) ?: strbuf_addstr(out, file);
			last_file = file;
			nr_files++;
		}
		err = err ?: source_table__put_numbers(out, (u64[]){
			JIT_SOURCE_FRAME, /*caller=*/0, /*function=*/0, nr_files, number,
			JIT_SOURCE_ROW, offset, ++nr_frames,
		}, 8) ?: out->len > MAX_DETAILS;
	}
	return err ? -1 : (int)nr_frames;
}

void gdb_details__write(struct gdb_details *details, u64 start, u64 size, u64 max_rows,
			struct strbuf *out)
{
	int nr_rows = details && !details__put_eh_frame(details, start, size, out) ? 0 : -1;
	size_t header_size, nr, rows_at = out->len;
	Dwarf_Off at = 0, next;
	Dwarf_Lines *lines;
	Dwarf_Die unit;

	/* The line tables of a malformed image can overlap, and libdw keeps the rows of each. */
	for (int i = 0; !nr_rows && max_rows && i < MAX_UNITS &&
	     !dwarf_nextcu(details->dwarf, at, &next, &header_size, NULL, NULL, NULL); i++) {
		if (dwarf_offdie(details->dwarf, at + header_size, &unit) &&
		    !dwarf_getsrclines(&unit, &lines, &nr)) {
			nr_rows = put_rows(lines, nr, start, size, out);
			max_rows -= min_t(u64, max_rows, nr);
		}
		if (!nr_rows)
			out->len = rows_at;
		at = next;
	}
	if (nr_rows < 0 || out->len > MAX_DETAILS)
		out->len = 0;
}
#else
struct gdb_details *gdb_details__new(char *bytes __maybe_unused, size_t size __maybe_unused,
				     u64 *max_rows)
{
	*max_rows = 0;
	return NULL;
}

void gdb_details__delete(struct gdb_details *details __maybe_unused)
{
}

void gdb_details__write(struct gdb_details *details __maybe_unused, u64 start __maybe_unused,
			u64 size __maybe_unused, u64 max_rows __maybe_unused,
			struct strbuf *out __maybe_unused)
{
}
#endif
