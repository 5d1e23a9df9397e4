/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_CODE_COPY_H
#define __PERF_JIT_CODE_COPY_H

#include <stdbool.h>
#include <stddef.h>
#include <linux/types.h>

struct perf_map_copy;
struct spool;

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

struct jit_function;

/** struct jit_code_copy - The machine code of the functions in one perf map. */
struct jit_code_copy {
	struct jit_code_header header;
	struct jit_function *functions;
	size_t nr, allocated;
	/** @nr_settled: The functions before this one are known to be right or wrong. */
	size_t nr_settled;
	size_t nr_batches_read;
};

/* Call after each look at the map. Takes what it copies from @budget. */
void jit_code_copy__take(struct jit_code_copy *code, const struct perf_map_copy *map,
			 struct spool *spool, u64 *budget);
/* Put the code in the build-id cache, and set map->saved.code_id. */
int jit_code_copy__save(const struct jit_code_copy *code, struct perf_map_copy *map,
			const struct spool *spool);
void jit_code_copy__exit(struct jit_code_copy *code);

#endif /* __PERF_JIT_CODE_COPY_H */
