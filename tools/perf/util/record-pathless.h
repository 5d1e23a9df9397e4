/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_PATHLESS_H
#define __PERF_RECORD_PATHLESS_H

struct machine;
struct record_pathless;
struct record_watch;

/** enum pathless_save - Which files go into the build-id cache, and when. */
enum pathless_save {
	/** @PATHLESS_SAVE__NONE: Their build ids still go into the recording. */
	PATHLESS_SAVE__NONE,
	/** @PATHLESS_SAVE__SAMPLED: Those of sampled processes, once they are done with. */
	PATHLESS_SAVE__SAMPLED,
	/** @PATHLESS_SAVE__ALL: All, as they are found. */
	PATHLESS_SAVE__ALL,
};

/* The result belongs to @watch. It may be NULL. */
struct record_pathless *record_pathless__new(struct record_watch *watch, enum pathless_save save);

/*
 * Give their build ids to the dsos whose files were deleted or replaced after
 * they had been mapped. Call before the build-id table is written.
 */
void record_pathless__set_build_ids(struct record_pathless *pathless, struct machine *machine);

#endif /* __PERF_RECORD_PATHLESS_H */
