/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_WATCH_WORKER_H
#define __PERF_WATCH_WORKER_H

#include <pthread.h>
#include <stdbool.h>
#include <linux/list.h>
#include <linux/time64.h>
#include <linux/types.h>

#include "mutex.h"

/* A turn takes about a millisecond. One that has taken this long counts as stalled. */
#define STALL_NS (20 * NSEC_PER_MSEC)

/** struct job - Work that may block. The caller embeds it in a struct of its own. */
struct job {
	struct list_head node;
	/** @run: One turn. Returns true to get another, once other jobs have had theirs. */
	bool (*run)(struct job *job);
	/** @key: Jobs with the same key, other than 0, never run at the same time. */
	u64 key;
};

/** struct worker - A queue of jobs, and the threads that run them. */
struct worker {
	/** @next: For the owner's list of workers. */
	struct worker *next;
	/** @name: Of its threads. With NULL there are none, and worker__flush() runs jobs. */
	const char *name;

	/** @lock: Guards the rest. It is not held during a turn. */
	struct mutex lock;
	struct cond wake;
	/** @jobs: The jobs that have had no turn yet. They go before the @unfinished. */
	struct list_head jobs, unfinished;
	/** @turns: One for each job that is running now. */
	struct list_head turns;
	int nr_threads, nr_idle;
	bool is_stopping;
};

void worker__init(struct worker *worker, const char *name);
/* The worker must have no threads and no jobs left. */
void worker__exit(struct worker *worker);

void worker__add(struct worker *worker, struct job *job);
/* Call this regularly, so that no job waits behind a stalled one. Returns whether any waits. */
bool worker__tend(struct worker *worker);
/* Have each thread end after its turn. Returns whether all have ended. Jobs stay queued. */
bool worker__stop(struct worker *worker);
/* Run the queued jobs to their end in the calling thread. The worker must have no threads. */
void worker__flush(struct worker *worker);

/* Beyond a first thread each, all workers together may start @nr for stalls. */
void workers__set_spare_threads(int nr);

/* Start a thread that gets no signals, and does not keep perf's others from calling setns(). */
bool background_thread__start(pthread_t *thread, const char *name, void (*fn)(void *), void *arg);
/* Whether the caller is such a thread. perf does not always wait for those before it exits. */
bool in_background_thread(void);

/*
 * Keep this thread from being preempted, if perf may use realtime priority. That is for the
 * microseconds in which it has a process's file open: the process could exit meanwhile, and
 * its parent's umount would fail.
 */
void thread__begin_urgent(void);
void thread__end_urgent(void);

#endif /* __PERF_WATCH_WORKER_H */
