// SPDX-License-Identifier: GPL-2.0
/* Give the disassemblers the code that perf record --jit-code saved. */
#include "saved-code.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "annotate.h"
#include "code-elf.h"
#include "dso.h"
#include "dump/code.h"
#include "dump/function.h"
#include "machine.h"
#include "maps.h"
#include "names.h"
#include "process.h"
#include "symbol.h"

/* Whose line a symbol was made from, and the code that stands for it. */
struct origin {
	struct saved_process *process;
	/* NULL if perf cannot be sure of it. */
	const struct saved_code *code;
	/* In place of both, if it is from a jitdump. */
	const struct dump_function *function;
};

static bool has_symbol(struct saved_process *process, void *sym)
{
	for (size_t i = 0; i < process->names.lines.nr; i++) {
		if (process->names.lines.lines[i]->sym == sym)
			return true;
	}
	return false;
}

static const struct saved_code *code_of(const struct saved_process *process,
					const struct jit_line *line)
{
	for (size_t i = 0; i < process->nr_code; i++) {
		if (process->code[i].order == line->order && process->code[i].len == line->size)
			return &process->code[i];
	}
	return NULL;
}

/* Lines with one range and one name share a row, so those that were hit must agree on the code. */
static const struct saved_code *agreed_code(const struct saved_process *process,
					    const struct symbol *sym)
{
	const struct saved_code *agreed = NULL;

	for (size_t i = 0; i < process->names.lines.nr; i++) {
		const struct jit_line *line = process->names.lines.lines[i];
		const struct saved_code *code;

		if (!line->sym || line->sym->start != sym->start || line->sym->end != sym->end ||
		    strcmp(line->sym->name, sym->name))
			continue;

		code = code_of(process, line);
		if (!code || (agreed && memcmp(code->bytes, agreed->bytes, code->len)))
			return NULL;
		if (!agreed || line->sym == sym)
			agreed = code;
	}
	return agreed;
}

/* The result lasts: annotation begins when the recording has been read. */
static struct origin origin__find(struct maps *maps, const struct symbol *sym)
{
	struct jit_names *names = maps ? maps__machine(maps)->jit_names : NULL;
	struct origin origin = {};

	if (!names)
		return origin;

	mutex_lock(&names->lock);
	origin.function = dump_functions__owner(names->dump_functions, sym);
	if (!origin.function)
		origin.process = saved_names__for_each(&names->saved, has_symbol, (void *)sym);
	if (origin.process)
		origin.code = agreed_code(origin.process, sym);
	mutex_unlock(&names->lock);
	return origin;
}

static int write_code(const u8 *elf, const struct symbol *sym, void *code, char *path, size_t size)
{
	/* It has no name, so it goes with perf. The disassembler inherits the descriptor. */
	static FILE *file;

	file = file ?: tmpfile();
	if (!file || ftruncate(fileno(file), 0))
		return errno;

	snprintf(path, size, "/proc/self/fd/%d", fileno(file));
	return code_elf__write(fileno(file), elf, sym, code) ? 0 : ENOEXEC;
}

static int extract_dumped(struct jit_names *names, const struct dump_function *function, char *path,
			  size_t size)
{
	u8 elf[SAVED_ELF_SIZE], *code;
	int err;

	mutex_lock(&names->lock);
	err = dump_function__code(function, names->dump_functions, elf, &code);
	mutex_unlock(&names->lock);

	err = err ?: write_code(elf, function->sym, code, path, size);
	free(code);
	return err;
}

int jit_code__extract(struct maps *maps, const struct symbol *sym, char *path, size_t size)
{
	struct origin origin = origin__find(maps, sym);

	if (origin.function)
		return extract_dumped(maps__machine(maps)->jit_names, origin.function, path, size);
	if (!origin.process || !origin.process->facts.has_code)
		return SYMBOL_ANNOTATE_ERRNO__JIT_CODE_NOT_SAVED;
	if (!origin.code)
		return SYMBOL_ANNOTATE_ERRNO__JIT_CODE_UNSURE;
	return write_code(origin.process->elf, sym, origin.code->bytes, path, size);
}

const char *jit_code__strerror(int errnum)
{
	if (errnum == SYMBOL_ANNOTATE_ERRNO__JIT_CODE_NO_DUMP)
		return "This is JIT code from a jitdump that is gone, or lacks its instructions.\n"
		       "Keep the file, or use 'perf record --jit-code'.";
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
	struct origin origin = origin__find(maps, from);
	const struct dump_function *function = origin.function;
	struct symbol *sym;
	struct dso *dso;

	if (!origin.code && !function)
		return NULL;

	/* Many samples share a listing. Its time is one at which the process had that code. */
	sym = jit_process__find(maps, function ? function->pid : origin.process->facts.pid,
				target->ms.map, target->addr,
				function ? function->time : origin.code->time, &dso).sym;
	dso__put(dso);
	/* As in any perf map, the symbol's range is one of addresses and not of file offsets. */
	target->al_addr = target->addr;
	return sym;
}
