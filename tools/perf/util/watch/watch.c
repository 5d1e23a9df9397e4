// SPDX-License-Identifier: GPL-2.0
/*
 * The thread that feeds the process table from perf record's rings, while the processes live.
 *
 *	rings -> process table -> clients -> their jobs -> outbox -> perf.data
 *	\____________ perf-watch _________/  \_ workers _/   \_ the main thread _/
 *
 * Only jobs touch a process or its files, so only they can block. perf-watch never does,
 * and it ends each file even if a job never returns.
 */
#include "watch.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>

#include "config.h"
#include "debug.h"
#include "event.h"
#include "evlist.h"
#include "evsel.h"
#include "headroom.h"
#include "mmap.h"
#include "mounts.h"
#include "process-table.h"
#include "rings.h"
#include "time-utils.h"

#define TICK_MS		10
#define HURRIED_TICK_MS	2
/* Wake-ups show in the user's own traces, so there are few while no events come. */
#define IDLE_AFTER_MS	100
#define IDLE_TICK_MS	135
#define ENDING_TICK_MS	1

/* A supervisor follows SIGTERM with SIGKILL, which would leave the file unreadable. */
#define TERM_WAIT_NS	(350 * NSEC_PER_MSEC)
/* When to tell the user why perf has not exited. */
#define SILENT_WAIT_NS	NSEC_PER_SEC
/* For a job that synthesis needs, when perf must hurry. */
#define SHORT_WAIT_NS	(50 * NSEC_PER_MSEC)
/* A reader has to keep all events of a round in memory. */
#define MAX_ROUND_HOLD_NS NSEC_PER_SEC
/* For the workers to finish their last turns. */
#define EXIT_WAIT_NS	(100 * NSEC_PER_MSEC)

#define BACKLOG_POLL_US		250
#define BACKLOG_READ_EVERY	(256 << 10)
#define BACKLOG_FULL		(64 << 20)

struct record_watch {
	struct record_watch_opts opts;
	struct process_table table;
	struct ring_peek *peek;
	struct outbox outbox;
	pthread_t thread, main_thread;
	/* Until record_watch__start(), both @is_started and @will_not_start are false. */
	bool is_started, is_stopping, will_not_start;
	/* The user has been told that the end waits for copies. */
	bool has_told_of_copies;
	/* An eventfd that cuts perf-watch's sleep short. With no descriptors left, it is -1. */
	int wake_fd;

	/* The main thread is reading the rings for the last few times. */
	bool is_done;
	/* The main thread has finished a round since the last flush. */
	bool has_finished_round;
	/* As in the table. @round_time: That of the newest event when the last round ended. */
	u64 named_until, round_time;
	/* Rounds that had to wait. Two of them have a reader process all events so far. */
	int nr_owed_rounds;
	/* As in the table, but for MAX_ROUND_HOLD_NS at most. @hold_start is by rdclock(). */
	bool holds_round;
	u64 hold_start;
	/* The number of the current round, once a client needs that for a clock. */
	bool counts_rounds;
	u64 round;

	/* The main thread fills in @end and sets @is_ending, which perf-watch clears. */
	struct file_end end;
	bool is_ending;
	/*
	 * The records for a file's last samples come a few milliseconds after those samples.
	 * Meanwhile, under --switch-output, newer events must neither go into that file nor
	 * overflow the rings. So while @is_switching, they are read into @backlog.
	 */
	bool is_switching;
	struct list_head backlog;
	size_t backlog_size;

	/* The time of the last batch that had events, and rdclock() then. */
	u64 busy_time, busy_clock;
	/* The time that the last tick gave the table. */
	u64 now;
};

void record_watch__spill(struct record_watch *watch, struct mmap *ring)
{
	if (watch && watch->is_started)
		ring_peek__spill(watch->peek, ring);
}

void record_watch__synthesized(struct record_watch *watch, const union perf_event *event)
{
	/* A large process has many thousands of mappings, so queue only what is needed. */
	if (watch && !watch->will_not_start && process_table__wants(event))
		ring_peek__add(watch->peek, event, /*only_files=*/!watch->table.wants_old_memory);
}

bool record_watch__has_times(struct record_watch *watch)
{
	return watch->outbox.attr.sample_type & PERF_SAMPLE_TIME;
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

/*
 * Estimate what the recording's clock showed one tick ago, though the last event is @idle_ns old.
 * The result is no later than @now, and errs towards the past.
 */
static u64 record_watch__a_tick_ago(struct record_watch *watch, u64 now, u64 idle_ns)
{
	/* The recording's clock and rdclock() can drift apart a little. */
	u64 present = watch->busy_time ? max(now, watch->busy_time + idle_ns / 1024 * 1023) : now;

	return present > TICK_MS * NSEC_PER_MSEC ? min(now, present - TICK_MS * NSEC_PER_MSEC) : 0;
}

static void record_watch__hit(struct record_watch *watch, const struct queued_event *entry)
	EXCLUSIVE_LOCKS_REQUIRED(watch->table.lock)
{
	u64 slot_mask = (1ULL << entry->slot_shift) - 1;
	struct sampled_addresses addresses = {
		.at = entry->event, .nr = entry->size / sizeof(u64),
		.from = entry->time & ~slot_mask, .until = entry->time | slot_mask,
	};

	if (!record_watch__has_times(watch)) {
		addresses.from = watch->now;
		addresses.until = record_watch__latest_time(watch) + 1;
	}
	process_table__hit(&watch->table, entry->sampled_pid, &addresses);
}

/* @was_woken: A long sleep has just been cut short by the table's wake_fd. */
static enum watch_pace record_watch__tick(struct record_watch *watch, bool was_woken)
	EXCLUSIVE_LOCKS_REQUIRED(watch->table.lock)
{
	struct process_table *table = &watch->table;
	/* A sample that is taken now can still be read in the current round. */
	u64 last_round = (READ_ONCE(watch->round) ?: 1) - 1;
	struct queued_event *entry;
	LIST_HEAD(batch);
	u64 now = ring_peek__take(watch->peek, &batch, &table->has_gap);
	u64 idle_ns = rdclock() - watch->busy_clock;

	if (!record_watch__has_times(watch))
		now = last_round;

	table->quiet_until = was_woken ? record_watch__a_tick_ago(watch, now, idle_ns) : 0;
	table->is_idle = list_empty(&batch) && !was_woken &&
			 idle_ns >= IDLE_AFTER_MS * NSEC_PER_MSEC;
	if (!list_empty(&batch) || was_woken) {
		watch->busy_time = now;
		watch->busy_clock += idle_ns;
	}

	list_for_each_entry(entry, &batch, node) {
		if (!entry->sampled_pid)
			process_table__event(table, (void *)entry->event, entry->time);
		else if (entry->size)
			record_watch__hit(watch, entry);
		else
			process_table__sampled(table, entry->sampled_pid, entry->ip);
	}
	queued_events__free(&batch);
	watch->now = now;
	return process_table__tick(table, now);
}

/* The rdclock() at which the file ends, whether the clients are ready or not. */
static u64 record_watch__deadline(struct record_watch *watch)
	EXCLUSIVE_LOCKS_REQUIRED(watch->table.lock)
{
	if (watch->opts.is_terminated())
		return watch->end.clock + TERM_WAIT_NS;
	/* Only the last file waits for copies, unless the user has skipped them. */
	if (watch->end.is_switch || READ_ONCE(watch->end.skips_copies))
		return watch->end.clock + END_WAIT_NS;
	return max(watch->end.clock, watch->table.copy_clock) + END_WAIT_NS;
}

/* Returns false if a client needs more time, and may have it. */
static bool record_watch__try_to_end_file(struct record_watch *watch)
	EXCLUSIVE_LOCKS_REQUIRED(watch->table.lock)
{
	struct process_client *c;
	/* A record about past events can go into the next file, if there is one. */
	bool is_ready = watch->end.is_switch || !watch->table.holds_round;

	for (c = watch->table.clients; c; c = c->next)
		is_ready &= !c->is_ready || c->is_ready(c, &watch->end);
	if (!is_ready && READ_ONCE(watch->backlog_size) < BACKLOG_FULL &&
	    rdclock() < record_watch__deadline(watch))
		return false;

	for (c = watch->table.clients; c; c = c->next) {
		if (c->end_file)
			c->end_file(c);
	}
	outbox__end_file(&watch->outbox);
	if (watch->end.is_switch) {
		/* The next file has no records yet, even for samples that the table has seen. */
		ring_peek__rewind(watch->peek);
		watch->table.named_until = 0;
		WRITE_ONCE(watch->named_until, 0);
	}
	__atomic_store_n(&watch->is_ending, false, __ATOMIC_RELEASE);
	return true;
}

static void record_watch__run(void *arg)
{
	struct record_watch *watch = arg;
	struct pollfd fds[] = { { watch->wake_fd, POLLIN, 0 }, { -1, POLLIN, 0 } };
	struct process_table *table = &watch->table;
	bool was_woken = false;

	do {
		/* Read before the tick, which then has all the events of the file that ends. */
		bool is_ending = __atomic_load_n(&watch->is_ending, __ATOMIC_ACQUIRE);
		enum watch_pace pace;
		bool can_rest;
		int sleep_ms;
		u64 start;

		mutex_lock(&watch->table.lock);
		pace = record_watch__tick(watch, was_woken);
		is_ending = is_ending && !record_watch__try_to_end_file(watch);
		can_rest = pace == PACE__ANY && table->is_idle;
		fds[1].fd = table->wake_fd;
		if (!table->holds_round || !watch->hold_start)
			watch->hold_start = rdclock();
		WRITE_ONCE(watch->holds_round,
			   table->holds_round && rdclock() - watch->hold_start < MAX_ROUND_HOLD_NS);
		WRITE_ONCE(watch->named_until, table->named_until);
		mutex_unlock(&watch->table.lock);
		if (READ_ONCE(watch->nr_owed_rounds))
			outbox__wake(&watch->outbox);

		for (struct worker *worker = &table->worker; worker; worker = worker->next)
			can_rest &= !worker__tend(worker);
		if (!can_rest)
			fds[1].fd = -1;

		sleep_ms = is_ending ? ENDING_TICK_MS : pace == PACE__HURRIED ? HURRIED_TICK_MS :
			   can_rest ? IDLE_TICK_MS : TICK_MS;
		start = rdclock();
		/* After too long a sleep, as when perf was stopped, the change may be old. */
		was_woken = poll(fds, ARRAY_SIZE(fds), sleep_ms) > 0 && fds[1].revents &&
			    rdclock() - start < (u64)(sleep_ms + TICK_MS) * NSEC_PER_MSEC;
		if (fds[0].revents)
			eventfd_read(watch->wake_fd, &(eventfd_t){ 0 });
	} while (!READ_ONCE(watch->is_stopping));
}

static void warn_of_no_threads(void)
{
	pr_warning("The limit on tasks (ulimit -u, or pids.max) leaves no room for perf's threads.\n"
		   "JIT names are not saved, and files that go away are not kept.\n");
}

void record_watch__start(struct record_watch *watch)
{
	if (!watch)
		return;

	if (watch->table.clients && ring_peek__hold(watch->peek)) {
		watch->wake_fd = eventfd(0, EFD_CLOEXEC);
		watch->busy_clock = rdclock();
		watch->is_started = background_thread__start(&watch->thread, "perf-watch",
							     record_watch__run, watch);
		if (!watch->is_started)
			warn_of_no_threads();
	}
	watch->will_not_start = !watch->is_started;
}

static int record_watch__push(struct mmap *ring, void *arg, void *bytes, size_t size)
{
	struct record_watch *watch = arg;

	ring_peek__spill(watch->peek, ring);
	if (!queued_event__add(&watch->backlog, bytes, size, /*time=*/0))
		return -1;

	WRITE_ONCE(watch->backlog_size, watch->backlog_size + size);
	return 0;
}

static void record_watch__read_backlog(struct record_watch *watch)
{
	for (int i = 0; watch->opts.rings && i < watch->opts.nr_rings; i++) {
		struct list_head *last = watch->backlog.prev;
		struct mmap *ring = &watch->opts.rings[i];

		/* A ring that wraps comes in two pieces. If the second fails, it keeps both. */
		if (ring->core.base && perf_mmap__push(ring, watch, record_watch__push) < 0 &&
		    last->next != &watch->backlog) {
			struct queued_event *first = list_entry(last->next, typeof(*first), node);

			WRITE_ONCE(watch->backlog_size, watch->backlog_size - first->size);
			list_del(&first->node);
			free(first);
		}
	}
}

/* The rings go on filling meanwhile. Reading them stops at a limit, as the disk may be too slow. */
static void record_watch__write_backlog(struct record_watch *watch)
{
	size_t written = 0, next_read = BACKLOG_READ_EVERY;
	struct queued_event *piece;

	list_for_each_entry(piece, &watch->backlog, node) {
		outbox__write(&watch->outbox, piece->event, piece->size);
		written += piece->size;
		if (written >= next_read && watch->backlog_size < 2 * BACKLOG_FULL) {
			record_watch__read_backlog(watch);
			next_read = written + BACKLOG_READ_EVERY;
		}
	}
	queued_events__free(&watch->backlog);
	WRITE_ONCE(watch->backlog_size, 0);
	watch->is_switching = false;
}

/* Only the main thread may read the rings, but with --num-thread-synthesize others wait too. */
static void record_watch__sleep(struct record_watch *watch)
{
	if (watch->is_switching && pthread_equal(watch->main_thread, pthread_self()))
		record_watch__read_backlog(watch);
	usleep(BACKLOG_POLL_US);
}

static u64 record_watch__wait(struct process_table *table)
{
	struct record_watch *watch = container_of(table, struct record_watch, table);

	record_watch__sleep(watch);
	worker__tend(&table->worker);
	if (READ_ONCE(watch->backlog_size) >= BACKLOG_FULL || watch->opts.is_terminated())
		return SHORT_WAIT_NS;
	return watch->is_switching ? SWITCH_WAIT_NS : END_WAIT_NS;
}

void record_watch__begin_switch(struct record_watch *watch)
{
	if (watch && watch->is_started) {
		watch->is_switching = true;
		ring_peek__cut(watch->peek);
	}
}

/* Tell the user of slow copies. Only a Ctrl-C that comes after the message skips them. */
static void record_watch__offer_to_skip_copies(struct record_watch *watch)
{
	if (watch->has_told_of_copies) {
		if (READ_ONCE(*watch->opts.got_sigint))
			WRITE_ONCE(watch->end.skips_copies, true);
	} else if (READ_ONCE(watch->table.copy_clock) > watch->end.clock + SILENT_WAIT_NS) {
		WRITE_ONCE(*watch->opts.got_sigint, false);
		watch->has_told_of_copies = true;
		pr_warning("[ perf record: Copying files for their symbols, Ctrl-C skips that ]\n");
	}
}

void record_watch__end_file(struct record_watch *watch)
{
	if (!watch || !watch->is_started)
		return;

	watch->end = (struct file_end){ .clock = rdclock(), .is_switch = watch->is_switching };
	__atomic_store_n(&watch->is_ending, true, __ATOMIC_RELEASE);
	eventfd_write(watch->wake_fd, 1);

	for (bool has_ended = false; outbox__flush(&watch->outbox) || !has_ended; ) {
		record_watch__sleep(watch);
		if (!watch->end.is_switch)
			record_watch__offer_to_skip_copies(watch);
		has_ended = !__atomic_load_n(&watch->is_ending, __ATOMIC_ACQUIRE);
	}
	outbox__begin_file(&watch->outbox);
}

static void record_watch__emit(struct process_table *table, const struct perf_record_mmap2 *record,
			       u64 time)
{
	outbox__add_mmap(&container_of(table, struct record_watch, table)->outbox, record, time);
}

static void record_watch__write_clock(struct record_watch *watch)
{
	struct names_writer out;
	union perf_event *event;

	WRITE_ONCE(watch->round, watch->round + 1);
	names_writer__start(&out, NAMES__CLOCK);
	names_writer__number(&out, watch->round);
	event = names_writer__finish(&out);
	outbox__write(&watch->outbox, event, event->header.size);
}

int record_watch__flush(struct record_watch *watch, bool is_done)
{
	if (!watch)
		return 0;

	outbox__flush(&watch->outbox);
	if (!is_done && watch->has_finished_round)
		watch->outbox.flushed_time = ring_peek__time(watch->peek);
	watch->has_finished_round = false;
	if (is_done && !watch->is_done)
		eventfd_write(watch->wake_fd, 1);
	watch->is_done = is_done;
	WRITE_ONCE(watch->outbox.nr_rounds, watch->outbox.nr_rounds + 1);
	if (READ_ONCE(watch->counts_rounds))
		record_watch__write_clock(watch);
	record_watch__write_backlog(watch);
	return watch->outbox.err;
}

/* A reader processes the samples of one round when the next has finished. */
static bool record_watch__is_behind(struct record_watch *watch)
{
	return READ_ONCE(watch->holds_round) ||
	       (watch->is_started && record_watch__has_times(watch) &&
		(READ_ONCE(watch->named_until) < watch->round_time ||
		 outbox__flush(&watch->outbox)));
}

bool record_watch__may_finish_round(struct record_watch *watch, bool has_events)
{
	int nr_owed = watch ? watch->nr_owed_rounds : 0;

	if (!watch || (!has_events && !nr_owed))
		return has_events;
	if (watch->is_done)
		return false;

	if (record_watch__is_behind(watch)) {
		WRITE_ONCE(watch->nr_owed_rounds, min(nr_owed + has_events, 2));
		return false;
	}
	WRITE_ONCE(watch->nr_owed_rounds, max(nr_owed - !has_events, 0));
	watch->round_time = ring_peek__time(watch->peek);
	watch->has_finished_round = true;
	return true;
}

struct process_table *record_watch__table(struct record_watch *watch)
{
	return watch ? &watch->table : NULL;
}

struct ring_peek *record_watch__rings(struct record_watch *watch)
{
	return watch->peek;
}

struct outbox *record_watch__outbox(struct record_watch *watch)
{
	return &watch->outbox;
}

struct record_watch *record_watch__new(const struct record_watch_opts *opts)
{
	struct record_watch *watch;
	int nr_threads;

	if (!perf_config_is_enabled("record.watch"))
		return NULL;

	nr_threads = headroom__threads();
	if (nr_threads < WATCH_MIN_THREADS) {
		warn_of_no_threads();
		return NULL;
	}
	workers__set_spare_threads(nr_threads - WATCH_MIN_THREADS);

	watch = zalloc(sizeof(*watch));
	if (watch)
		watch->peek = ring_peek__new(opts->evlist, opts->rings, opts->overwrite_rings,
					     opts->nr_rings);
	if (!watch || !watch->peek) {
		free(watch);
		return NULL;
	}

	process_table__init(&watch->table, "perf-poll");
	watch->opts = *opts;
	watch->table.emit = record_watch__emit;
	watch->table.wait = record_watch__wait;
	watch->main_thread = pthread_self();
	watch->wake_fd = -1;
	INIT_LIST_HEAD(&watch->backlog);
	outbox__init(&watch->outbox, &opts->output, &evlist__first(opts->evlist)->core.attr);
	mounts__init(opts->output.fd);
	return watch;
}

int record_watch__delete(struct record_watch *watch)
{
	u64 deadline = rdclock() + EXIT_WAIT_NS;
	bool has_stopped;
	int err;

	if (!watch)
		return 0;

	WRITE_ONCE(watch->is_stopping, true);
	eventfd_write(watch->wake_fd, 1);
	if (watch->is_started)
		pthread_join(watch->thread, NULL);
	close(watch->wake_fd);

	mutex_lock(&watch->table.lock);
	WRITE_ONCE(watch->table.is_closed, true);
	mutex_unlock(&watch->table.lock);
	ring_peek__release(watch->peek);
	outbox__close(&watch->outbox);
	err = watch->outbox.err;

	do {
		has_stopped = true;
		for (struct worker *worker = &watch->table.worker; worker; worker = worker->next)
			has_stopped &= worker__stop(worker);
	} while (!has_stopped && rdclock() < deadline && !usleep(100));
	/* A job that is stuck may still wake up, so all that it uses has to stay. */
	if (!has_stopped)
		return err;

	process_table__exit(&watch->table);
	queued_events__free(&watch->backlog);
	ring_peek__delete(watch->peek);
	outbox__exit(&watch->outbox);
	free(watch);
	return err;
}
