/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_SAVED_H
#define __PERF_JIT_SAVED_H

#include <stdio.h>
#include <sys/types.h>

#include "build-id.h"
#include "perf-map/file.h"
#include "perf-map/reader.h"

struct machine;
struct perf_session;

/* What the index of a recording's perf maps is listed as. There is no such file. */
#define SAVED_MAPS_ORIGIN "/tmp/perf-map-index"

/** struct saved_process - What a recording keeps of one process's perf map. */
struct saved_process {
	pid_t pid;
	/** @since: When it was forked, or 0. @until: When its pid was used again. */
	u64 since, until;
	/** @parent: Whose memory it had inherited before this file began, or 0. */
	pid_t parent;
	/** @info: Only start_time and the uids. All 0 if it was never seen alive. */
	struct proc_info info;
	/** @version: Of the file, if the copy has all that it held. */
	struct perf_map_version version;
	/** @map_id, @code_id: Blobs in the build-id cache, or empty. */
	char map_id[SBUILD_ID_SIZE], code_id[SBUILD_ID_SIZE];
	/** @refusal: Why its file was not copied, or NULL. */
	const char *refusal;
	struct perf_map_batch *batches;
	size_t nr_batches, batches_allocated;

	/** @copy: Reads the saved map. @live: The file as it is now. Either can be NULL. */
	struct perf_map_reader *copy, *live;
	bool has_readers;
};

/** struct saved_maps - The index of a recording's perf maps, in order of pid. */
struct saved_maps {
	struct saved_process *processes;
	size_t nr, allocated;
	/** @is_missing: The recording has an index, but the cache does not. */
	bool is_missing;
	/* The index's text, which refusals point into. */
	char *text;
};

void saved_maps__write_header(FILE *out);
void saved_process__write(const struct saved_process *process, FILE *out);

/* Leaves @maps empty if the recording has no index, or that cannot be used. */
void saved_maps__read(struct saved_maps *maps, struct machine *machine);
void saved_maps__exit(struct saved_maps *maps);

/*
 * The process that had @pid at @time, with its readers. If there is none, @is_others
 * tells whether one had that pid at another time.
 */
const struct saved_process *saved_maps__find(struct saved_maps *maps, pid_t pid, u64 time,
					     bool *is_others);

/*
 * For perf inject. Saved maps fit in no pipe, and give away the addresses that an
 * output @is_disguised to hide. Returns whether the input's build-id table must not be copied.
 */
bool perf_session__leave_out_saved_maps(struct perf_session *session, bool is_pipe,
					bool is_disguised);
/* Is the build-id table there just for saved maps, with the rest in mmap events? */
bool perf_session__build_ids_are_in_events(struct perf_session *session);

#endif /* __PERF_JIT_SAVED_H */
