/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_RING_WALK_H
#define __PERF_RECORD_WATCH_RING_WALK_H

#include <stdbool.h>
#include <linux/types.h>

struct perf_mmap;
union perf_event;

/** struct ring_walk - A pass over the events of a ring that consumes nothing. */
struct ring_walk {
	struct perf_mmap *ring;
	u64 pos, end;
	/** @reach: In a ring that is overwritten, how far from its head events are safe. */
	u64 reach;
	/** @copy: Room for any event. */
	void *copy;
};

/*
 * Over the events that came between the heads @old and @new. In a ring that is overwritten
 * the newest is first, and unless that @is_paused the walk takes in only the newer half.
 */
struct ring_walk ring_walk__new(struct perf_mmap *ring, u64 old, u64 new, bool is_paused,
				void *copy);
union perf_event *ring_walk__next(struct ring_walk *walk);

#endif /* __PERF_RECORD_WATCH_RING_WALK_H */
