/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_SAVED_CODE_H
#define __PERF_JIT_SAVED_CODE_H

#include <stddef.h>
#include <linux/types.h>

struct addr_map_symbol;
struct machine;
struct maps;
struct symbol;

/* The saved form: a header, then records, each followed by its code. Little endian. */
#define JIT_CODE_MAGIC		"perf-jit-code 1\n"
#define JIT_CODE_MAX_FUNCTION	(16 << 20)

struct jit_code_header {
	char magic[sizeof(JIT_CODE_MAGIC) - 1];
	/* The beginning of the program's ELF header, up to e_machine. */
	u8 elf[20];
};

struct jit_code_record {
	/* Of the function's line in the saved perf map. */
	__le64 line_offset;
	__le64 size;
};

/*
 * Write the saved code of a symbol from a perf map to a temporary ELF file, for
 * a disassembler. Returns 0, an errno or a SYMBOL_ANNOTATE_ERRNO.
 */
int jit_code__extract(struct machine *machine, const struct symbol *sym, char *path, size_t size);
/* For the two SYMBOL_ANNOTATE_ERRNO__JIT_CODE values. */
const char *jit_code__strerror(int errnum);

/* Name @target, an address in JIT code that the code of @from refers to. */
struct symbol *jit_code__find_target(struct maps *maps, const struct symbol *from,
				     struct addr_map_symbol *target);

#endif /* __PERF_JIT_SAVED_CODE_H */
