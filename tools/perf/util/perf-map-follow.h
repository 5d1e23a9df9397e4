/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_PERF_MAP_FOLLOW_H
#define __PERF_PERF_MAP_FOLLOW_H

#include <stdbool.h>
#include <linux/types.h>

struct perf_map_follower;
struct perf_session;
struct record_watch;

struct perf_map_follow_opts {
	/** @samples_unseen: The watch sees no samples, so follow every process that it hears of. */
	bool samples_unseen;
	/** @max_code: How much machine code to copy, in bytes. */
	u64 max_code;
};

/* Follow the perf maps of sampled processes. The follower belongs to @watch. */
struct perf_map_follower *perf_map_follower__new(struct record_watch *watch,
						 const struct perf_map_follow_opts *opts);

/*
 * Put the maps of the processes sampled since the last call in the build-id
 * cache, and list them for the session's header. @follower may be NULL.
 */
void perf_map_follower__save(struct perf_map_follower *follower, struct perf_session *session);

#endif /* __PERF_PERF_MAP_FOLLOW_H */
