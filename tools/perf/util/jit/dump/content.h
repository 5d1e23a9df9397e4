/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_DUMP_CONTENT_H
#define __PERF_JIT_DUMP_CONTENT_H

#include "parse.h"

struct intlist;
struct strbuf;

/* Of a function's source lines and unwind table together. */
#define DUMP_MAX_DETAILS (4 << 20)

/** struct dump_entry - A function at an address, from a load record or a move. */
struct dump_entry {
	u64 start, stamp, code_index;
	u32 size;
	/** @load, @source, @unwind: Where its records are. The last two can be 0. */
	u32 load, source, unwind;
};

/** struct dump_content - The functions in a jitdump, as far as it is parsed. Starts zeroed. */
struct dump_content {
	struct dump_header header;
	struct dump_entry *entries;
	size_t nr, allocated;
	u64 parsed;

	/** @problem: What is wrong with the first bad record, at @problem_offset, or NULL. */
	const char *problem;
	u64 problem_offset;
	/** @is_broken: Nothing more can be read. @is_cut: The last call met half a record. */
	bool is_broken, is_cut;
	/** @nr_before_gap: If not 0, code may have come unlisted after so many entries. */
	size_t nr_before_gap;
	/** @closed_stamp: The writer stopped then, and has added nothing since. Or 0. */
	u64 closed_stamp;
	/** @is_shared: It has records from several processes. */
	bool is_shared;
	/** @has_plain_rows: One is too near its function's start to have had a bias added. */
	bool has_plain_rows;

	/* The records that wait for their load record. */
	u32 source, unwind;
	u64 source_start;
	/* From a code_index to its entry's place plus 1. Only the first move makes it. */
	struct intlist *by_index;
	size_t nr_indexed;
};

void dump_content__exit(struct dump_content *content);

/*
 * Parse about @slice more bytes of the first @end. Returns 1 if there is more, 0 if there
 * is not, or -ENOMEM.
 */
int dump_content__parse(struct dump_content *content, int fd, u64 end, u64 slice);
/* An empty text if there is no problem. */
void dump_content__describe(const struct dump_content *content, char *buf, size_t size);

/* These read from @fd, and give nothing if it no longer has the entry. */

/* The caller frees the result of these two. */
char *dump_content__name(const struct dump_content *content, int fd, size_t entry);
u8 *dump_content__code(const struct dump_content *content, int fd, size_t entry);
/* Add its unwind table and source lines to @out, in the form that source-table.h reads. */
void dump_content__details(const struct dump_content *content, int fd, size_t entry,
			   struct strbuf *out);

#endif /* __PERF_JIT_DUMP_CONTENT_H */
