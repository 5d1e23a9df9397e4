// SPDX-License-Identifier: GPL-2.0
/*
 * Look ahead in the ring buffers of a recording, and consume nothing.
 *
 * perf record reads a ring when it is half full, which can be long after a
 * process has gone. Side band events would come sooner, but would double the
 * file descriptors and the kernel's work for each mmap.
 *
 * There are two passes. The first finds the events of processes. Once one has
 * JIT memory, on whichever CPU, the second finds the addresses in its samples.
 */
#include "rings.h"

#include <stdlib.h>
#include <string.h>
#include <linux/bitops.h>
#include <linux/hash.h>
#include <linux/kernel.h>
#include <linux/list_sort.h>
#include <linux/zalloc.h>

#include "code-addresses.h"
#include "event.h"
#include "evlist.h"
#include "evsel.h"
#include "map-kind.h"
#include "mmap.h"
#include "mutex.h"
#include "process-table.h"
#include "ring-walk.h"
#include "sample.h"

#define RECENT_BITS		8
#define KNOWN_ADDRESS_BITS	13
#define ADDRESSES_AN_ENTRY	128
/* TID, TIME, ID, STREAM_ID, CPU and IDENTIFIER. */
#define MAX_ID_SAMPLE		(6 * sizeof(u64))

struct ring_cursor {
	struct perf_mmap *ring;
	/* Held while the ring is scanned, so that its space is not given back meanwhile. */
	struct mutex lock;
	/* The heads that the two passes have reached. Space up to read_pos may be given back. */
	u64 pos, address_pos, read_pos;
	/* The filter's, as of the last second pass. */
	unsigned int nr_late;
	/* The pages queued as sampled since the last ring_peek__take(), mixed with their pids. */
	u64 recent[1 << RECENT_BITS];
	/* Some of the addresses that were queued, each mixed with its pid and the epoch. */
	u64 known[1 << KNOWN_ADDRESS_BITS];
	u64 copy[PERF_SAMPLE_MAX_SIZE / sizeof(u64)];
};

struct ring_peek {
	struct evlist *evlist;
	struct mmap *rings, *overwrite_rings;
	int nr_rings;
	bool holds_rings;
	struct jit_filter *filter;
	/* It changes when a pid may be another process's, or the addresses are needed again. */
	u32 epoch;

	/* Guards the two fields below. */
	struct mutex lock;
	u64 time;
	struct list_head queue;

	/* Those of the rings, then those of the overwrite_rings. NULL where none is mapped. */
	struct ring_cursor *cursors[];
};

/* The cursors of the rings that are held, from place @i on. */
static struct ring_cursor *ring_peek__next(struct ring_peek *peek, int *i)
{
	struct ring_cursor *cursor = NULL;

	while (!cursor && peek->holds_rings && *i < 2 * peek->nr_rings)
		cursor = peek->cursors[(*i)++];
	return cursor;
}

struct queued_event *queued_event__new(const union perf_event *event, u64 time)
{
	struct queued_event *entry = malloc(sizeof(*entry) + event->header.size + MAX_ID_SAMPLE);

	if (entry) {
		*entry = (struct queued_event){ .time = time };
		memcpy(entry->event, event, event->header.size);
	}
	return entry;
}

/* With no memory the watch misses an entry, which costs names but no samples. */
static void queue_sampled(struct list_head *queue, pid_t pid, u64 time, u64 ip,
			  const u64 *addresses, u32 nr)
{
	struct queued_event *entry = malloc(sizeof(*entry) + nr * sizeof(*addresses));

	if (!entry)
		return;

	*entry = (struct queued_event){
		.time = time, .sampled_pid = pid, .nr_addresses = nr, .ip = ip,
	};
	for (u32 i = 0; i < nr; i++)
		entry->event[i] = addresses[i];
	list_add_tail(&entry->node, queue);
}

void queued_events__free(struct list_head *queue)
{
	struct queued_event *entry, *next;

	list_for_each_entry_safe(entry, next, queue, node)
		free(entry);
}

static void ring_peek__queue(struct ring_peek *peek, struct list_head *seen, u64 time)
{
	mutex_lock(&peek->lock);
	list_splice_tail(seen, &peek->queue);
	peek->time = max(peek->time, time);
	mutex_unlock(&peek->lock);
}

static void ring_peek__note_memory(struct ring_peek *peek, const union perf_event *event)
{
	const struct perf_record_mmap2 *mmap2 = &event->mmap2;

	if (peek->filter && event->header.type == PERF_RECORD_MMAP2 &&
	    map_kind__may_be_jit(map_kind__classify(mmap2->filename, mmap2->prot, mmap2->flags)))
		jit_filter__add(peek->filter, mmap2->start, mmap2->len, /*is_late=*/false);
}

/* Only two fields are read: parsing whole samples would be a cost for every recording. */
static void ring_cursor__note_sample(struct ring_cursor *cursor, const struct evsel *evsel,
				     const union perf_event *event, u64 time,
				     struct list_head *queue)
{
	u64 type = evsel->core.attr.sample_type, ip = 0, key;
	int words_before = hweight64(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP));
	pid_t pid = 0;

	if (type & PERF_SAMPLE_TID)
		memcpy(&pid, &event->sample.array[words_before], sizeof(pid));
	if ((type & PERF_SAMPLE_IP) && !(type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK)))
		ip = event->sample.array[words_before - 1];

	key = (ip >> 12) ^ (u64)pid << 40;
	if (pid > 0 && cursor->recent[hash_64(key, RECENT_BITS)] != key) {
		cursor->recent[hash_64(key, RECENT_BITS)] = key;
		queue_sampled(queue, pid, time, ip, /*addresses=*/NULL, /*nr=*/0);
	}
}

static void ring_peek__find_events(struct ring_peek *peek, struct ring_cursor *cursor,
				   bool is_paused)
{
	u64 head = perf_mmap__read_head(cursor->ring), newest = 0;
	struct ring_walk walk = ring_walk__new(cursor->ring, cursor->pos, head, is_paused,
					       cursor->copy);
	union perf_event *event;
	LIST_HEAD(seen);

	while ((event = ring_walk__next(&walk))) {
		struct evsel *evsel = evlist__event2evsel(peek->evlist, event);
		/* Entries of equal time stay in the order of the queue: keep the oldest first. */
		struct list_head *before = cursor->ring->overwrite ? seen.next : &seen;
		struct queued_event *entry;
		u64 time = 0;

		if (!evsel)
			continue;

		evsel__parse_sample_timestamp(evsel, event, &time);
		newest = max(newest, time);
		if (event->header.type == PERF_RECORD_SAMPLE) {
			ring_cursor__note_sample(cursor, evsel, event, time, before);
		} else if (process_table__wants(event)) {
			entry = queued_event__new(event, time);
			if (entry)
				list_add_tail(&entry->node, before);
			ring_peek__note_memory(peek, event);
			if (event->header.type == PERF_RECORD_FORK)
				__atomic_fetch_add(&peek->epoch, 1, __ATOMIC_RELAXED);
		}
	}
	cursor->pos = head;
	ring_peek__queue(peek, &seen, newest);
}

struct address_finder {
	struct ring_cursor *cursor;
	struct perf_sample sample;
	u64 salt, found[ADDRESSES_AN_ENTRY];
	u32 nr_found;
	struct list_head seen;
};

static void address_finder__flush(struct address_finder *finder)
{
	u64 time = finder->sample.time == (u64)-1 ? 0 : finder->sample.time;

	if (finder->nr_found)
		queue_sampled(&finder->seen, finder->sample.pid, time, /*ip=*/0, finder->found,
			      finder->nr_found);
	finder->nr_found = 0;
}

static void address_finder__add(u64 addr, void *arg)
{
	struct address_finder *finder = arg;
	u64 key = addr ^ finder->salt;
	u64 *known = &finder->cursor->known[hash_64(key, KNOWN_ADDRESS_BITS)];

	if (*known == key)
		return;

	*known = key;
	finder->found[finder->nr_found++] = addr;
	if (finder->nr_found == ADDRESSES_AN_ENTRY)
		address_finder__flush(finder);
}

static void ring_peek__find_addresses(struct ring_peek *peek, struct ring_cursor *cursor,
				      bool is_paused)
{
	struct address_finder finder = { .cursor = cursor, .seen = LIST_HEAD_INIT(finder.seen) };
	u64 epoch = READ_ONCE(peek->epoch);
	union perf_event *event;
	struct ring_walk walk;

	if (!peek->filter || !READ_ONCE(peek->filter->is_used)) {
		cursor->address_pos = cursor->pos;
		return;
	}

	/* Go back for what the filter has kept out, or half a walk could not reach. */
	if (is_paused || cursor->nr_late != READ_ONCE(peek->filter->nr_late))
		cursor->address_pos = cursor->read_pos;
	cursor->nr_late = READ_ONCE(peek->filter->nr_late);

	walk = ring_walk__new(cursor->ring, cursor->address_pos, cursor->pos, is_paused,
			      cursor->copy);
	while ((event = ring_walk__next(&walk))) {
		/* Among the types that not every kernel has is the call chain that comes later. */
		bool may_have_addresses = event->header.type == PERF_RECORD_SAMPLE ||
					  event->header.type > PERF_RECORD_AUX_OUTPUT_HW_ID;
		struct evsel *evsel = evlist__event2evsel(peek->evlist, event);

		if (!may_have_addresses || !evsel ||
		    evsel__parse_sample(evsel, event, &finder.sample))
			continue;

		finder.salt = (epoch << 32 | finder.sample.pid) * GOLDEN_RATIO_64;
		if ((pid_t)finder.sample.pid > 0)
			perf_sample__visit_code_addresses(&finder.sample, peek->filter,
							  address_finder__add, &finder);
		address_finder__flush(&finder);
		perf_sample__exit(&finder.sample);
	}
	cursor->address_pos = cursor->pos;
	ring_peek__queue(peek, &finder.seen, /*time=*/0);
}

void ring_peek__scan(struct ring_peek *peek, struct mmap *ring)
{
	/* A ring that is overwritten is paused while it is read. */
	bool is_paused = ring->core.overwrite;
	struct ring_cursor *cursor = peek->cursors[is_paused ?
		peek->nr_rings + (ring - peek->overwrite_rings) : ring - peek->rings];

	if (!peek->holds_rings || !cursor)
		return;

	mutex_lock(&cursor->lock);
	ring_peek__find_events(peek, cursor, is_paused);
	ring_peek__find_addresses(peek, cursor, is_paused);
	cursor->read_pos = cursor->pos;
	mutex_unlock(&cursor->lock);
}

void ring_peek__add(struct ring_peek *peek, const union perf_event *event)
{
	const struct perf_record_mmap2 *mmap2 = &event->mmap2;
	struct queued_event *entry;
	LIST_HEAD(seen);

	ring_peek__note_memory(peek, event);
	/* The table needs only files: the synthesis has dealt with moved text in other memory. */
	if (event->header.type == PERF_RECORD_MMAP2 &&
	    !map_kind__is_file(map_kind__classify(mmap2->filename, mmap2->prot, mmap2->flags)))
		return;

	entry = queued_event__new(event, /*time=*/0);
	if (entry)
		list_add(&entry->node, &seen);
	ring_peek__queue(peek, &seen, /*time=*/0);
}

static int queued_event__cmp(void *priv __maybe_unused, const struct list_head *a,
			     const struct list_head *b)
{
	return list_entry(a, struct queued_event, node)->time >
	       list_entry(b, struct queued_event, node)->time;
}

u64 ring_peek__take(struct ring_peek *peek, struct list_head *batch)
{
	/*
	 * Rings are scanned in turn, so one scan can find an exit and miss its fork on
	 * another CPU. A second scan finds whatever led to the events of the first.
	 */
	u64 time = ring_peek__time_now(peek);
	struct queued_event *entry, *next;
	struct ring_cursor *cursor;

	for (int i = 0; (cursor = ring_peek__next(peek, &i)); ) {
		mutex_lock(&cursor->lock);
		ring_peek__find_events(peek, cursor, /*is_paused=*/false);
		memset(cursor->recent, 0, sizeof(cursor->recent));
		mutex_unlock(&cursor->lock);
	}
	for (int i = 0; (cursor = ring_peek__next(peek, &i)); ) {
		mutex_lock(&cursor->lock);
		ring_peek__find_addresses(peek, cursor, /*is_paused=*/false);
		mutex_unlock(&cursor->lock);
	}

	mutex_lock(&peek->lock);
	list_for_each_entry_safe(entry, next, &peek->queue, node) {
		if (entry->time <= time)
			list_move_tail(&entry->node, batch);
	}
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

u64 ring_peek__time_now(struct ring_peek *peek)
{
	struct ring_cursor *cursor;

	for (int i = 0; (cursor = ring_peek__next(peek, &i)); ) {
		mutex_lock(&cursor->lock);
		ring_peek__find_events(peek, cursor, /*is_paused=*/false);
		mutex_unlock(&cursor->lock);
	}
	return ring_peek__time(peek);
}

void ring_peek__want_addresses(struct ring_peek *peek, struct jit_filter *filter)
{
	peek->filter = filter;
}

void ring_peek__rewind(struct ring_peek *peek)
{
	struct ring_cursor *cursor;

	__atomic_fetch_add(&peek->epoch, 1, __ATOMIC_RELAXED);
	for (int i = 0; (cursor = ring_peek__next(peek, &i)); ) {
		mutex_lock(&cursor->lock);
		cursor->read_pos = cursor->ring->prev;
		cursor->address_pos = cursor->read_pos;
		mutex_unlock(&cursor->lock);
	}
}

bool ring_peek__can_wait(struct ring_peek *peek)
{
	struct ring_cursor *cursor;

	for (int i = 0; (cursor = ring_peek__next(peek, &i)); ) {
		struct perf_mmap *ring = cursor->ring;
		u64 unread = perf_mmap__read_head(ring) - ring->prev;

		if (!ring->overwrite && unread > (u64)ring->mask / 8)
			return false;
	}
	return true;
}

void ring_peek__hold(struct ring_peek *peek, bool hold)
{
	for (int i = 0; hold != peek->holds_rings && i < 2 * peek->nr_rings; i++) {
		if (peek->cursors[i])
			(hold ? perf_mmap__get : perf_mmap__put)(peek->cursors[i]->ring);
	}
	peek->holds_rings = hold;
}

struct ring_peek *ring_peek__new(struct evlist *evlist, struct mmap *rings,
				 struct mmap *overwrite_rings, int nr_rings)
{
	struct ring_peek *peek = zalloc(sizeof(*peek) + 2 * nr_rings * sizeof(peek->cursors[0]));

	if (!peek)
		return NULL;

	peek->evlist = evlist;
	peek->rings = rings;
	peek->overwrite_rings = overwrite_rings;
	peek->nr_rings = nr_rings;
	mutex_init(&peek->lock);
	INIT_LIST_HEAD(&peek->queue);

	for (int i = 0; i < 2 * nr_rings; i++) {
		struct mmap *array = i < nr_rings ? rings : overwrite_rings;

		if (!array || !array[i % nr_rings].core.base)
			continue;

		peek->cursors[i] = zalloc(sizeof(struct ring_cursor));
		if (!peek->cursors[i]) {
			ring_peek__delete(peek);
			return NULL;
		}
		peek->cursors[i]->ring = &array[i % nr_rings].core;
		mutex_init(&peek->cursors[i]->lock);
	}
	return peek;
}

void ring_peek__delete(struct ring_peek *peek)
{
	queued_events__free(&peek->queue);
	for (int i = 0; i < 2 * peek->nr_rings; i++) {
		if (peek->cursors[i])
			mutex_destroy(&peek->cursors[i]->lock);
		free(peek->cursors[i]);
	}
	mutex_destroy(&peek->lock);
	free(peek);
}
