/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_PERF_MAP_COPY_H
#define __PERF_RECORD_WATCH_PERF_MAP_COPY_H

#include <linux/list.h>

#include "jit/saved.h"
#include "perf-map/file.h"
#include "spool.h"
#include "worker.h"

struct machine;
struct perf_map_copy;

/** struct perf_map_look - When a perf map was looked at. perf-map/reader.h has the model. */
struct perf_map_look {
	u64 absent_at, seen_at;
	/** @absent_clock: @absent_at again, by rdclock(). */
	u64 absent_clock;
	/** @is_last: The copy is about to be saved. */
	bool is_last;
};

/** struct perf_map_extra - Code that keeps more of a process along with its map. */
struct perf_map_extra {
	/** @take: The copy has new batches, which were all absent at @absent_clock. */
	void (*take)(struct perf_map_extra *extra, struct perf_map_copy *copy, u64 absent_clock);
	/** @save: The copy, which has all lines up to @clock, was saved. Returns 0 or -errno. */
	int (*save)(struct perf_map_extra *extra, struct perf_map_copy *copy, u64 clock,
		    struct machine *machine);
	void (*free_state)(void *state);
};

/** struct perf_map_store - What the copies of one recording share. */
struct perf_map_store {
	/** @worker: Does all the reading and writing, so that no look waits for it. */
	struct worker worker;
	struct spool spool;
	/** @extra: Optional. */
	struct perf_map_extra *extra;
};

/**
 * struct perf_map_copy - All that a perf map has held, and when it appeared.
 *
 * The text of a rewritten file goes behind the old, as if it were appended.
 */
struct perf_map_copy {
	struct perf_map_store *store;
	/** @changes: Seen but not yet copied. The worker's lock guards it. */
	struct list_head changes;

	/* Only the worker's jobs use the rest. */

	/** @saved: Its pid and its batches, and its map_id while the blob is up to date. */
	struct saved_process saved;
	/** @spool_offsets: Where each batch is in the spool. */
	u64 *spool_offsets;
	size_t spool_offsets_allocated;
	/** @taken: How much of the file is in the copy. @size: Of the copy. */
	u64 taken, size;
	/** @first_batch: Of the text that the file has now. */
	size_t first_batch;
	/** @has_skipped: The file began with another process's lines. */
	bool has_skipped;
	/** @ends_in_line: The copy's last line has no end. */
	bool ends_in_line;
	/** @is_gone: So was the process at the last look. */
	bool is_gone;
	/** @err: Negative errno once the copy has a gap, and is of no use. */
	int err;
	void *extra_state;
};

/* The first @skip bytes of the file are another process's, unless it is rewritten. */
struct perf_map_copy *perf_map_copy__new(struct perf_map_store *store, pid_t pid, u64 skip);
/* It goes when the jobs that were added before are done. */
void perf_map_copy__delete(struct perf_map_copy *copy);

/* Have the worker copy what is new, after perf_map_file__poll() gave @kind. */
void perf_map_copy__note(struct perf_map_copy *copy, const struct perf_map_file *file,
			 enum perf_map_change kind, const struct perf_map_look *look);

u64 perf_map_copy__batch_size(const struct perf_map_copy *copy, size_t batch);
/* For a job: put the copy in the build-id cache, and set saved.map_id. */
int perf_map_copy__save(struct perf_map_copy *copy);

#endif /* __PERF_RECORD_WATCH_PERF_MAP_COPY_H */
