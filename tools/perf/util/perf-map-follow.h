/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_PERF_MAP_FOLLOW_H
#define __PERF_PERF_MAP_FOLLOW_H

#include <stdbool.h>
#include <linux/types.h>

struct machine;
struct perf_map_copy;
struct perf_map_follower;
struct perf_session;
struct record_watch;
struct spool;

/**
 * struct perf_map_extra - Code that keeps more of a process along with its map.
 *
 * Each process has a @state for it, which is NULL at first.
 */
struct perf_map_extra {
	/** @take: Called after each look at the map. */
	void (*take)(struct perf_map_extra *extra, void **state, const struct perf_map_copy *map,
		     struct spool *spool);
	/** @save: Called after the map was saved. Returns 0 or a negative errno. */
	int (*save)(struct perf_map_extra *extra, void *state, struct perf_map_copy *map,
		    const struct spool *spool, struct machine *machine);
	void (*free_state)(void *state);
};

struct perf_map_follow_opts {
	/** @samples_unseen: The watch sees no samples, so follow every process that it hears of. */
	bool samples_unseen;
	/** @extra: Optional. The follower takes it over, and passes it to free(). */
	struct perf_map_extra *extra;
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
