/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_DUMP_CFI_H
#define __PERF_JIT_DUMP_CFI_H

#include <stdbool.h>
#include <linux/types.h>

struct dump_function;

/** struct cfi_rule - Where the caller of some code has left what it needs to go on. */
struct cfi_rule {
	/** @base, @offset: Its stack pointer is this register plus so much. */
	int base;
	s64 offset;
	/** @return_address, @fp: How far from there they are. 0: still in its register. */
	s64 return_address, fp;
};

/* For a 64-bit, little-endian ELF @machine, whose frame pointer has the DWARF number @fp. */
bool dump_function__cfi(const struct dump_function *function, u64 addr, int machine, int fp,
			struct cfi_rule *rule);

#endif /* __PERF_JIT_DUMP_CFI_H */
