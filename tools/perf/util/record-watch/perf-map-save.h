/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_PERF_MAP_SAVE_H
#define __PERF_RECORD_WATCH_PERF_MAP_SAVE_H

#include <stdbool.h>
#include <stddef.h>

#include "jit/saved.h"

struct perf_map_copy;
struct perf_session;

/** struct perf_map_save - The perf maps that go with one perf.data. Starts zeroed. */
struct perf_map_save {
	struct perf_session *session;
	/** @has_times: If not, the order of the lines is all that a reader has to go by. */
	bool has_times;
	struct process_to_save {
		/** @who: All but what the copy knows. */
		struct saved_process who;
		/** @copy: NULL if it was refused, or only leads to an ancestor's. */
		struct perf_map_copy *copy;
		/** @clock: By rdclock(), until when the copy has all lines. */
		u64 clock;
	} *processes;
	size_t nr, allocated;
	/** @added_table: The header has a build-id table only for the maps. */
	bool added_table;
};

/* A job for the copies' worker: save and list the processes, and forget them. */
void perf_map_save__run(void *save);

#endif /* __PERF_RECORD_WATCH_PERF_MAP_SAVE_H */
