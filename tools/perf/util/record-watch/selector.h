/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_SELECTOR_H
#define __PERF_RECORD_WATCH_SELECTOR_H

#include "code-addresses.h"
#include "perf-map-select.h"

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

#endif /* __PERF_RECORD_WATCH_SELECTOR_H */
