/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_WATCH_H
#define __PERF_RECORD_WATCH_WATCH_H

#include <pthread.h>
#include <stdbool.h>

struct evlist;
struct mmap;
struct process_table;
struct record_watch;
union perf_event;

typedef int (*record_watch__write_fn)(void *arg, union perf_event *event);

/* Is the boolean config key @name true, as it is by default? */
bool record_watch__config(const char *name);

/* NULL if record.watch is false. All functions that take a watch accept that. */
struct record_watch *record_watch__new(struct evlist *evlist, struct mmap *rings, int nr_rings,
				       record_watch__write_fn write_fn, void *write_arg);
void record_watch__delete(struct record_watch *watch);

/* For clients to add themselves to, before record_watch__start(). */
struct process_table *record_watch__table(struct record_watch *watch);

/*
 * The thread takes the caller's priority. Call once that is final: a realtime
 * caller would otherwise wait for a lock that an ordinary thread holds.
 */
void record_watch__start(struct record_watch *watch);
/* Bring the table up to date for the last time, while the rings are mapped. */
void record_watch__stop(struct record_watch *watch);
/* Bring the table up to date, and keep it still until record_watch__resume(). */
void record_watch__pause(struct record_watch *watch);
void record_watch__resume(struct record_watch *watch);

void record_watch__synthesized(struct record_watch *watch, const union perf_event *event);
/* Call before the kernel is given back any of the ring's space. */
void record_watch__scan(struct record_watch *watch, struct mmap *ring);
/* Write the records that the table has emitted. Call before each round of reading the rings. */
int record_watch__flush(struct record_watch *watch);
/* The same, with those for the latest events too. */
int record_watch__sync(struct record_watch *watch);

/* Start a thread that gets no signals, and keeps no other out of a mount namespace. */
bool background_thread__start(pthread_t *thread, const char *name, void (*fn)(void *), void *arg);

#endif /* __PERF_RECORD_WATCH_WATCH_H */
