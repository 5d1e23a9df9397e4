/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_DUMP_DEBUG_INFO_H
#define __PERF_JIT_DUMP_DEBUG_INFO_H

#include <stdbool.h>
#include <linux/types.h>

struct dump_record;
struct strbuf;

/* V8, LLVM and others add the size of an ELF header, to make up for a fault of perf inject. */
#define DUMP_ROW_BIAS 64

/*
 * Add the rows of a JIT_CODE_DEBUG_INFO to @out, as the items of a source table. @data is that
 * of @record, with a NUL behind it. @name is that of its function. @is_plain says that
 * the writer is known to add no bias. Returns 0 or an error.
 */
int debug_info__convert(struct strbuf *out, const struct dump_record *record, const u8 *data,
			bool swaps, bool is_plain, const char *name);

/* Is it spelled as perf's JVMTI agent does, as in "Ljava/lang/String;length()I"? */
bool jit_name__is_java(const char *name);

#endif /* __PERF_JIT_DUMP_DEBUG_INFO_H */
