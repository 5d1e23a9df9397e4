// SPDX-License-Identifier: GPL-2.0
/* Give the disassemblers the code that perf record --jit-code saved. */
#include "saved-code.h"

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
#include "code-elf.h"
#include "dso.h"
#include "maps.h"
#include "process.h"
#include "saved.h"
#include "symbol.h"

/* The line of a saved map that a symbol was made from. */
struct origin {
	const struct symbol *sym;
	const struct saved_process *process;
	u64 offset;
	bool is_found;
};

struct code_search {
	const struct symbol *sym;
	FILE *file;
	struct jit_code_header header;
	bool is_unsure;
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

static void origin__compare(const struct symbol *sym, u64 offset, void *arg)
{
	struct origin *origin = arg;

	if (sym == origin->sym) {
		origin->offset = offset;
		origin->is_found = true;
	}
}

static int origin__find(const struct saved_maps *maps, void *arg)
{
	struct origin *origin = arg;

	for (size_t i = 0; i < maps->nr && !origin->is_found; i++) {
		origin->process = &maps->processes[i];
		if (origin->process->copy)
			perf_map_reader__visit_hits(origin->process->copy, origin__compare, origin);
	}
	return origin->is_found;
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

int jit_code__extract(struct machine *machine, const struct symbol *sym, char *path, size_t size)
{
	struct code_search search = { .sym = sym };
	struct origin origin = { .sym = sym };
	char blob[PATH_MAX];
	int err = SYMBOL_ANNOTATE_ERRNO__JIT_CODE_UNSURE;

	if (machine__with_saved_maps(machine, origin__find, &origin) &&
	    origin.process->code_id[0] && cache_blob__find(origin.process->code_id, blob))
		search.file = fopen(blob, "re");
	if (!search.file)
		return SYMBOL_ANNOTATE_ERRNO__JIT_CODE_NOT_SAVED;

	if (fread(&search.header, sizeof(search.header), 1, search.file) == 1 &&
	    !memcmp(search.header.magic, JIT_CODE_MAGIC, sizeof(search.header.magic)))
		perf_map_reader__visit_hits(origin.process->copy, compare_code, &search);
	if (search.code && !search.is_unsure)
		err = -code_elf__write_temp(search.header.elf, sym, search.code, path, size);

	fclose(search.file);
	free(search.code);
	return err;
}

const char *jit_code__strerror(int errnum)
{
	if (errnum == SYMBOL_ANNOTATE_ERRNO__JIT_CODE_NOT_SAVED)
		return "This is JIT code, and its instructions were not saved.\n"
		       "Use 'perf record --jit-code', with a perf map that is written\n"
		       "while the process runs.";
	return "perf cannot be sure which instructions this JIT code had.\n"
	       "It was gone or overwritten before it could be read,\n"
	       "or it was past the limit of --jit-code.";
}

struct symbol *jit_code__find_target(struct maps *maps, const struct symbol *from,
				     struct addr_map_symbol *target)
{
	struct origin origin = { .sym = from };
	struct symbol *sym;
	struct dso *dso;
	u64 time = TIME_LATEST;

	if (!maps || !machine__with_saved_maps(maps__machine(maps), origin__find, &origin))
		return NULL;

	/* Many samples share a listing. Its time is that at which the code was read. */
	for (size_t i = 0; i < origin.process->nr_batches; i++) {
		if (origin.process->batches[i].offset <= origin.offset)
			time = origin.process->batches[i].seen_at;
	}
	sym = jit_process__find(maps, origin.process->pid, target->ms.map, target->addr, time,
				&dso).sym;
	dso__put(dso);
	/* As in any perf map, the symbol's range is one of addresses and not of file offsets. */
	target->al_addr = target->addr;
	return sym;
}
