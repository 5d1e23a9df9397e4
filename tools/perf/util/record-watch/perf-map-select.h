/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_PERF_MAP_SELECT_H
#define __PERF_RECORD_WATCH_PERF_MAP_SELECT_H

#include "names-output.h"
#include "perf-map-index.h"
#include "u64-array.h"
#include "worker.h"

struct selector;

#define SELECTION_NO_TIME "perf record had too little time to read the perf map"

/** struct selection_news - What the watch has learned of a process. */
struct selection_news {
	/** @facts: All but those that the selection finds out. */
	struct process_facts facts;
	/** @addresses: Of its samples and its heirs'. Their names matter from the time @floor. */
	struct u64_array addresses;
	u64 floor;
	/** @fd: The file, or -1. @is_new_file: It is not the text that it was; begin at @from. */
	int fd;
	bool is_new_file;
	u64 from;
	struct perf_map_version version;
	struct perf_map_batch *batches;
	size_t nr_batches, batches_allocated;
	/** @text_flags, @shared_at: Of the latest text, as in struct jit_text. */
	u32 text_flags;
	u64 shared_at;
	/** @unread_since: Lines that came after this time were gone before the worker's turn. */
	u64 unread_since;
	/** @since: All of it concerns later samples. @clock: rdclock() when it began to gather. */
	u64 since, clock;
	/** @look_clock: rdclock() before the last look. */
	u64 look_clock;
	/** @is_short: Some was dropped for want of memory. */
	bool is_short;
	/** @has_renewed: The worker has begun the index anew, which it does once at most. */
	bool has_renewed;
	bool is_sampled, is_last;
};

/** struct line_walk - A walk back through the lines that cover an address. Starts zeroed. */
struct line_walk {
	/** @limit: Unless it is 0, the walk has begun, and goes on before this entry. */
	u32 limit;
	u32 latest;
	/** @nr_in_batch: The lines taken from @batch. @nr_old: From before the floor. */
	size_t batch;
	int nr_in_batch, nr_old;
};

/** struct selection - The lines of one process's perf map that its samples need. */
struct selection {
	struct selector *selector;
	struct list_head node;
	struct job job;

	/* The worker's lock guards these, and @work.since and @work.clock. */
	struct selection_news inbox;
	bool is_posted, has_job;

	/* Only jobs use the rest. */

	/** @work: What was in the inbox. Its clock is 0 once it has been dealt with. */
	struct selection_news work;
	struct perf_map_index *index;
	/** @first_order: That of the index's first entry. @joined: When this process got it. */
	u64 first_order;
	struct perf_map_batch joined;
	/** @latest, @version: What the last look to find a change found. */
	struct perf_map_batch latest;
	struct perf_map_version version;
	/** @wanted: All addresses for this file, in order. @fresh: Those yet to be looked up. */
	struct u64_array wanted, fresh;
	u64 floor, memory_used;
	/** @walk: The lookup of the last of @fresh, if a turn ended within it. */
	struct line_walk walk;
	/** @nr_compared: The entries before this need not be compared with @wanted. */
	u32 nr_compared;
	/** @is_current: The recording has had lines of this index for all of @wanted. */
	bool is_current;
	/** @has_been_current: With any index. Until then, its oldest samples wait for names. */
	bool has_been_current;
	/** @is_written: A byte for each entry. */
	u8 *is_written;
	size_t is_written_allocated;
	struct process_facts facts;
	struct jit_text text;
	struct process_output output;
	bool is_sampled, has_warned, has_had_lines;
	void *extra_state;
};

/* All of these are for the worker's jobs. */

void selection__begin_work(struct selection *selection);
/* Returns false if rdclock() reached @turn_end before the work was done. */
bool selection__go_on(struct selection *selection, u64 turn_end);
/* A process is in the file if it was sampled, and has or inherits anything to tell of. */
void selection__write_facts(struct selection *selection, bool is_last);
/* Write no more lines to this file. Samples up to the time @since have theirs. */
void selection__give_up(struct selection *selection, const char *why, u64 since);
void selection__end_file(struct selection *selection);
void selection__leave_index(struct selection *selection);

/* For an extra: write the lines that name @addr now. */
void selection__name(struct selection *selection, u64 addr);

#endif /* __PERF_RECORD_WATCH_PERF_MAP_SELECT_H */
