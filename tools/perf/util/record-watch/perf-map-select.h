/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_PERF_MAP_SELECT_H
#define __PERF_RECORD_WATCH_PERF_MAP_SELECT_H

#include "code-addresses.h"
#include "names-output.h"
#include "perf-map-index.h"
#include "worker.h"

struct selection;

/** struct u64_array - Starts zeroed. */
struct u64_array {
	u64 *at;
	size_t nr, allocated;
};

/** struct selection_extra - Code that keeps more of a process along with its lines. */
struct selection_extra {
	/** @take: @entry is the latest for a sampled address. It may have been before. */
	void (*take)(struct selection_extra *extra, struct selection *selection, u32 entry);
	/** @settle: The index has all that the file had at the look of @selection->work. */
	void (*settle)(struct selection_extra *extra, struct selection *selection);
	/** @reset: The selection leaves its index or its file. Free its extra_state. */
	void (*reset)(struct selection_extra *extra, struct selection *selection);
	/** @end_file: All selections have been reset. */
	void (*end_file)(struct selection_extra *extra);
};

/** struct selector - What the selections of one recording share. */
struct selector {
	/** @worker: Does all reading, so that no look waits. Its jobs own all but @filter. */
	struct worker worker;
	struct jit_filter filter;
	/** @all: The selections. The worker's lock guards the list. */
	struct list_head all;
	struct list_head indexes;
	struct budget memory;
	struct names_output output;
	u64 nr_made;
	/** @takes_all: Not all addresses are known while recording, so each line is wanted. */
	bool takes_all;
	/** @max_lag: If not 0, a selection that is so many ns behind gives up. */
	u64 max_lag;
	/** @is_closed: The recording has ended, so the work that is left is dropped. */
	bool is_closed;
	/** @extra: Optional. */
	struct selection_extra *extra;
};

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
	/** @since: All of it concerns later samples. @clock: rdclock() when it began to gather. */
	u64 since, clock;
	/** @look_clock: rdclock() before the last look. */
	u64 look_clock;
	/** @is_short: Some was dropped for want of memory. */
	bool is_short;
	bool is_sampled, is_gone, is_last;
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
	/** @wanted: All addresses for this file, in order. @fresh: Those yet to be looked up. */
	struct u64_array wanted, fresh;
	u64 floor, memory_used;
	/** @nr_compared: The entries before this need not be compared with @wanted. */
	u32 nr_compared;
	/** @is_current: The file has had lines of this index for all of @wanted. */
	bool is_current;
	/** @has_been_current: With any index. Until then, its oldest samples wait for names. */
	bool has_been_current;
	/** @is_written: A byte for each entry. */
	u8 *is_written;
	size_t is_written_allocated;
	struct process_facts facts;
	struct process_output output;
	bool is_sampled, has_warned;
	void *extra_state;
};

/* The caller has zeroed it, and set the output's first three fields. */
void selector__init(struct selector *selector);
/* Each selection has been posted with is_last. */
void selector__exit(struct selector *selector);

/* The names of all samples up to @time, and up to the result, are in the outbox. */
u64 selector__done_until(struct selector *selector, u64 time);
/*
 * Write each process's last record, and begin anew for the next file. Those that have not
 * dealt with the news from before rdclock() was @clock give up. The caller holds the worker's
 * running mutex, so that no record for the next file can get into this one.
 */
void selector__end_file(struct selector *selector, u64 clock);

/* These are for the watch's thread. All news is later than the time @since. */

struct selection *selection__new(struct selector *selector, pid_t pid);
void selection__want(struct selection *selection, const u64 *addresses, size_t nr, u64 floor,
		     u64 since);
/* @from is negative if the file has only grown. */
void selection__add_batch(struct selection *selection, const struct perf_map_file *file, s64 from,
			  struct perf_map_batch batch, u64 since);
/* Have the worker deal with it. @state has facts, look_clock and the flags. is_last frees it. */
void selection__post(struct selection *selection, struct perf_map_file *file,
		     const struct selection_news *state, u64 since);

/* For an extra: write the lines that name @addr now. */
void selection__name(struct selection *selection, u64 addr);

#endif /* __PERF_RECORD_WATCH_PERF_MAP_SELECT_H */
