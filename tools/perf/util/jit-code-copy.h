/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_CODE_COPY_H
#define __PERF_JIT_CODE_COPY_H

#include <linux/types.h>

struct perf_map_extra;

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

/* Has a follower of perf maps save up to @limit bytes of code with them. NULL for a limit of 0. */
struct perf_map_extra *jit_code_copier__new(u64 limit);

#endif /* __PERF_JIT_CODE_COPY_H */
