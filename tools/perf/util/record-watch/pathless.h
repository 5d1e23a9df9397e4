/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_PATHLESS_H
#define __PERF_RECORD_WATCH_PATHLESS_H

#include <stdbool.h>

struct machine;
struct record_pathless;
struct record_watch;

/** struct pathless_opts - How perf record was asked to record. */
struct pathless_opts {
	bool has_build_ids, caches_build_ids, all_build_ids;
	bool is_pipe, switches_output, synthesizes_at_end;
};

/* The result belongs to @watch. It may be NULL. */
struct record_pathless *record_pathless__new(struct record_watch *watch,
					     const struct pathless_opts *opts);

/*
 * Give their build ids to the dsos whose files were deleted or replaced after
 * they had been mapped. Call before the build-id table is written.
 */
void record_pathless__set_build_ids(struct record_pathless *pathless, struct machine *machine);

#endif /* __PERF_RECORD_WATCH_PATHLESS_H */
