/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_WORKER_H
#define __PERF_RECORD_WATCH_WORKER_H

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <linux/list.h>

#include "mutex.h"

/** struct worker - Runs jobs one at a time and in order, in a thread that starts with the first. */
struct worker {
	const char *name;
	pthread_t thread;
	bool has_thread, is_stopping;
	/** @wake: Posted for each job, and at the end. */
	sem_t wake;
	/** @running: Held by whoever runs a job. */
	struct mutex running;
	/** @lock: Guards @jobs, and what else the owner shares with its jobs. */
	struct mutex lock;
	struct list_head jobs;
};

void worker__init(struct worker *worker, const char *name);
/* Runs the jobs that are left. */
void worker__exit(struct worker *worker);

/* Only one thread at a time may add jobs. */
void worker__add(struct worker *worker, void (*fn)(void *arg), void *arg);
/* Returns when the jobs that were added before the call are done. */
void worker__flush(struct worker *worker);

#endif /* __PERF_RECORD_WATCH_WORKER_H */
