// SPDX-License-Identifier: GPL-2.0
/* The instructions of a function from a jitdump: from the recording, or else from the file. */
#include "code.h"

#include <elf.h>
#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <linux/string.h>
#include <linux/zalloc.h>

#include "annotate.h"
#include "function.h"
#include "hashmap.h"
#include "reader.h"
#include "symbol.h"

void dump_header__elf(const struct dump_header *header, u8 elf[SAVED_ELF_SIZE])
{
	bool is_big_endian = (__BYTE_ORDER == __BIG_ENDIAN) != header->swaps;
	u8 *machine = elf + offsetof(Elf64_Ehdr, e_machine);

	memset(elf, 0, SAVED_ELF_SIZE);
	memcpy(elf, ELFMAG, SELFMAG);
	elf[EI_CLASS] = header->machine == EM_386 || header->machine == EM_ARM ||
			header->machine == EM_PPC ? ELFCLASS32 : ELFCLASS64;
	elf[EI_DATA] = is_big_endian ? ELFDATA2MSB : ELFDATA2LSB;
	machine[is_big_endian] = header->machine;
	machine[!is_big_endian] = header->machine >> 8;
}

const struct dump_function *dump_functions__owner(struct hashmap *functions,
						  const struct symbol *sym)
{
	struct hashmap_entry *entry;
	size_t bucket;

	if (!functions)
		return NULL;

	hashmap__for_each_entry(functions, entry, bucket) {
		if (((const struct dump_function *)entry->pvalue)->sym == sym)
			return entry->pvalue;
	}
	return NULL;
}

static u8 *function__read_code(const struct dump_function *function, u8 *elf)
{
	const struct saved_process *saved = function->saved;
	struct dump_reader *reader = function->reader;
	u64 size = function->sym->end - function->sym->start;
	const struct jit_text *text = saved ? jit_evidence__last_text(&saved->names) : NULL;
	u64 place = function->order - (text ? text->first_order : 0);
	const struct dump_entry *entry;
	u8 *code;

	for (size_t i = 0; saved && i < saved->nr_code; i++) {
		if (saved->code[i].order == function->order && saved->code[i].len == size) {
			memcpy(elf, saved->elf, SAVED_ELF_SIZE);
			return memdup(saved->code[i].bytes, size);
		}
	}

	if (reader)
		dump_reader__update(reader);
	if (!reader || place >= reader->content.nr || size > SAVED_CODE_MAX_SIZE)
		return NULL;

	entry = &reader->content.entries[place];
	if (entry->start != function->sym->start || entry->size != size)
		return NULL;

	dump_header__elf(&reader->content.header, elf);
	code = dump_content__code(&reader->content, dump_reader__wake(reader), place);
	dump_reader__rest(reader);
	return code;
}

int dump_function__code(const struct dump_function *function, struct hashmap *functions,
			u8 elf[SAVED_ELF_SIZE], u8 **code)
{
	const struct symbol *sym = function->sym;
	struct hashmap_entry *entry;
	size_t bucket;

	*code = function__read_code(function, elf);
	if (!*code)
		return SYMBOL_ANNOTATE_ERRNO__JIT_CODE_NO_DUMP;

	/* Functions with one range and one name share a row, so they must agree on the code. */
	hashmap__for_each_entry(functions, entry, bucket) {
		const struct dump_function *twin = entry->pvalue;
		u8 twin_elf[SAVED_ELF_SIZE], *twin_code;

		if (!*code || twin == function || twin->pid != function->pid ||
		    twin->sym->start != sym->start || twin->sym->end != sym->end ||
		    strcmp(twin->sym->name, sym->name))
			continue;

		twin_code = function__read_code(twin, twin_elf);
		if (!twin_code || memcmp(twin_code, *code, sym->end - sym->start))
			zfree(code);
		free(twin_code);
	}
	return *code ? 0 : SYMBOL_ANNOTATE_ERRNO__JIT_CODE_UNSURE;
}
