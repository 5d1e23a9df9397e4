/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_CODE_ELF_H
#define __PERF_JIT_CODE_ELF_H

#include <stdbool.h>
#include <linux/types.h>

struct symbol;

/* Write an ELF file that has @code at @sym's address, for the machine of the ELF header @like. */
bool code_elf__write(int fd, const u8 *like, const struct symbol *sym, void *code);

#endif /* __PERF_JIT_CODE_ELF_H */
