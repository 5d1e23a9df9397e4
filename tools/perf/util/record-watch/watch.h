/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_WATCH_H
#define __PERF_RECORD_WATCH_WATCH_H

#include <pthread.h>
#include <stdbool.h>

#include "moved-text/refusals.h"

struct evlist;
struct mmap;
struct outbox;
struct process_table;
struct record_watch;
struct ring_peek;

struct record_watch_opts {
	struct evlist *evlist;
	/** @rings, @overwrite_rings: Each has @nr_rings, or is NULL. */
	struct mmap *rings, *overwrite_rings;
	int nr_rings;
	/** @write, @write_arg, @wake_fd: As in struct outbox. */
	write_event_fn write;
	void *write_arg;
	int wake_fd;
};

/* Is the boolean config key @name true, as it is by default? */
bool record_watch__config(const char *name);

/* NULL if record.watch is false. All functions that perf record calls accept that. */
struct record_watch *record_watch__new(const struct record_watch_opts *opts);
void record_watch__delete(struct record_watch *watch);

/*
 * The thread takes the caller's priority. Call once that is final: a realtime
 * caller would otherwise wait for a lock that an ordinary thread holds.
 */
void record_watch__start(struct record_watch *watch);
/* Bring the table up to date for the last time, while the rings are mapped. */
void record_watch__stop(struct record_watch *watch);

void record_watch__synthesized(struct record_watch *watch, const union perf_event *event);
/* Call before the kernel is given back any of the ring's space. */
void record_watch__scan(struct record_watch *watch, struct mmap *ring);
/* Write the records that the table has emitted. Call before each round of reading the rings. */
int record_watch__flush(struct record_watch *watch);
/* The same, with those for the latest events too. */
int record_watch__sync(struct record_watch *watch);

/* The rest is for clients. They add themselves to the table before record_watch__start(). */

struct process_table *record_watch__table(struct record_watch *watch);
struct ring_peek *record_watch__rings(struct record_watch *watch);
struct outbox *record_watch__outbox(struct record_watch *watch);

/* Bring the table up to date, and keep it still until record_watch__resume(). */
void record_watch__pause(struct record_watch *watch);
void record_watch__resume(struct record_watch *watch);

/*
 * Where samples have no times, as with --per-thread, the number of the round in which they
 * are read stands in. A client that needs times calls this in each tick that has samples.
 */
bool record_watch__has_times(struct record_watch *watch);
void record_watch__advance_clock(struct record_watch *watch);
/* No sample that has been taken so far is later than this. A tick's time can be earlier. */
u64 record_watch__latest_time(struct record_watch *watch);

/* Start a thread that gets no signals, and keeps no other out of a mount namespace. */
bool background_thread__start(pthread_t *thread, const char *name, void (*fn)(void *), void *arg);

#endif /* __PERF_RECORD_WATCH_WATCH_H */
