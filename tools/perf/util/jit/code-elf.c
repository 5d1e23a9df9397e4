// SPDX-License-Identifier: GPL-2.0
/*
 * Wrap a function's code in an ELF file. jit_write_elf() does not serve: it writes
 * for the machine that perf was built for, and not at the code's address.
 */
#include "code-elf.h"

#include <linux/kernel.h>

#include "symbol.h"

#ifdef HAVE_LIBELF_SUPPORT
static bool add_section(Elf *elf, GElf_Shdr shdr, void *bytes, size_t size)
{
	Elf_Scn *section = elf_newscn(elf);
	Elf_Data *data = elf_newdata(section);

	if (!data)
		return false;

	data->d_buf = bytes;
	data->d_size = size;
	data->d_align = 1;
	return gelf_update_shdr(section, &shdr);
}

bool code_elf__write(int fd, const u8 *like, const struct symbol *sym, void *code)
{
	char names[] = "\0.text\0.shstrtab";
	const u8 *machine = like + offsetof(GElf_Ehdr, e_machine);
	bool is_big_endian = like[EI_DATA] == ELFDATA2MSB;
	GElf_Ehdr ehdr = {
		.e_ident = { [EI_CLASS] = like[EI_CLASS], [EI_DATA] = like[EI_DATA] },
		.e_type = ET_EXEC,
		.e_machine = machine[!is_big_endian] << 8 | machine[is_big_endian],
		.e_version = EV_CURRENT,
		.e_shstrndx = 2,
	};
	GElf_Shdr text = {
		.sh_name = 1, .sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
		.sh_addr = sym->start,
	};
	GElf_Shdr strings = { .sh_name = sizeof("\0.text"), .sh_type = SHT_STRTAB };
	Elf *elf = elf_begin(fd, ELF_C_WRITE, NULL);
	bool ok = gelf_newehdr(elf, like[EI_CLASS]) && gelf_update_ehdr(elf, &ehdr) &&
		  add_section(elf, text, code, sym->end - sym->start) &&
		  add_section(elf, strings, names, sizeof(names)) &&
		  elf_update(elf, ELF_C_WRITE) > 0;

	elf_end(elf);
	return ok;
}
#else
bool code_elf__write(int fd __maybe_unused, const u8 *like __maybe_unused,
		     const struct symbol *sym __maybe_unused, void *code __maybe_unused)
{
	return false;
}
#endif
