/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_KEPT_FILES_KEEP_H
#define __PERF_KEPT_FILES_KEEP_H

#include "held.h"

/** struct keep_request - What the recording knows about a file, for one step. */
struct keep_request {
	struct file_access via;
	/** @has_cache: The build-id cache is in use. @is_hit: The file has been sampled. */
	bool has_cache, is_hit;
	/** @is_later: An older file had the same mmap events. */
	bool is_later;
	/** @path_is_shared: The path has led to another file too, so it identifies neither. */
	bool path_is_shared;
	/** @must_make_room: Release the handle and the copy, unless the file is lost. */
	bool must_make_room;
	/** @is_last_chance: The perf.data is ending, and a file still at its path needs no copy. */
	bool is_last_chance;
};

/** struct keep_state - How far a file is on its way into the cache. */
struct keep_state {
	struct held_file file;
	/** @copy: NULL until the file has to be read. */
	struct file_copy *copy;
	/** @has_tried_print: The fingerprint has been taken, if it can be. */
	bool has_tried_print;
	/** @is_copying: The last step stopped in the middle of the file. */
	bool is_copying;
	/** @is_on_fuse: 1 or 0, or -1 if that is not known. */
	int is_on_fuse;
	/** @is_lost: The file was sampled, and a report would not find it by its path. */
	bool is_lost;
	/** @path_has_other: Another file has taken its path. */
	bool path_has_other;
	/** @is_safe: A copy would add nothing, even if the file is lost later. */
	bool is_safe;
	/** @is_finished: No later step could change anything. */
	bool is_finished;
};

bool keep_state__init(struct keep_state *state, const struct perf_record_mmap2 *event, u64 time);
void keep_state__exit(struct keep_state *state);

/* Is the file on FUSE, and not worth the risk of touching it? */
bool keep_state__must_leave_alone(struct keep_state *state, const struct keep_request *request);
/* Do what the file needs now, for a millisecond or so. Returns whether there is more to do. */
bool keep_state__step(struct keep_state *state, const struct keep_request *request);
/*
 * Make the entry for a lost file. @is_ambiguous says that another file has the same events.
 * Returns false if none is needed, as the file is in the cache and its events have its build id.
 */
bool keep_state__get_entry(const struct keep_state *state, bool is_ambiguous,
			   struct kept_file *entry);

#endif /* __PERF_KEPT_FILES_KEEP_H */
