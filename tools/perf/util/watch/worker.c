// SPDX-License-Identifier: GPL-2.0
/*
 * Run the jobs that touch a process or its files, any of which may never return.
 *
 * A worker runs one job at a time, so that it takes little CPU from the workload. A "turn" is
 * one call of a job's function. When a turn stalls, as on a file server that does not answer,
 * another thread goes on with the other jobs.
 */
#include "worker.h"

#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <linux/kernel.h>

#include "time-utils.h"

struct turn {
	struct list_head node;
	u64 key, start;
};

struct thread_start {
	void (*fn)(void *arg);
	void *arg;
	sem_t is_ready;
};

static int nr_spare_threads;
static __thread bool is_background;

static void *background_thread(void *data)
{
	struct thread_start *start = data;
	void (*fn)(void *arg) = start->fn;
	void *arg = start->arg;

	is_background = true;
	/* While threads share their fs_struct, none of them can enter a mount namespace. */
	unshare(CLONE_FS);
	sem_post(&start->is_ready);

	/* The priority of perf record -r is for reading the rings alone. */
	if (sched_getscheduler(0) == SCHED_FIFO || sched_getscheduler(0) == SCHED_RR)
		sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){});
	fn(arg);
	return NULL;
}

bool background_thread__start(pthread_t *thread, const char *name, void (*fn)(void *), void *arg)
{
	struct thread_start start = { .fn = fn, .arg = arg };
	sigset_t all, old;
	bool ok;

	/* perf record relies on signals to wake its main thread. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	sem_init(&start.is_ready, /*pshared=*/0, /*value=*/0);
	ok = !pthread_create(thread, NULL, background_thread, &start);
	if (ok) {
		pthread_setname_np(*thread, name);
		sem_wait(&start.is_ready);
	}
	sem_destroy(&start.is_ready);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return ok;
}

bool in_background_thread(void)
{
	return is_background;
}

static __thread bool is_urgent;

void thread__begin_urgent(void)
{
	const struct sched_param lowest = { .sched_priority = 1 };

	if (sched_getscheduler(0) == SCHED_OTHER)
		is_urgent = !sched_setscheduler(0, SCHED_FIFO, &lowest);
}

void thread__end_urgent(void)
{
	if (is_urgent)
		sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){});
	is_urgent = false;
}

/* The first job in @queue whose key is not that of a running job. */
static struct job *worker__first_free(struct worker *worker, struct list_head *queue)
	EXCLUSIVE_LOCKS_REQUIRED(worker->lock)
{
	struct job *job;

	list_for_each_entry(job, queue, node) {
		bool is_free = true;
		struct turn *turn;

		list_for_each_entry(turn, &worker->turns, node)
			is_free &= !job->key || job->key != turn->key;
		if (is_free)
			return job;
	}
	return NULL;
}

/* The job that may begin now. Each stalled turn lets one more run: a server stalls many jobs. */
static struct job *worker__next(struct worker *worker)
	EXCLUSIVE_LOCKS_REQUIRED(worker->lock)
{
	int nr_stalled = 0, nr_running = 0;
	u64 now = rdclock();
	struct turn *turn;

	list_for_each_entry(turn, &worker->turns, node) {
		if (now - turn->start >= STALL_NS)
			nr_stalled++;
		else
			nr_running++;
	}
	if (nr_running >= max(nr_stalled, 1))
		return NULL;

	return worker__first_free(worker, &worker->jobs) ?:
	       worker__first_free(worker, &worker->unfinished);
}

static void worker__give_turn(struct worker *worker, struct job *job)
	EXCLUSIVE_LOCKS_REQUIRED(worker->lock)
{
	struct turn turn = { .key = job->key, .start = rdclock() };
	bool is_unfinished;

	list_del(&job->node);
	list_add(&turn.node, &worker->turns);
	mutex_unlock(&worker->lock);
	is_unfinished = job->run(job);
	mutex_lock(&worker->lock);
	list_del(&turn.node);
	if (is_unfinished)
		list_add_tail(&job->node, &worker->unfinished);
}

static void worker__run(void *arg)
{
	struct worker *worker = arg;

	mutex_lock(&worker->lock);
	while (!worker->is_stopping) {
		struct job *job = worker__next(worker);

		if (job) {
			worker->nr_idle--;
			worker__give_turn(worker, job);
			worker->nr_idle++;
		} else {
			cond_wait(&worker->wake, &worker->lock);
		}
	}
	worker->nr_threads--;
	mutex_unlock(&worker->lock);
}

static bool take_spare_thread(void)
{
	return READ_ONCE(nr_spare_threads) > 0 &&
	       __atomic_fetch_sub(&nr_spare_threads, 1, __ATOMIC_RELAXED) > 0;
}

bool worker__tend(struct worker *worker)
{
	pthread_t thread;
	bool has_jobs;

	mutex_lock(&worker->lock);
	has_jobs = !list_empty(&worker->jobs) || !list_empty(&worker->unfinished);
	if (has_jobs && worker->name && !worker->is_stopping && worker__next(worker)) {
		if (worker->nr_idle) {
			cond_signal(&worker->wake);
		} else if ((!worker->nr_threads || take_spare_thread()) &&
			   background_thread__start(&thread, worker->name, worker__run, worker)) {
			pthread_detach(thread);
			worker->nr_threads++;
			worker->nr_idle++;
		}
	}
	mutex_unlock(&worker->lock);
	return has_jobs;
}

void worker__add(struct worker *worker, struct job *job)
{
	mutex_lock(&worker->lock);
	list_add_tail(&job->node, &worker->jobs);
	mutex_unlock(&worker->lock);
	worker__tend(worker);
}

bool worker__stop(struct worker *worker)
{
	bool has_stopped;

	mutex_lock(&worker->lock);
	worker->is_stopping = true;
	cond_broadcast(&worker->wake);
	has_stopped = !worker->nr_threads;
	mutex_unlock(&worker->lock);
	return has_stopped;
}

void worker__flush(struct worker *worker)
{
	struct job *job;

	mutex_lock(&worker->lock);
	while ((job = worker__next(worker)))
		worker__give_turn(worker, job);
	mutex_unlock(&worker->lock);
}

void workers__set_spare_threads(int nr)
{
	nr_spare_threads = nr;
}

void worker__init(struct worker *worker, const char *name)
{
	*worker = (struct worker){ .name = name };
	mutex_init(&worker->lock);
	cond_init(&worker->wake);
	INIT_LIST_HEAD(&worker->jobs);
	INIT_LIST_HEAD(&worker->unfinished);
	INIT_LIST_HEAD(&worker->turns);
}

void worker__exit(struct worker *worker)
{
	cond_destroy(&worker->wake);
	mutex_destroy(&worker->lock);
}
