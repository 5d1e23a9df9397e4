/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_DUMP_INDEX_H
#define __PERF_RECORD_WATCH_DUMP_INDEX_H

#include "jit/dump/content.h"
#include "jit/saved.h"

struct perf_map_batch;

/** struct dump_index - What a struct perf_map_index has more if its file is a jitdump. */
struct dump_index {
	struct dump_content content;
	/** @facts: The latest. Their clock dates the entries that are parsed next. */
	struct dump_facts facts;
	/** @times: For each entry. */
	struct dump_times {
		u64 absent_at, seen_at;
	} *times;
	size_t nr_dated, times_allocated;
	/** @has_other_clock: It has stamps that cannot be of the clock that it claims. */
	bool has_other_clock;
	/** @name: The last that was read. */
	char *name;
};

#define DUMP_ENTRY_MEMORY (sizeof(struct dump_entry) + sizeof(struct dump_times))

void dump_index__delete(struct dump_index *index);

/* Parse and date a part of @batch. Returns what dump_content__parse() does. */
int dump_index__parse(struct dump_index *index, int fd, const struct perf_map_batch *batch);
/* The number of entries that were there before @time. */
u32 dump_index__nr_before(const struct dump_index *index, u64 time);
/* Set those of @facts that take the records to find out. */
void dump_index__tell(const struct dump_index *index, struct process_facts *facts);

#endif /* __PERF_RECORD_WATCH_DUMP_INDEX_H */
