// SPDX-License-Identifier: GPL-2.0
/*
 * Show clients the events of a recording while it is being made.
 *
 * perf record reads a ring buffer when it is half full, which can be long after
 * a process has gone. Side band events would double the file descriptors and
 * the kernel's work for each mmap. So a thread looks ahead in the recording's
 * own rings, and consumes nothing.
 */
#include "record-watch.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <internal/lib.h>
#include <linux/bitops.h>
#include <linux/kernel.h>
#include <linux/list_sort.h>
#include <linux/time64.h>
#include <linux/zalloc.h>

#include "debug.h"
#include "event.h"
#include "evlist.h"
#include "evsel.h"
#include "map-kind.h"
#include "mmap.h"
#include "mutex.h"
#include "sample.h"
#include "synthetic-events.h"

#define TICK_NS		(10 * NSEC_PER_MSEC)
/* A hurried client gets this many ticks for each of the others'. */
#define HURRY		5
#define RECENT_PIDS	64
/* TID, TIME, ID, STREAM_ID, CPU and IDENTIFIER. */
#define MAX_ID_SAMPLE	(6 * sizeof(u64))

struct queued {
	struct list_head node;
	u64 time;
	pid_t pid, tid;
	bool is_sample;
	/* A union perf_event, only as long as its header says. None for a sample. */
	u64 event[];
};

struct ring_cursor {
	/* Held while the ring is scanned, so that its space is not given back meanwhile. */
	struct mutex lock;
	u64 pos;
	/* The pids already queued as sampled in this tick. */
	pid_t recent[RECENT_PIDS];
	/* Room for an event that wraps around the ring's end. */
	void *unwrapped;
};

struct record_watch {
	struct evlist *evlist;
	struct mmap *rings;
	int nr_rings;
	pthread_t thread;
	bool has_thread, holds_rings;
	/* The latest time that a reader of perf.data may have flushed. */
	u64 flushed_time;

	/* Held while a client runs. */
	struct mutex clients_lock;
	struct list_head clients;

	/* Guards the fields below. */
	struct mutex lock;
	pthread_cond_t wake;
	bool stopping;
	u64 latest_time;
	struct list_head seen, emitted;

	struct ring_cursor cursors[];
};

static union perf_event *queued__event(struct queued *entry)
{
	return (void *)entry->event;
}

/* With no memory the clients miss an event, which costs names but not the recording. */
static struct queued *queued__new(const union perf_event *event, u64 time)
{
	size_t size = event ? event->header.size + MAX_ID_SAMPLE : 0;
	struct queued *entry = malloc(sizeof(*entry) + size);

	if (entry) {
		entry->time = time;
		entry->is_sample = !event;
		if (event)
			memcpy(entry->event, event, event->header.size);
	}
	return entry;
}

static int queued__cmp(void *priv __maybe_unused, const struct list_head *a,
		       const struct list_head *b)
{
	return list_entry(a, struct queued, node)->time > list_entry(b, struct queued, node)->time;
}

static void queue__free(struct list_head *queue)
{
	struct queued *entry, *next;

	list_for_each_entry_safe(entry, next, queue, node)
		free(entry);
	INIT_LIST_HEAD(queue);
}

static void record_watch__queue(struct record_watch *watch, struct list_head *queue,
				struct queued *entry)
{
	mutex_lock(&watch->lock);
	list_add_tail(&entry->node, queue);
	mutex_unlock(&watch->lock);
}

static bool is_for_clients(const union perf_event *event)
{
	u16 misc = event->header.misc;

	switch (event->header.type) {
	case PERF_RECORD_MMAP2:
		return (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER &&
		       !(misc & PERF_RECORD_MISC_MMAP_DATA);
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return true;
	default:
		return false;
	}
}

static union perf_event *ring_cursor__next(struct ring_cursor *cursor, struct perf_mmap *ring,
					   u64 head)
{
	char *data = ring->base + page_size;
	size_t offset = cursor->pos & ring->mask;
	size_t before_end = (size_t)ring->mask + 1 - offset;
	union perf_event *event = (void *)(data + offset);
	size_t size;

	if (cursor->pos == head)
		return NULL;

	size = event->header.size;
	if (size < sizeof(event->header) || size > head - cursor->pos)
		goto skip_all;

	cursor->pos += size;
	if (size <= before_end)
		return event;

	if (!cursor->unwrapped)
		cursor->unwrapped = malloc(PERF_SAMPLE_MAX_SIZE);
	if (!cursor->unwrapped)
		goto skip_all;

	memcpy(cursor->unwrapped, event, before_end);
	memcpy(cursor->unwrapped + before_end, data, size - before_end);
	return cursor->unwrapped;

skip_all:
	cursor->pos = head;
	return NULL;
}

/* Parsing whole samples would be a cost for every recording. */
static pid_t sample_pid(const struct evsel *evsel, const union perf_event *event)
{
	u64 type = evsel->core.attr.sample_type;
	int words_before = hweight64(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP));
	pid_t pid = 0;

	if (type & PERF_SAMPLE_TID)
		memcpy(&pid, &event->sample.array[words_before], sizeof(pid));
	return pid;
}

static struct queued *ring_cursor__note_sample(struct ring_cursor *cursor, pid_t pid, u64 time)
{
	struct queued *entry;

	if (pid <= 0 || cursor->recent[pid % RECENT_PIDS] == pid)
		return NULL;

	cursor->recent[pid % RECENT_PIDS] = pid;
	entry = queued__new(/*event=*/NULL, time);
	if (entry)
		entry->pid = pid;
	return entry;
}

static void __record_watch__scan(struct record_watch *watch, int idx, bool ends_tick)
{
	struct ring_cursor *cursor = &watch->cursors[idx];
	struct perf_mmap *ring = &watch->rings[idx].core;
	union perf_event *event;
	u64 head, time = 0;
	LIST_HEAD(seen);

	if (!ring->base)
		return;

	mutex_lock(&cursor->lock);
	head = perf_mmap__read_head(ring);
	while ((event = ring_cursor__next(cursor, ring, head))) {
		bool is_sample = event->header.type == PERF_RECORD_SAMPLE;
		struct queued *entry;
		struct evsel *evsel;

		if (!is_sample && !is_for_clients(event))
			continue;

		evsel = evlist__event2evsel(watch->evlist, event);
		if (!evsel)
			continue;

		evsel__parse_sample_timestamp(evsel, event, &time);
		if (is_sample)
			entry = ring_cursor__note_sample(cursor, sample_pid(evsel, event), time);
		else
			entry = queued__new(event, time);
		if (entry)
			list_add_tail(&entry->node, &seen);
	}
	if (ends_tick)
		memset(cursor->recent, 0, sizeof(cursor->recent));

	mutex_lock(&watch->lock);
	list_splice_tail(&seen, &watch->seen);
	watch->latest_time = max(watch->latest_time, time);
	mutex_unlock(&watch->lock);
	mutex_unlock(&cursor->lock);
}

void record_watch__scan(struct record_watch *watch, struct mmap *ring)
{
	/* Overwritable rings are not among ours: their events are not there to stay. */
	if (watch && watch->holds_rings && !ring->core.overwrite)
		__record_watch__scan(watch, ring - watch->rings, /*ends_tick=*/false);
}

void record_watch__synthesized(struct record_watch *watch, const union perf_event *event)
{
	const struct perf_record_mmap2 *mmap2 = &event->mmap2;
	struct queued *entry;

	if (!watch || !is_for_clients(event))
		return;

	if (event->header.type == PERF_RECORD_MMAP2 &&
	    map_kind__classify(mmap2->filename, mmap2->prot, mmap2->flags) != MAP_KIND__FILE)
		return;

	entry = queued__new(event, /*time=*/0);
	if (entry)
		record_watch__queue(watch, &watch->seen, entry);
}

/* Returns whether a client is hurried. */
static bool record_watch__tick(struct record_watch *watch, bool only_hurried)
{
	struct record_watch_client *client;
	struct queued *entry;
	bool is_hurried = false;
	LIST_HEAD(batch);
	u64 now;

	for (int i = 0; watch->holds_rings && i < watch->nr_rings; i++)
		__record_watch__scan(watch, i, /*ends_tick=*/true);

	mutex_lock(&watch->lock);
	list_splice_init(&watch->seen, &batch);
	now = watch->latest_time;
	mutex_unlock(&watch->lock);

	list_sort(/*priv=*/NULL, &batch, queued__cmp);
	list_for_each_entry(client, &watch->clients, node) {
		list_for_each_entry(entry, &batch, node) {
			if (entry->is_sample && client->sampled)
				client->sampled(client, entry->pid);
			else if (!entry->is_sample && client->event)
				client->event(client, queued__event(entry), entry->time);
		}
		if (client->tick && (client->is_hurried || !only_hurried))
			client->tick(client, now);
		is_hurried |= client->is_hurried;
	}
	queue__free(&batch);
	return is_hurried;
}

void record_watch__pause(struct record_watch *watch)
	NO_THREAD_SAFETY_ANALYSIS
{
	if (watch) {
		mutex_lock(&watch->clients_lock);
		record_watch__tick(watch, /*only_hurried=*/false);
	}
}

void record_watch__resume(struct record_watch *watch)
	NO_THREAD_SAFETY_ANALYSIS
{
	if (watch)
		mutex_unlock(&watch->clients_lock);
}

/* Returns false when it is time to stop. */
static bool record_watch__sleep(struct record_watch *watch, long ns)
{
	struct timespec until;
	bool stopping;

	clock_gettime(CLOCK_MONOTONIC, &until);
	until.tv_nsec += ns;
	until.tv_sec += until.tv_nsec / NSEC_PER_SEC;
	until.tv_nsec %= NSEC_PER_SEC;

	mutex_lock(&watch->lock);
	if (!watch->stopping)
		pthread_cond_timedwait(&watch->wake, &watch->lock.lock, &until);
	stopping = watch->stopping;
	mutex_unlock(&watch->lock);
	return !stopping;
}

static void *record_watch__thread(void *arg)
{
	struct record_watch *watch = arg;
	int steps, phase = 0;

	/* While threads share their fs_struct, none of them can enter a mount namespace. */
	unshare(CLONE_FS);

	do {
		mutex_lock(&watch->clients_lock);
		steps = record_watch__tick(watch, /*only_hurried=*/phase) ? HURRY : 1;
		mutex_unlock(&watch->clients_lock);
		phase = (phase + 1) % steps;
	} while (record_watch__sleep(watch, TICK_NS / steps));
	return NULL;
}

void record_watch__start(struct record_watch *watch)
{
	sigset_t all, old;

	if (!watch || list_empty(&watch->clients))
		return;

	/* A ring would otherwise be unmapped as soon as its tasks have exited. */
	for (int i = 0; i < watch->nr_rings; i++) {
		if (watch->rings[i].core.base)
			perf_mmap__get(&watch->rings[i].core);
	}
	watch->holds_rings = true;

	/* Signals are meant to wake the main thread. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	watch->has_thread = !pthread_create(&watch->thread, NULL, record_watch__thread, watch);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (!watch->has_thread)
		pr_debug("No thread to watch processes: they are seen when the recording ends\n");
}

void record_watch__stop(struct record_watch *watch)
{
	if (!watch || !watch->holds_rings)
		return;

	if (watch->has_thread) {
		mutex_lock(&watch->lock);
		watch->stopping = true;
		pthread_cond_signal(&watch->wake);
		mutex_unlock(&watch->lock);
		pthread_join(watch->thread, NULL);
	}
	record_watch__tick(watch, /*only_hurried=*/false);

	watch->holds_rings = false;
	for (int i = 0; i < watch->nr_rings; i++) {
		if (watch->rings[i].core.base)
			perf_mmap__put(&watch->rings[i].core);
	}
}

void record_watch__emit(struct record_watch *watch, const union perf_event *event,
			pid_t pid, pid_t tid, u64 time)
{
	struct queued *entry = queued__new(event, time);

	if (entry) {
		entry->pid = pid;
		entry->tid = tid;
		record_watch__queue(watch, &watch->emitted, entry);
	}
}

static void record_watch__append_id(struct record_watch *watch, struct queued *entry)
{
	const struct perf_event_attr *attr = &evlist__first(watch->evlist)->core.attr;
	union perf_event *event = queued__event(entry);
	struct perf_sample sample = {
		.pid = entry->pid,
		.tid = entry->tid,
		/* An earlier time would be reported as an event out of order. */
		.time = entry->time ? max(entry->time, watch->flushed_time) : 0,
	};

	if (attr->sample_id_all) {
		void *id = (void *)event + event->header.size;

		event->header.size += perf_event__synthesize_id_sample(id, attr->sample_type,
								       &sample);
	}
}

int record_watch__flush(struct record_watch *watch,
			int (*write)(void *arg, union perf_event *event), void *arg)
{
	struct queued *entry;
	LIST_HEAD(emitted);
	int err = 0;
	u64 now;

	if (!watch)
		return 0;

	mutex_lock(&watch->lock);
	list_splice_init(&watch->emitted, &emitted);
	now = watch->latest_time;
	mutex_unlock(&watch->lock);

	list_for_each_entry(entry, &emitted, node) {
		record_watch__append_id(watch, entry);
		err = write(arg, queued__event(entry));
		if (err)
			break;
	}
	queue__free(&emitted);
	watch->flushed_time = now;
	return err;
}

void record_watch__add(struct record_watch *watch, struct record_watch_client *client)
{
	if (client && watch)
		list_add_tail(&client->node, &watch->clients);
	else if (client && client->delete)
		client->delete(client);
}

struct record_watch *record_watch__new(struct evlist *evlist, struct mmap *rings, int nr_rings)
{
	struct record_watch *watch;
	pthread_condattr_t attr;

	if (!rings)
		nr_rings = 0;

	watch = zalloc(sizeof(*watch) + nr_rings * sizeof(watch->cursors[0]));
	if (!watch)
		return NULL;

	watch->evlist = evlist;
	watch->rings = rings;
	watch->nr_rings = nr_rings;
	INIT_LIST_HEAD(&watch->clients);
	INIT_LIST_HEAD(&watch->seen);
	INIT_LIST_HEAD(&watch->emitted);
	mutex_init(&watch->clients_lock);
	mutex_init(&watch->lock);
	for (int i = 0; i < nr_rings; i++)
		mutex_init(&watch->cursors[i].lock);

	pthread_condattr_init(&attr);
	pthread_condattr_setclock(&attr, CLOCK_MONOTONIC);
	pthread_cond_init(&watch->wake, &attr);
	pthread_condattr_destroy(&attr);
	return watch;
}

void record_watch__delete(struct record_watch *watch)
{
	struct record_watch_client *client, *next;

	if (!watch)
		return;

	record_watch__stop(watch);
	list_for_each_entry_safe(client, next, &watch->clients, node) {
		if (client->delete)
			client->delete(client);
	}
	queue__free(&watch->seen);
	queue__free(&watch->emitted);
	for (int i = 0; i < watch->nr_rings; i++) {
		free(watch->cursors[i].unwrapped);
		mutex_destroy(&watch->cursors[i].lock);
	}
	pthread_cond_destroy(&watch->wake);
	mutex_destroy(&watch->lock);
	mutex_destroy(&watch->clients_lock);
	free(watch);
}
