/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_VERDICT_H
#define __PERF_RECORD_WATCH_VERDICT_H

#include <stdbool.h>
#include <linux/list.h>
#include <linux/types.h>

#include "address-ranges.h"
#include "moved-text/scan.h"

struct perf_record_mmap2;
struct process_table;
struct suspect;
struct watched_process;

/** enum verdict - What a live process's mapping of code is. All clients go by it. */
enum verdict {
	/** @VERDICT__FILE: A file, as a loader maps it. */
	VERDICT__FILE,
	/** @VERDICT__FILE_OR_JIT: A file that is either: it takes its content to tell. */
	VERDICT__FILE_OR_JIT,
	VERDICT__JIT,
	/** @VERDICT__MOVED_TEXT: A copy of the file that was there, perhaps with its build id. */
	VERDICT__MOVED_TEXT,
};

/** struct watched_text - What it takes to notice that a process moves its text. */
struct watched_text {
	/** @ranges: Where files have had code since the last exec. */
	struct address_ranges ranges;
	/** @suspects: Overlays on those ranges. If there are any, the table lists @node. */
	struct suspect *suspects;
	size_t nr_suspects, suspects_allocated;
	struct list_head node;
	/** @scan: If @is_scanned, it was made after all events of the current batch. */
	struct moved_text_scan scan;
	bool is_scanned;
	u64 next_scan;
	int scans_in_vain;
};

void watched_text__clear(struct watched_text *text);

enum verdict watched_process__judge(struct watched_process *process, struct process_table *table,
				    const struct perf_record_mmap2 *event, u64 time);
void watched_process__inherit_text(struct watched_process *child,
				   const struct watched_process *parent,
				   struct process_table *table);

/* At the end of a batch, emit a correction or a refusal for each suspect that is due. */
void process_table__settle_suspects(struct process_table *table);

#endif /* __PERF_RECORD_WATCH_VERDICT_H */
