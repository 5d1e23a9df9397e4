/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_PERF_MAP_FOLLOW_H
#define __PERF_RECORD_WATCH_PERF_MAP_FOLLOW_H

#include <stdbool.h>

struct perf_map_extra;
struct perf_map_follower;
struct perf_session;
struct record_watch;

/* Do the config and the user's choice about the build-id cache allow saving perf maps? */
bool perf_map_follower__is_allowed(bool no_cache);

/*
 * Follow the perf maps of sampled processes. The result belongs to @watch, and may be
 * NULL. It takes over @extra, if there is one, and passes it to free().
 */
struct perf_map_follower *perf_map_follower__new(struct record_watch *watch, bool is_pipe,
						 bool overwrites, struct perf_map_extra *extra);

/*
 * Put the maps of the processes sampled since the last call in the build-id
 * cache, and list them for the session's header. @follower may be NULL.
 */
void perf_map_follower__save(struct perf_map_follower *follower, struct perf_session *session);

#endif /* __PERF_RECORD_WATCH_PERF_MAP_FOLLOW_H */
