/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_CODE_ELF_H
#define __PERF_JIT_CODE_ELF_H

#include <stddef.h>

struct machine;
struct symbol;

/*
 * Write the saved code of a symbol from a perf map to a temporary ELF file, for
 * a disassembler. Returns 0, an errno or a SYMBOL_ANNOTATE_ERRNO.
 */
int jit_code__extract(struct machine *machine, const struct symbol *sym, char *path, size_t size);

#endif /* __PERF_JIT_CODE_ELF_H */
