/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_WORKER_H
#define __PERF_RECORD_WATCH_WORKER_H

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <linux/list.h>

#include "mutex.h"

/** struct job - Part of a struct of the caller's. */
struct job {
	struct list_head node;
	/** @run: Returns true to get another turn, once other jobs have had theirs. */
	bool (*run)(struct job *job);
};

/** struct worker - Runs jobs one at a time, in a thread that starts with the first. */
struct worker {
	const char *name;
	pthread_t thread;
	bool has_thread, is_stopping;
	/** @wake: Posted for each job, and at the end. */
	sem_t wake;
	/** @running: Held by whoever runs a job. It guards @unfinished. */
	struct mutex running;
	/** @lock: Guards @jobs, and what else the owner shares with its jobs. */
	struct mutex lock;
	/** @jobs: Those that have not had a turn yet. They go before the @unfinished. */
	struct list_head jobs, unfinished;
};

void worker__init(struct worker *worker, const char *name);
/* Finishes the jobs that are left. */
void worker__exit(struct worker *worker);

/* Only one thread at a time may add jobs. */
void worker__add(struct worker *worker, struct job *job);

/* These run the jobs themselves, so that a realtime caller does not wait for the thread. */

/* Returns when each job that was added before the call has had a turn. */
void worker__flush(struct worker *worker);
/* The same, and one more turn for an unfinished job. Returns whether any are left. */
bool worker__step(struct worker *worker);

#endif /* __PERF_RECORD_WATCH_WORKER_H */
