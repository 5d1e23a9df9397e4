// SPDX-License-Identifier: GPL-2.0
/*
 * The thread that shows perf record's processes to the process table while they
 * live, and the records that it adds to perf.data.
 *
 *	rings -> process table -> a verdict on each mapping -> clients
 */
#include "watch.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <internal/lib.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>

#include "config.h"
#include "debug.h"
#include "event.h"
#include "evlist.h"
#include "evsel.h"
#include "map-kind.h"
#include "moved-text/marks.h"
#include "mutex.h"
#include "process-table.h"
#include "rings.h"
#include "sample.h"
#include "synthetic-events.h"

#define TICK_MS		10
#define HURRIED_TICK_MS	2

struct record_watch {
	struct evlist *evlist;
	struct ring_peek *peek;
	record_watch__write_fn write;
	void *write_arg;
	pthread_t thread;
	bool is_started, has_thread, is_stopping;
	/* A byte in it cuts the thread's last sleep short. With no descriptors left, it is -1. */
	int stop_pipe[2];
	/* A reader of perf.data may have processed all events up to this time. */
	u64 flushed_time;

	/* Held while the table and its clients run. */
	struct mutex table_lock;
	struct process_table table;

	/* Guards the records that wait to be written. */
	struct mutex emitted_lock;
	struct list_head emitted;
};

struct thread_start {
	void (*fn)(void *arg);
	void *arg;
	sem_t is_ready;
};

static void *background_thread(void *data)
{
	struct thread_start *start = data;
	void (*fn)(void *arg) = start->fn;
	void *arg = start->arg;

	/* While threads share their fs_struct, none of them can enter a mount namespace. */
	unshare(CLONE_FS);
	sem_post(&start->is_ready);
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
	} else {
		pr_debug("No %s thread: its work waits until the recording ends\n", name);
	}
	sem_destroy(&start.is_ready);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return ok;
}

void record_watch__scan(struct record_watch *watch, struct mmap *ring)
{
	if (watch)
		ring_peek__scan(watch->peek, ring);
}

void record_watch__synthesized(struct record_watch *watch, const union perf_event *event)
{
	const struct perf_record_mmap2 *mmap2 = &event->mmap2;

	/* Only files matter here: the synthesis has dealt with moved text in other memory. */
	if (watch && process_table__wants(event) &&
	    (event->header.type != PERF_RECORD_MMAP2 ||
	     map_kind__is_file(map_kind__classify(mmap2->filename, mmap2->prot, mmap2->flags))))
		ring_peek__add(watch->peek, event);
}

/* Returns whether the next is wanted soon. */
static bool record_watch__tick(struct record_watch *watch)
{
	struct queued_event *entry;
	LIST_HEAD(batch);
	u64 now = ring_peek__take(watch->peek, &batch);

	list_for_each_entry(entry, &batch, node) {
		if (entry->sampled_pid)
			process_table__sampled(&watch->table, entry->sampled_pid);
		else
			process_table__event(&watch->table, (void *)entry->event, entry->time);
	}
	queued_events__free(&batch);
	return process_table__tick(&watch->table, now);
}

void record_watch__pause(struct record_watch *watch)
	NO_THREAD_SAFETY_ANALYSIS
{
	if (watch) {
		mutex_lock(&watch->table_lock);
		record_watch__tick(watch);
	}
}

void record_watch__resume(struct record_watch *watch)
	NO_THREAD_SAFETY_ANALYSIS
{
	if (watch)
		mutex_unlock(&watch->table_lock);
}

static void record_watch__run(void *arg)
{
	struct record_watch *watch = arg;
	struct pollfd stop = { .fd = watch->stop_pipe[0], .events = POLLIN };
	bool is_hurried;

	do {
		mutex_lock(&watch->table_lock);
		is_hurried = record_watch__tick(watch);
		mutex_unlock(&watch->table_lock);
		poll(&stop, 1, is_hurried ? HURRIED_TICK_MS : TICK_MS);
	} while (!READ_ONCE(watch->is_stopping));
}

void record_watch__start(struct record_watch *watch)
{
	if (!watch || (!watch->table.clients && !moved_text__enabled))
		return;

	if (pipe2(watch->stop_pipe, O_CLOEXEC))
		memset(watch->stop_pipe, -1, sizeof(watch->stop_pipe));
	ring_peek__hold(watch->peek, true);
	watch->is_started = true;
	watch->has_thread = background_thread__start(&watch->thread, "perf-watch",
						     record_watch__run, watch);
}

void record_watch__stop(struct record_watch *watch)
{
	if (!watch || !watch->is_started)
		return;

	WRITE_ONCE(watch->is_stopping, true);
	writen(watch->stop_pipe[1], "", 1);
	if (watch->has_thread)
		pthread_join(watch->thread, NULL);
	close(watch->stop_pipe[0]);
	close(watch->stop_pipe[1]);
	record_watch__tick(watch);
	ring_peek__hold(watch->peek, false);
	watch->is_started = false;
}

static void record_watch__emit(struct process_table *table, const struct perf_record_mmap2 *record,
			       u64 time)
{
	struct record_watch *watch = container_of(table, struct record_watch, table);
	struct queued_event *entry = queued_event__new((const void *)record, time);

	mutex_lock(&watch->emitted_lock);
	if (entry)
		list_add_tail(&entry->node, &watch->emitted);
	mutex_unlock(&watch->emitted_lock);
}

static int record_watch__write(struct record_watch *watch, struct queued_event *entry)
{
	const struct perf_event_attr *attr = &evlist__first(watch->evlist)->core.attr;
	union perf_event *event = (void *)entry->event;
	struct perf_sample sample = {
		.pid = event->mmap2.pid,
		.tid = event->mmap2.tid,
		/* An earlier time would be reported as an event out of order. */
		.time = entry->time ? max(entry->time, watch->flushed_time) : 0,
	};

	if (attr->sample_id_all) {
		void *id = (void *)event + event->header.size;

		event->header.size += perf_event__synthesize_id_sample(id, attr->sample_type,
								       &sample);
	}
	return watch->write(watch->write_arg, event);
}

int record_watch__flush(struct record_watch *watch)
{
	struct queued_event *entry;
	LIST_HEAD(emitted);
	int err = 0;

	if (!watch)
		return 0;

	mutex_lock(&watch->emitted_lock);
	list_splice_init(&watch->emitted, &emitted);
	mutex_unlock(&watch->emitted_lock);

	list_for_each_entry(entry, &emitted, node)
		err = err ?: record_watch__write(watch, entry);
	queued_events__free(&emitted);
	watch->flushed_time = ring_peek__time(watch->peek);
	return err;
}

int record_watch__sync(struct record_watch *watch)
{
	record_watch__pause(watch);
	record_watch__resume(watch);
	return record_watch__flush(watch);
}

struct process_table *record_watch__table(struct record_watch *watch)
{
	return &watch->table;
}

bool record_watch__config(const char *name)
{
	char value[16];

	return perf_config_scan(name, "%15s", value) != 1 || perf_config_bool(name, value);
}

struct record_watch *record_watch__new(struct evlist *evlist, struct mmap *rings, int nr_rings,
				       record_watch__write_fn write_fn, void *write_arg)
{
	struct record_watch *watch;

	watch = record_watch__config("record.watch") ? zalloc(sizeof(*watch)) : NULL;
	if (!watch)
		return NULL;

	if (!process_table__init(&watch->table))
		watch->peek = ring_peek__new(evlist, rings, nr_rings);
	if (!watch->peek) {
		process_table__exit(&watch->table);
		free(watch);
		return NULL;
	}

	watch->table.emit = record_watch__emit;
	watch->evlist = evlist;
	watch->write = write_fn;
	watch->write_arg = write_arg;
	INIT_LIST_HEAD(&watch->emitted);
	mutex_init(&watch->table_lock);
	mutex_init(&watch->emitted_lock);
	return watch;
}

void record_watch__delete(struct record_watch *watch)
{
	if (!watch)
		return;

	record_watch__stop(watch);
	process_table__exit(&watch->table);
	ring_peek__delete(watch->peek);
	queued_events__free(&watch->emitted);
	mutex_destroy(&watch->emitted_lock);
	mutex_destroy(&watch->table_lock);
	free(watch);
}
