// SPDX-License-Identifier: GPL-2.0
/*
 * Do slow work, such as copying files, beside the watch.
 *
 * What the watch learns is only as exact as its looks are frequent, so its own
 * thread must never be busy for long.
 */
#include "worker.h"

#include <sched.h>

#include "watch.h"

static void worker__give_turn(struct worker *worker, struct job *job)
{
	list_del(&job->node);
	if (job->run(job))
		list_add_tail(&job->node, &worker->unfinished);
}

static bool __worker__step(struct worker *worker, bool with_unfinished)
{
	LIST_HEAD(jobs);
	bool has_more;

	mutex_lock(&worker->running);
	mutex_lock(&worker->lock);
	list_splice_init(&worker->jobs, &jobs);
	mutex_unlock(&worker->lock);

	while (!list_empty(&jobs))
		worker__give_turn(worker, list_first_entry(&jobs, struct job, node));
	if (with_unfinished && !list_empty(&worker->unfinished))
		worker__give_turn(worker, list_first_entry(&worker->unfinished, struct job, node));
	has_more = !list_empty(&worker->unfinished);
	mutex_unlock(&worker->running);
	return has_more;
}

void worker__flush(struct worker *worker)
{
	/* The thread may have gone to sleep with nothing to do. */
	if (__worker__step(worker, /*with_unfinished=*/false))
		sem_post(&worker->wake);
}

bool worker__step(struct worker *worker)
{
	return __worker__step(worker, /*with_unfinished=*/true);
}

static void worker__run(void *arg)
{
	struct worker *worker = arg;

	/* Under perf record -r, a long copy would keep the rings from being read. */
	if (sched_getscheduler(0) == SCHED_FIFO || sched_getscheduler(0) == SCHED_RR)
		sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){});

	while (!READ_ONCE(worker->is_stopping)) {
		if (!worker__step(worker))
			sem_wait(&worker->wake);
	}
}

void worker__add(struct worker *worker, struct job *job)
{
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
	INIT_LIST_HEAD(&worker->unfinished);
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
	while (worker__step(worker))
		;
	WRITE_ONCE(worker->is_stopping, true);
	sem_post(&worker->wake);
	if (worker->has_thread)
		pthread_join(worker->thread, NULL);

	sem_destroy(&worker->wake);
	mutex_destroy(&worker->lock);
	mutex_destroy(&worker->running);
}
