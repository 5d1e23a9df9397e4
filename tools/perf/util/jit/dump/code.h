/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_DUMP_CODE_H
#define __PERF_JIT_DUMP_CODE_H

#include "jit/saved.h"

struct dump_function;
struct dump_header;
struct hashmap;
struct symbol;

/* What the ELF header of the dump's writer would begin with. */
void dump_header__elf(const struct dump_header *header, u8 elf[SAVED_ELF_SIZE]);

/* The function whose own symbol is @sym, or NULL. So can @functions be. */
const struct dump_function *dump_functions__owner(struct hashmap *functions,
						  const struct symbol *sym);

/*
 * Set @code, which the caller frees, to the instructions of @function, one of @functions.
 * Returns 0 or a SYMBOL_ANNOTATE_ERRNO.
 */
int dump_function__code(const struct dump_function *function, struct hashmap *functions,
			u8 elf[SAVED_ELF_SIZE], u8 **code);

#endif /* __PERF_JIT_DUMP_CODE_H */
