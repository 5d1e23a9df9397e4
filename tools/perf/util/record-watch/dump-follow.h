/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_DUMP_FOLLOW_H
#define __PERF_RECORD_WATCH_DUMP_FOLLOW_H

#include <linux/list.h>

#include "clock-pairs.h"

struct dump_marker;
struct process_facts;
struct record_watch;
struct selector;

/** struct dump_follower - What all followed jitdumps share. */
struct dump_follower {
	struct record_watch *watch;
	struct selector *selector;
	struct clock_pairs pairs;
	/** @now: As in struct perf_map_follower. */
	const u64 *now;
};

/** struct followed_dumps - The jitdumps of one process, the latest first. */
struct followed_dumps {
	struct dump_follower *follower;
	struct list_head all;
};

/* Takes over @marker. The process has had its address space @since that time. */
void followed_dumps__add(struct followed_dumps *dumps, struct dump_marker *marker, u64 since);
/* As selection__want(). */
void followed_dumps__want(struct followed_dumps *dumps, const u64 *addresses, size_t nr, u64 floor);
/* @nspid is what the process calls itself, or 0. */
void followed_dumps__look(struct followed_dumps *dumps, pid_t nspid, u64 now);
/* @facts are those of the process's perf map. */
void followed_dumps__post(struct followed_dumps *dumps, const struct process_facts *facts,
			  bool is_sampled, bool is_last);
/* They name no code after an exec at @time. */
void followed_dumps__end(struct followed_dumps *dumps, u64 time);

#endif /* __PERF_RECORD_WATCH_DUMP_FOLLOW_H */
