/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_OUTBOX_H
#define __PERF_RECORD_WATCH_OUTBOX_H

#include <stdbool.h>
#include <linux/list.h>
#include <linux/types.h>

#include "moved-text/refusals.h"
#include "mutex.h"

struct perf_event_attr;
struct perf_record_mmap2;

/** struct outbox - Records from any thread, which wait for perf record's main thread. */
struct outbox {
	write_event_fn write;
	void *write_arg;
	/** @wake_fd: An eventfd that ends the main thread's poll, or -1. */
	int wake_fd;
	/** @attr: Gives the layout of a sample id. */
	const struct perf_event_attr *attr;
	/** @flushed_time: A reader of perf.data may have processed all events up to it. */
	u64 flushed_time;
	/** @nr_rounds: How often the main thread has begun to read the rings. */
	u64 nr_rounds;

	/** @lock: Guards the rest. */
	struct mutex lock;
	struct list_head mmaps, names;
	size_t names_size;
	bool has_woken;
};

/* The caller has set the fields up to @attr. */
void outbox__init(struct outbox *outbox);
void outbox__exit(struct outbox *outbox);

/* @record has no sample id yet. */
void outbox__add_mmap(struct outbox *outbox, const struct perf_record_mmap2 *record, u64 time);
void outbox__add_names(struct outbox *outbox, const union perf_event *event);
/* Have the main thread go through a round now. */
void outbox__wake(struct outbox *outbox);

/* For the main thread. Unless it can write @all, it leaves much to the next round. */
int outbox__flush(struct outbox *outbox, bool all);

#endif /* __PERF_RECORD_WATCH_OUTBOX_H */
