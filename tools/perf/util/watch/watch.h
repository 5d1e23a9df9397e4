/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_WATCH_WATCH_H
#define __PERF_WATCH_WATCH_H

#include <stdbool.h>
#include <linux/types.h>

#include "outbox.h"

struct evlist;
struct mmap;
struct process_table;
struct record_watch;
struct ring_peek;

/* perf-watch, and a first thread for each worker. */
#define WATCH_MIN_THREADS	4

struct record_watch_opts {
	struct evlist *evlist;
	/** @rings, @overwrite_rings: Each has @nr_rings, or is NULL. */
	struct mmap *rings, *overwrite_rings;
	int nr_rings;
	struct record_output output;
	/** @is_terminated: Has perf got SIGTERM? Called from any thread. */
	bool (*is_terminated)(void);
	/** @got_sigint: Set by the handler of SIGINT. The watch may clear it. */
	bool *got_sigint;
};

/*
 * Returns NULL if record.watch is false, or the limit on tasks leaves no room for threads.
 * All functions that perf record calls accept a NULL @watch.
 */
struct record_watch *record_watch__new(const struct record_watch_opts *opts);
void record_watch__start(struct record_watch *watch);
/* Call while the rings are mapped. Returns -1 if a record from the outbox was not written. */
int record_watch__delete(struct record_watch *watch);

void record_watch__synthesized(struct record_watch *watch, const union perf_event *event);
/* Call before the kernel is given back any of the ring's space. */
void record_watch__spill(struct record_watch *watch, struct mmap *ring);
/* Write the records that are waiting. Call before each round of reading the rings. */
int record_watch__flush(struct record_watch *watch, bool is_done);
/*
 * Call after each pass over the rings. False while a client holds the round, and once the last
 * flush has begun. A record about past events may still come then, and a reader can use it only
 * within an open round. A round that had to wait is finished later, even with no new events.
 */
bool record_watch__may_finish_round(struct record_watch *watch, bool has_events);

/* For --switch-output: the events that are still in the rings belong to the next file. */
void record_watch__begin_switch(struct record_watch *watch);
/* Write this file's last records. This waits for the clients: see record_watch__deadline(). */
void record_watch__end_file(struct record_watch *watch);

/* The rest is for clients. They add themselves to the table before record_watch__start(). */

struct process_table *record_watch__table(struct record_watch *watch);
struct ring_peek *record_watch__rings(struct record_watch *watch);
struct outbox *record_watch__outbox(struct record_watch *watch);

/*
 * Where samples have no times, as with --per-thread, the number of the round in which they
 * are read stands in. A client that needs times calls this in each tick that has samples.
 */
bool record_watch__has_times(struct record_watch *watch);
void record_watch__advance_clock(struct record_watch *watch);
/* No sample taken so far is later than this time. The @now of a tick can be earlier. */
u64 record_watch__latest_time(struct record_watch *watch);

#endif /* __PERF_WATCH_WATCH_H */
