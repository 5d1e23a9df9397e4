/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_PERF_MAP_COPY_H
#define __PERF_PERF_MAP_COPY_H

#include "perf-map-file.h"
#include "perf-map-saved.h"

struct spool;

/**
 * struct perf_map_copy - All that a perf map has held, and when it appeared.
 *
 * The text of a rewritten file goes behind the old, as if it were appended.
 */
struct perf_map_copy {
	struct perf_map_file file;
	/** @saved: Its batches, and its map_id while the blob is up to date. */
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
	/** @looked_at: The time of the last look. @unchanged_at: Of that before the last change. */
	u64 looked_at, unchanged_at;
	/** @err: Negative errno once the copy has a gap, and is of no use. */
	int err;
};

void perf_map_copy__init(struct perf_map_copy *copy, pid_t pid);
void perf_map_copy__exit(struct perf_map_copy *copy);

/*
 * Take what is new since the last call, after perf_map_file__poll() gave @change.
 * @is_last says that the copy is about to be saved.
 */
void perf_map_copy__take(struct perf_map_copy *copy, enum perf_map_change change,
			 struct spool *spool, u64 now, bool is_last);

/* Put the copy in the build-id cache, and set saved.map_id. */
int perf_map_copy__save(struct perf_map_copy *copy, const struct spool *spool);

#endif /* __PERF_PERF_MAP_COPY_H */
