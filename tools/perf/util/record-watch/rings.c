// SPDX-License-Identifier: GPL-2.0
/*
 * Look ahead in the ring buffers of a recording, and consume nothing.
 *
 * perf record reads a ring when it is half full, which can be long after a
 * process has gone. Side band events would come sooner, but would double the
 * file descriptors and the kernel's work for each mmap.
 */
#include "rings.h"

#include <stdlib.h>
#include <string.h>
#include <internal/lib.h>
#include <linux/bitops.h>
#include <linux/kernel.h>
#include <linux/list_sort.h>
#include <linux/zalloc.h>

#include "event.h"
#include "evlist.h"
#include "evsel.h"
#include "mmap.h"
#include "mutex.h"
#include "process-table.h"

#define RECENT_PIDS	64
/* TID, TIME, ID, STREAM_ID, CPU and IDENTIFIER. */
#define MAX_ID_SAMPLE	(6 * sizeof(u64))

struct ring_cursor {
	/* Held while the ring is scanned, so that its space is not given back meanwhile. */
	struct mutex lock;
	u64 pos;
	/* The pids already queued as sampled since the last ring_peek__take(). */
	pid_t recent[RECENT_PIDS];
	/* Room for an event that wraps around the ring's end. */
	void *unwrapped;
};

struct ring_peek {
	struct evlist *evlist;
	struct mmap *rings;
	int nr_rings;
	bool holds_rings;

	/* Guards the two fields below. */
	struct mutex lock;
	u64 time;
	struct list_head queue;

	struct ring_cursor cursors[];
};

struct queued_event *queued_event__new(const union perf_event *event, u64 time)
{
	size_t size = event ? event->header.size + MAX_ID_SAMPLE : 0;
	struct queued_event *entry = malloc(sizeof(*entry) + size);

	if (entry)
		*entry = (struct queued_event){ .time = time };
	if (entry && event)
		memcpy(entry->event, event, event->header.size);
	return entry;
}

void queued_events__free(struct list_head *queue)
{
	struct queued_event *entry, *next;

	list_for_each_entry_safe(entry, next, queue, node)
		free(entry);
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

/* Only the pid is read: parsing whole samples would be a cost for every recording. */
static struct queued_event *ring_cursor__note_sample(struct ring_cursor *cursor,
						     const struct evsel *evsel,
						     const union perf_event *event, u64 time)
{
	u64 type = evsel->core.attr.sample_type;
	int words_before = hweight64(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP));
	struct queued_event *entry;
	pid_t pid = 0;

	if (type & PERF_SAMPLE_TID)
		memcpy(&pid, &event->sample.array[words_before], sizeof(pid));
	if (pid <= 0 || cursor->recent[pid % RECENT_PIDS] == pid)
		return NULL;

	cursor->recent[pid % RECENT_PIDS] = pid;
	entry = queued_event__new(/*event=*/NULL, time);
	if (entry)
		entry->sampled_pid = pid;
	return entry;
}

static void __ring_peek__scan(struct ring_peek *peek, int idx, bool ends_batch)
{
	struct ring_cursor *cursor = &peek->cursors[idx];
	struct perf_mmap *ring = &peek->rings[idx].core;
	union perf_event *event;
	u64 head, time = 0;
	LIST_HEAD(seen);

	if (!peek->holds_rings || !ring->base)
		return;

	mutex_lock(&cursor->lock);
	head = perf_mmap__read_head(ring);
	while ((event = ring_cursor__next(cursor, ring, head))) {
		bool is_sample = event->header.type == PERF_RECORD_SAMPLE;
		struct queued_event *entry;
		struct evsel *evsel;

		if (!is_sample && !process_table__wants(event))
			continue;

		evsel = evlist__event2evsel(peek->evlist, event);
		if (!evsel)
			continue;

		evsel__parse_sample_timestamp(evsel, event, &time);
		entry = is_sample ? ring_cursor__note_sample(cursor, evsel, event, time) :
				    queued_event__new(event, time);
		/* With no memory the watch misses an event, which costs names but no samples. */
		if (entry)
			list_add_tail(&entry->node, &seen);
	}
	if (ends_batch)
		memset(cursor->recent, 0, sizeof(cursor->recent));

	mutex_lock(&peek->lock);
	list_splice_tail(&seen, &peek->queue);
	peek->time = max(peek->time, time);
	mutex_unlock(&peek->lock);
	mutex_unlock(&cursor->lock);
}

void ring_peek__scan(struct ring_peek *peek, struct mmap *ring)
{
	/* The rings of --overwrite are another array, and the kernel reuses them at will. */
	if (!ring->core.overwrite)
		__ring_peek__scan(peek, ring - peek->rings, /*ends_batch=*/false);
}

void ring_peek__add(struct ring_peek *peek, const union perf_event *event)
{
	struct queued_event *entry = queued_event__new(event, /*time=*/0);

	mutex_lock(&peek->lock);
	if (entry)
		list_add_tail(&entry->node, &peek->queue);
	mutex_unlock(&peek->lock);
}

static int queued_event__cmp(void *priv __maybe_unused, const struct list_head *a,
			     const struct list_head *b)
{
	return list_entry(a, struct queued_event, node)->time >
	       list_entry(b, struct queued_event, node)->time;
}

u64 ring_peek__take(struct ring_peek *peek, struct list_head *batch)
{
	u64 time;

	for (int i = 0; i < peek->nr_rings; i++)
		__ring_peek__scan(peek, i, /*ends_batch=*/true);

	mutex_lock(&peek->lock);
	list_splice_init(&peek->queue, batch);
	time = peek->time;
	mutex_unlock(&peek->lock);

	list_sort(/*priv=*/NULL, batch, queued_event__cmp);
	return time;
}

u64 ring_peek__time(struct ring_peek *peek)
{
	u64 time;

	mutex_lock(&peek->lock);
	time = peek->time;
	mutex_unlock(&peek->lock);
	return time;
}

void ring_peek__hold(struct ring_peek *peek, bool hold)
{
	for (int i = 0; hold != peek->holds_rings && i < peek->nr_rings; i++) {
		if (peek->rings[i].core.base)
			(hold ? perf_mmap__get : perf_mmap__put)(&peek->rings[i].core);
	}
	peek->holds_rings = hold;
}

struct ring_peek *ring_peek__new(struct evlist *evlist, struct mmap *rings, int nr_rings)
{
	struct ring_peek *peek = zalloc(sizeof(*peek) + nr_rings * sizeof(peek->cursors[0]));

	if (!peek)
		return NULL;

	peek->evlist = evlist;
	peek->rings = rings;
	peek->nr_rings = rings ? nr_rings : 0;
	mutex_init(&peek->lock);
	INIT_LIST_HEAD(&peek->queue);
	for (int i = 0; i < peek->nr_rings; i++)
		mutex_init(&peek->cursors[i].lock);
	return peek;
}

void ring_peek__delete(struct ring_peek *peek)
{
	queued_events__free(&peek->queue);
	for (int i = 0; i < peek->nr_rings; i++) {
		free(peek->cursors[i].unwrapped);
		mutex_destroy(&peek->cursors[i].lock);
	}
	mutex_destroy(&peek->lock);
	free(peek);
}
