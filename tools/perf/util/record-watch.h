/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_H
#define __PERF_RECORD_WATCH_H

#include <stdbool.h>
#include <sys/types.h>
#include <linux/list.h>
#include <linux/types.h>

struct evlist;
struct mmap;
struct record_watch;
union perf_event;

/**
 * struct record_watch_client - Code that needs to see processes while they live.
 *
 * The callbacks are optional. They run one at a time, beside perf record's own
 * threads, so they must leave the session, its machines and its dsos alone.
 * Times are those of the recording's clock, and 0 where it has none.
 */
struct record_watch_client {
	struct list_head node;
	/**
	 * @event: An MMAP2 of user space code, a COMM, a FORK or an EXIT, in
	 * order of time. Synthesized events have time 0, and their MMAP2s are
	 * only those of files.
	 */
	void (*event)(struct record_watch_client *client, const union perf_event *event, u64 time);
	/** @sampled: The process has new samples. Called in order with @event. */
	void (*sampled)(struct record_watch_client *client, pid_t pid);
	/**
	 * @tick: Called after each batch, about every 10 ms. Every sample that
	 * is taken after the call begins has a time later than @now.
	 */
	void (*tick)(struct record_watch_client *client, u64 now);
	/** @is_hurried: While the client keeps this set, @tick comes every 2 ms. */
	bool is_hurried;
	/** @delete: Free the client. */
	void (*delete)(struct record_watch_client *client);
};

/* For clients: add a record to perf.data. The sample id is appended to @event. */
void record_watch__emit(struct record_watch *watch, const union perf_event *event,
			pid_t pid, pid_t tid, u64 time);

/* For perf record. All of these accept a NULL watch. */
struct record_watch *record_watch__new(struct evlist *evlist, struct mmap *rings, int nr_rings);
void record_watch__delete(struct record_watch *watch);
/* Takes over @client, which may be NULL. Call before record_watch__start(). */
void record_watch__add(struct record_watch *watch, struct record_watch_client *client);
void record_watch__start(struct record_watch *watch);
/* Bring the clients up to date for the last time, while the rings are mapped. */
void record_watch__stop(struct record_watch *watch);
/* Bring the clients up to date, and keep them still until record_watch__resume(). */
void record_watch__pause(struct record_watch *watch);
void record_watch__resume(struct record_watch *watch);

void record_watch__synthesized(struct record_watch *watch, const union perf_event *event);
/* Call before the kernel is given back any of the ring's space. */
void record_watch__scan(struct record_watch *watch, struct mmap *ring);
/* Write what the clients emitted. Call before each round of reading the rings. */
int record_watch__flush(struct record_watch *watch,
			int (*write)(void *arg, union perf_event *event), void *arg);

#endif /* __PERF_RECORD_WATCH_H */
