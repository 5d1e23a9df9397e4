// SPDX-License-Identifier: GPL-2.0
/* Wrap the code that perf record --jit-code saved in an ELF file. */
#include "jit-code-elf.h"

#include <elf.h>
#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>

#include "annotate.h"
#include "cache-blob.h"
#include "jit-code-copy.h"
#include "jit-process.h"
#include "machine.h"
#include "perf-map-saved.h"
#include "symbol.h"

#define TEMP_TEMPLATE	"/tmp/perf-jit-code-XXXXXX"
#define SECTION_NAMES	"\0.text\0.shstrtab"

struct code_search {
	const struct symbol *sym;
	/* Of the saved map that is being searched. */
	FILE *file;
	struct jit_code_header header;
	bool is_owner, is_unsure;
	void *code;
};

/* Returns the allocated code of the line at @line_offset, or NULL. */
static void *read_code(FILE *file, u64 line_offset, u64 size)
{
	struct jit_code_record record;
	void *code;

	if (size > JIT_CODE_MAX_FUNCTION || fseeko(file, sizeof(struct jit_code_header), SEEK_SET))
		return NULL;

	while (true) {
		if (fread(&record, sizeof(record), 1, file) != 1 ||
		    le64toh(record.size) > JIT_CODE_MAX_FUNCTION)
			return NULL;
		if (le64toh(record.line_offset) == line_offset)
			break;
		if (fseeko(file, le64toh(record.size), SEEK_CUR))
			return NULL;
	}

	code = le64toh(record.size) == size ? malloc(size) : NULL;
	if (code && fread(code, size, 1, file) != 1)
		zfree(&code);
	return code;
}

static void find_owner(const struct symbol *sym, u64 offset __maybe_unused, void *arg)
{
	struct code_search *search = arg;

	search->is_owner |= sym == search->sym;
}

/* Lines with one range and one name share a row, so they must agree on the code. */
static void compare_code(const struct symbol *sym, u64 offset, void *arg)
{
	struct code_search *search = arg;
	u64 size = sym->end - sym->start;
	void *code;

	if (search->is_unsure || sym->start != search->sym->start ||
	    sym->end != search->sym->end || strcmp(sym->name, search->sym->name))
		return;

	code = read_code(search->file, offset, size);
	search->is_unsure = !code || (search->code && memcmp(code, search->code, size));
	free(search->code);
	search->code = code;
}

static int search_process(struct jit_process *process, void *arg)
{
	struct code_search *search = arg;
	struct jit_code_header *header = &search->header;
	char path[PATH_MAX];

	if (process->copy)
		perf_map__visit_hits(process->copy, find_owner, search);
	if (!search->is_owner)
		return 0;

	if (process->saved->code_id[0] && cache_blob__find(process->saved->code_id, path))
		search->file = fopen(path, "re");
	if (!search->file)
		return 1;

	if (fread(header, sizeof(*header), 1, search->file) == 1 &&
	    !memcmp(header->magic, JIT_CODE_MAGIC, sizeof(header->magic)))
		perf_map__visit_hits(process->copy, compare_code, search);
	else
		search->is_unsure = true;
	fclose(search->file);
	return 1;
}

struct elf_writer {
	FILE *file;
	bool is_big_endian;
	/* The size of an address. */
	int word;
};

static void put(const struct elf_writer *elf, u64 value, int size)
{
	for (int i = 0; i < size; i++)
		fputc(value >> 8 * (elf->is_big_endian ? size - 1 - i : i), elf->file);
}

static void put_section(const struct elf_writer *elf, u32 name, u32 type, u64 flags, u64 addr,
			u64 offset, u64 size)
{
	put(elf, name, 4);
	put(elf, type, 4);
	put(elf, flags, elf->word);
	put(elf, addr, elf->word);
	put(elf, offset, elf->word);
	put(elf, size, elf->word);
	put(elf, /*sh_link and sh_info=*/0, 8);
	put(elf, /*sh_addralign=*/0, elf->word);
	put(elf, /*sh_entsize=*/0, elf->word);
}

/*
 * jit_write_elf() does not serve: it writes for the machine that perf was built
 * for, and not at the code's address.
 */
static void write_elf(FILE *file, const u8 *program_header, u64 addr, const void *code, u64 size)
{
	bool is_64 = program_header[EI_CLASS] == ELFCLASS64;
	const struct elf_writer elf = {
		.file = file,
		.is_big_endian = program_header[EI_DATA] == ELFDATA2MSB,
		.word = is_64 ? 8 : 4,
	};
	u64 header_size = is_64 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
	u64 section_size = is_64 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
	u64 names_offset = header_size + 3 * section_size;

	fwrite(program_header, EI_NIDENT, 1, file);
	put(&elf, ET_EXEC, 2);
	fwrite(program_header + offsetof(Elf64_Ehdr, e_machine), 2, 1, file);
	put(&elf, EV_CURRENT, 4);
	put(&elf, /*e_entry=*/0, elf.word);
	put(&elf, /*e_phoff=*/0, elf.word);
	put(&elf, /*e_shoff=*/header_size, elf.word);
	put(&elf, /*e_flags=*/0, 4);
	put(&elf, header_size, 2);
	put(&elf, /*e_phentsize and e_phnum=*/0, 4);
	put(&elf, section_size, 2);
	put(&elf, /*e_shnum=*/3, 2);
	put(&elf, /*e_shstrndx=*/2, 2);

	put_section(&elf, 0, SHT_NULL, 0, 0, 0, 0);
	put_section(&elf, 1, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, addr,
		    names_offset + sizeof(SECTION_NAMES), size);
	put_section(&elf, sizeof("\0.text"), SHT_STRTAB, 0, 0, names_offset, sizeof(SECTION_NAMES));
	fwrite(SECTION_NAMES, sizeof(SECTION_NAMES), 1, file);
	fwrite(code, size, 1, file);
}

static int write_temp(const struct code_search *search, char *path, size_t size)
{
	const struct symbol *sym = search->sym;
	FILE *file;
	int fd, err;

	scnprintf(path, size, TEMP_TEMPLATE);
	fd = mkstemp(path);
	if (fd < 0)
		return errno;

	file = fdopen(fd, "w");
	if (file) {
		write_elf(file, search->header.elf, sym->start, search->code,
			  sym->end - sym->start);
		err = ferror(file) | fclose(file) ? EIO : 0;
	} else {
		err = ENOMEM;
		close(fd);
	}
	if (err)
		unlink(path);
	return err;
}

int jit_code__extract(struct machine *machine, const struct symbol *sym, char *path, size_t size)
{
	struct code_search search = { .sym = sym };
	int err;

	jit_processes__for_each(machine, search_process, &search);
	if (search.is_unsure)
		err = SYMBOL_ANNOTATE_ERRNO__JIT_CODE_UNSURE;
	else if (!search.code)
		err = SYMBOL_ANNOTATE_ERRNO__JIT_CODE_NOT_SAVED;
	else
		err = write_temp(&search, path, size);

	free(search.code);
	return err;
}
