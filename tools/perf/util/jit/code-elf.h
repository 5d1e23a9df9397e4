/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_CODE_ELF_H
#define __PERF_JIT_CODE_ELF_H

#include <stddef.h>
#include <linux/types.h>

struct symbol;

/*
 * Write a temporary ELF file that has @code at @sym's address, for the machine of
 * the ELF header @like, and put its name in @path. Returns 0 or -errno.
 */
int code_elf__write_temp(const u8 *like, const struct symbol *sym, void *code,
			 char *path, size_t size);

#endif /* __PERF_JIT_CODE_ELF_H */
