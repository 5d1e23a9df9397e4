// SPDX-License-Identifier: GPL-2.0
/*
 * The thread that shows perf record's processes to the process table while they live.
 *
 *	rings -> process table -> a verdict on each mapping -> clients -> outbox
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
#include <linux/time64.h>
#include <linux/zalloc.h>

#include "config.h"
#include "debug.h"
#include "event.h"
#include "evlist.h"
#include "evsel.h"
#include "mutex.h"
#include "names-record.h"
#include "outbox.h"
#include "process-table.h"
#include "rings.h"
#include "time-utils.h"

#define TICK_MS		10
#define HURRIED_TICK_MS	2
/* Wake-ups show in the user's own traces, so there are few while the rings are still. */
#define IDLE_AFTER_MS	100
#define IDLE_TICK_MS	135

struct record_watch {
	struct ring_peek *peek;
	struct outbox outbox;
	pthread_t thread;
	bool is_started, has_thread, is_stopping;
	/* A byte in it cuts the thread's last sleep short. With no descriptors left, it is -1. */
	int stop_pipe[2];
	/* The number of the current round, once a client needs that for a clock. */
	bool counts_rounds;
	u64 round;

	/* Held while the table and its clients run. It guards the rest. */
	struct mutex table_lock;
	struct process_table table;
	/* The time of the last batch that had events, and rdclock() then. */
	u64 busy_time, busy_clock;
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
	if (watch && process_table__wants(event))
		ring_peek__add(watch->peek, event);
}

bool record_watch__has_times(struct record_watch *watch)
{
	return watch->outbox.attr->sample_type & PERF_SAMPLE_TIME;
}

void record_watch__advance_clock(struct record_watch *watch)
{
	if (!record_watch__has_times(watch)) {
		WRITE_ONCE(watch->counts_rounds, true);
		outbox__wake(&watch->outbox);
	}
}

u64 record_watch__latest_time(struct record_watch *watch)
{
	return record_watch__has_times(watch) ? ring_peek__time_now(watch->peek) :
						READ_ONCE(watch->round) + 1;
}

/* By the recording's clock, and no later than @now. It errs towards the past. */
static u64 record_watch__a_tick_ago(struct record_watch *watch, u64 now, u64 still_ns)
{
	/* The two clocks can drift apart a little. */
	u64 present = watch->busy_time ? max(now, watch->busy_time + still_ns / 1024 * 1023) : now;

	return present > TICK_MS * NSEC_PER_MSEC ? min(now, present - TICK_MS * NSEC_PER_MSEC) : 0;
}

/* @was_woken: A long sleep has just been cut short by the table's wake_fd. */
static enum watch_pace record_watch__tick(struct record_watch *watch, bool was_woken)
{
	struct process_table *table = &watch->table;
	/* A sample that is taken now can still be read in the current round. */
	u64 last_round = (READ_ONCE(watch->round) ?: 1) - 1;
	struct queued_event *entry;
	LIST_HEAD(batch);
	u64 now = ring_peek__take(watch->peek, &batch), still_ns = rdclock() - watch->busy_clock;

	if (!record_watch__has_times(watch))
		now = last_round;

	table->quiet_until = was_woken ? record_watch__a_tick_ago(watch, now, still_ns) : 0;
	table->is_idle = list_empty(&batch) && !was_woken &&
			 still_ns >= IDLE_AFTER_MS * NSEC_PER_MSEC;
	if (!list_empty(&batch) || was_woken) {
		watch->busy_time = now;
		watch->busy_clock += still_ns;
	}

	list_for_each_entry(entry, &batch, node) {
		if (entry->nr_addresses)
			process_table__hit(table, entry->sampled_pid, entry->event,
					   entry->nr_addresses);
		else if (entry->sampled_pid)
			process_table__sampled(table, entry->sampled_pid, entry->ip);
		else
			process_table__event(table, (void *)entry->event, entry->time);
	}
	queued_events__free(&batch);
	return process_table__tick(table, now);
}

void record_watch__pause(struct record_watch *watch)
	NO_THREAD_SAFETY_ANALYSIS
{
	if (watch) {
		mutex_lock(&watch->table_lock);
		record_watch__tick(watch, /*was_woken=*/false);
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
	struct pollfd fds[] = { { watch->stop_pipe[0], POLLIN, 0 }, { -1, POLLIN, 0 } };
	bool was_woken = false;

	do {
		enum watch_pace pace;
		bool can_rest;
		int sleep_ms;
		u64 start;

		mutex_lock(&watch->table_lock);
		pace = record_watch__tick(watch, was_woken);
		can_rest = pace == PACE__ANY && watch->table.is_idle;
		fds[1].fd = can_rest ? watch->table.wake_fd : -1;
		mutex_unlock(&watch->table_lock);

		sleep_ms = pace == PACE__HURRIED ? HURRIED_TICK_MS :
			   can_rest ? IDLE_TICK_MS : TICK_MS;
		start = rdclock();
		/* A sleep that took too long, as when perf was stopped, tells nothing of time. */
		was_woken = poll(fds, ARRAY_SIZE(fds), sleep_ms) > 0 && fds[1].revents &&
			    rdclock() - start < (u64)(sleep_ms + TICK_MS) * NSEC_PER_MSEC;
	} while (!READ_ONCE(watch->is_stopping));
}

void record_watch__start(struct record_watch *watch)
{
	if (!watch || (!watch->table.clients && !moved_text__enabled))
		return;

	if (pipe2(watch->stop_pipe, O_CLOEXEC))
		memset(watch->stop_pipe, -1, sizeof(watch->stop_pipe));
	ring_peek__hold(watch->peek, true);
	watch->busy_clock = rdclock();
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
	record_watch__tick(watch, /*was_woken=*/false);
	ring_peek__hold(watch->peek, false);
	watch->is_started = false;
}

static void record_watch__emit(struct process_table *table, const struct perf_record_mmap2 *record,
			       u64 time)
{
	outbox__add_mmap(&container_of(table, struct record_watch, table)->outbox, record, time);
}

static int record_watch__write_clock(struct record_watch *watch)
{
	struct names_writer out;

	WRITE_ONCE(watch->round, watch->round + 1);
	names_writer__start(&out, NAMES__CLOCK);
	names_writer__number(&out, watch->round);
	return watch->outbox.write(watch->outbox.write_arg, names_writer__finish(&out));
}

int record_watch__flush(struct record_watch *watch)
{
	int err;

	if (!watch)
		return 0;

	err = outbox__flush(&watch->outbox, /*all=*/false);
	watch->outbox.flushed_time = ring_peek__time(watch->peek);
	WRITE_ONCE(watch->outbox.nr_rounds, watch->outbox.nr_rounds + 1);
	return err ?: READ_ONCE(watch->counts_rounds) ? record_watch__write_clock(watch) : 0;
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

struct ring_peek *record_watch__rings(struct record_watch *watch)
{
	return watch->peek;
}

struct outbox *record_watch__outbox(struct record_watch *watch)
{
	return &watch->outbox;
}

bool record_watch__config(const char *name)
{
	char value[16];

	return perf_config_scan(name, "%15s", value) != 1 || perf_config_bool(name, value);
}

struct record_watch *record_watch__new(const struct record_watch_opts *opts)
{
	struct record_watch *watch;

	watch = record_watch__config("record.watch") ? zalloc(sizeof(*watch)) : NULL;
	if (!watch)
		return NULL;

	if (!process_table__init(&watch->table))
		watch->peek = ring_peek__new(opts->evlist, opts->rings, opts->overwrite_rings,
					     opts->nr_rings);
	if (!watch->peek) {
		process_table__exit(&watch->table);
		free(watch);
		return NULL;
	}

	watch->table.emit = record_watch__emit;
	watch->outbox.write = opts->write;
	watch->outbox.write_arg = opts->write_arg;
	watch->outbox.wake_fd = opts->wake_fd;
	watch->outbox.attr = &evlist__first(opts->evlist)->core.attr;
	outbox__init(&watch->outbox);
	mutex_init(&watch->table_lock);
	return watch;
}

void record_watch__delete(struct record_watch *watch)
{
	if (!watch)
		return;

	record_watch__stop(watch);
	process_table__exit(&watch->table);
	ring_peek__delete(watch->peek);
	outbox__exit(&watch->outbox);
	mutex_destroy(&watch->table_lock);
	free(watch);
}
