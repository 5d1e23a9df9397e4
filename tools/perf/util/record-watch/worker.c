// SPDX-License-Identifier: GPL-2.0
/*
 * Do slow work, such as copying files, beside the watch.
 *
 * What the watch learns is only as exact as its looks are frequent, so its own
 * thread must never be busy for long.
 */
#include "worker.h"

#include <sched.h>
#include <stdlib.h>

#include "watch.h"

struct job {
	struct list_head node;
	void (*fn)(void *arg);
	void *arg;
};

/* It runs them itself, so that a realtime caller does not wait for the thread's turn. */
void worker__flush(struct worker *worker)
{
	struct job *job, *next;
	LIST_HEAD(jobs);

	mutex_lock(&worker->running);
	mutex_lock(&worker->lock);
	list_splice_init(&worker->jobs, &jobs);
	mutex_unlock(&worker->lock);

	list_for_each_entry_safe(job, next, &jobs, node) {
		job->fn(job->arg);
		free(job);
	}
	mutex_unlock(&worker->running);
}

static void worker__run(void *arg)
{
	struct worker *worker = arg;

	/* Under perf record -r, a long copy would keep the rings from being read. */
	if (sched_getscheduler(0) == SCHED_FIFO || sched_getscheduler(0) == SCHED_RR)
		sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){});

	while (!sem_wait(&worker->wake) && !READ_ONCE(worker->is_stopping))
		worker__flush(worker);
}

void worker__add(struct worker *worker, void (*fn)(void *arg), void *arg)
{
	struct job *job = malloc(sizeof(*job));

	if (!job) {
		worker__flush(worker);
		fn(arg);
		return;
	}

	*job = (struct job){ .fn = fn, .arg = arg };
	mutex_lock(&worker->lock);
	list_add_tail(&job->node, &worker->jobs);
	mutex_unlock(&worker->lock);
	sem_post(&worker->wake);

	if (!worker->has_thread)
		worker->has_thread = background_thread__start(&worker->thread, worker->name,
							      worker__run, worker);
}

void worker__init(struct worker *worker, const char *name)
{
	pthread_mutexattr_t attr;

	*worker = (struct worker){ .name = name };
	INIT_LIST_HEAD(&worker->jobs);
	sem_init(&worker->wake, /*pshared=*/0, /*value=*/0);

	/* A realtime thread that waits for one of these lends the worker its priority. */
	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setprotocol(&attr, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&worker->running.lock, &attr);
	pthread_mutex_init(&worker->lock.lock, &attr);
	pthread_mutexattr_destroy(&attr);
}

void worker__exit(struct worker *worker)
{
	worker__flush(worker);
	WRITE_ONCE(worker->is_stopping, true);
	sem_post(&worker->wake);
	if (worker->has_thread)
		pthread_join(worker->thread, NULL);

	sem_destroy(&worker->wake);
	mutex_destroy(&worker->lock);
	mutex_destroy(&worker->running);
}
