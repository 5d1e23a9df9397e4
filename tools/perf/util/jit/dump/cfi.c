// SPDX-License-Identifier: GPL-2.0
/* Have libdw read the unwind table of a function from a jitdump. */
#include "cfi.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>

#include "function.h"
#include "symbol.h"

#ifdef HAVE_LIBDW_SUPPORT
#include <dwarf.h>
#include <elfutils/libdw.h>

#define SECTION_NAMES "\0.eh_frame\0.shstrtab"

/* libdw reads only from an ELF file. */
struct cfi_image {
	Elf64_Ehdr ehdr;
	Elf64_Shdr none, eh_frame, strings;
	char names[PERF_ALIGN(sizeof(SECTION_NAMES), 8)];
	u8 data[];
};

static struct cfi_image *cfi_image__new(const struct dump_function *function, int machine)
{
	size_t size = function->details.eh_frame_size;
	struct cfi_image *image = malloc(sizeof(*image) + size);

	if (!image)
		return NULL;

	*image = (struct cfi_image){
		.ehdr = {
			.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				     EV_CURRENT },
			.e_type = htole16(ET_EXEC),
			.e_machine = htole16(machine),
			.e_version = htole32(EV_CURRENT),
			.e_shoff = htole64(offsetof(struct cfi_image, none)),
			.e_ehsize = htole16(sizeof(Elf64_Ehdr)),
			.e_shentsize = htole16(sizeof(Elf64_Shdr)),
			.e_shnum = htole16(3),
			.e_shstrndx = htole16(2),
		},
		.eh_frame = {
			.sh_name = htole32(1),
			.sh_type = htole32(SHT_PROGBITS),
			/* Its offsets count on the place that perf inject gives it. */
			.sh_addr = htole64(function->sym->start +
					   round_up(function->sym->end - function->sym->start, 8)),
			.sh_offset = htole64(offsetof(struct cfi_image, data)),
			.sh_size = htole64(size),
		},
		.strings = {
			.sh_name = htole32(sizeof("\0.eh_frame")),
			.sh_type = htole32(SHT_STRTAB),
			.sh_offset = htole64(offsetof(struct cfi_image, names)),
			.sh_size = htole64(sizeof(SECTION_NAMES)),
		},
		.names = SECTION_NAMES,
	};
	memcpy(image->data, function->details.eh_frame, size);
	return image;
}

/* Returns false unless it is on the stack, or is unchanged: then @offset is 0. */
static bool find_saved(Dwarf_Frame *frame, int reg, s64 *offset)
{
	Dwarf_Op room[3], *ops;
	size_t nr;

	if (dwarf_frame_register(frame, reg, room, &ops, &nr))
		return false;

	*offset = nr == 2 ? ops[1].number : 0;
	return !ops || (nr == 2 && ops[0].atom == DW_OP_call_frame_cfa &&
			ops[1].atom == DW_OP_plus_uconst);
}

static bool read_rule(Dwarf_Frame *frame, int fp, struct cfi_rule *rule)
{
	int return_address = dwarf_frame_info(frame, NULL, NULL, NULL);
	Dwarf_Op *ops;
	size_t nr;

	if (dwarf_frame_cfa(frame, &ops, &nr) || nr != 1 || ops->atom != DW_OP_bregx)
		return false;

	rule->base = ops->number;
	rule->offset = ops->number2;
	return find_saved(frame, return_address, &rule->return_address) &&
	       find_saved(frame, fp, &rule->fp);
}

bool dump_function__cfi(const struct dump_function *function, u64 addr, int machine, int fp,
			struct cfi_rule *rule)
{
	size_t size = function->details.eh_frame_size;
	struct cfi_image *image = size ? cfi_image__new(function, machine) : NULL;
	Elf *elf = image ? elf_memory((char *)image, sizeof(*image) + size) : NULL;
	Dwarf_CFI *cfi = elf ? dwarf_getcfi_elf(elf) : NULL;
	Dwarf_Frame *frame = NULL;
	bool ok = cfi && !dwarf_cfi_addrframe(cfi, addr, &frame) && read_rule(frame, fp, rule);

	free(frame);
	dwarf_cfi_end(cfi);
	elf_end(elf);
	free(image);
	return ok;
}
#else
bool dump_function__cfi(const struct dump_function *function __maybe_unused,
			u64 addr __maybe_unused, int machine __maybe_unused, int fp __maybe_unused,
			struct cfi_rule *rule __maybe_unused)
{
	return false;
}
#endif
