// SPDX-License-Identifier: GPL-2.0
/*
 * Check text that moves while perf is running, as long as /proc can tell.
 *
 * An event that maps new code over a file's makes a suspect. The process is
 * then scanned, and what the scan finds there follows the event as a record.
 */
#include "moved-text-watch.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <linux/err.h>
#include <linux/kernel.h>
#include <linux/list.h>
#include <linux/time64.h>
#include <linux/zalloc.h>

#include "event.h"
#include "hashmap.h"
#include "machine.h"
#include "moved-text.h"
#include "moved-text-scan.h"
#include "record-watch.h"
#include "sample.h"
#include "thread.h"
#include "time-utils.h"

/* The first event can come before the copy. Look again, for a second or so. */
#define FIRST_DELAY_NS	(10 * NSEC_PER_MSEC)
#define MAX_TRIES	8
/* After so many scans in vain it is a JIT, whose every event need not be hurried. */
#define MAX_EAGER_SCANS	4

struct range {
	u64 start, end;
	/* The rest is for suspects. */
	u64 time;
	int tries;
	bool differs;
};

struct ranges {
	struct range *at;
	size_t nr, allocated;
};

struct process {
	pid_t pid;
	struct moved_text_watch *watch;
	/* Where files have had code since the last exec. */
	struct ranges text;
	struct ranges suspects;
	/* In the watch's list while there are suspects. */
	struct list_head node;
	u64 next_scan;
	int scans_in_vain;
};

struct moved_text_watch {
	struct record_watch_client client;
	/* Records go to one of these two. */
	struct record_watch *record_watch;
	struct machine *machine;

	struct hashmap processes;
	struct list_head suspected;
};

/* With no memory a range is dropped, which only costs names. */
static void ranges__add(struct ranges *ranges, u64 start, u64 end, u64 time)
{
	if (ranges->nr == ranges->allocated) {
		size_t allocated = ranges->allocated * 2 ?: 8;
		struct range *at = realloc(ranges->at, allocated * sizeof(*at));

		if (!at)
			return;
		ranges->at = at;
		ranges->allocated = allocated;
	}
	ranges->at[ranges->nr++] = (struct range) { .start = start, .end = end, .time = time };
}

/* Returns the index of the first range that ends after @addr, if they are sorted. */
static size_t ranges__search(const struct ranges *ranges, u64 addr)
{
	size_t low = 0, high = ranges->nr;

	while (low < high) {
		size_t mid = low + (high - low) / 2;

		if (ranges->at[mid].end > addr)
			high = mid;
		else
			low = mid + 1;
	}
	return low;
}

/* Add a range, and keep them all sorted and apart. */
static void ranges__merge(struct ranges *ranges, u64 start, u64 end)
{
	size_t first = ranges__search(ranges, start ? start - 1 : 0), last = first;
	size_t nr = ranges->nr;

	for (; last < nr && ranges->at[last].start <= end; last++) {
		start = min(start, ranges->at[last].start);
		end = max(end, ranges->at[last].end);
	}
	if (first == last) {
		ranges__add(ranges, start, end, /*time=*/0);
		if (ranges->nr == nr)
			return;
	}
	memmove(&ranges->at[first + 1], &ranges->at[last], (nr - last) * sizeof(*ranges->at));
	ranges->at[first] = (struct range) { .start = start, .end = end };
	ranges->nr = first + 1 + nr - last;
}

static bool ranges__overlap(const struct ranges *ranges, u64 start, u64 end)
{
	size_t i = ranges__search(ranges, start);

	return i < ranges->nr && ranges->at[i].start < end;
}

static void process__delete(struct process *process)
{
	list_del(&process->node);
	free(process->text.at);
	free(process->suspects.at);
	free(process);
}

static void process__suspect(struct process *process, u64 start, u64 end, u64 time)
{
	ranges__add(&process->suspects, start, end, time);
	if (list_empty(&process->node))
		list_add_tail(&process->node, &process->watch->suspected);
	if (process->scans_in_vain < MAX_EAGER_SCANS)
		process->next_scan = 0;
}

static void moved_text_watch__emit(struct moved_text_watch *watch, union perf_event *event,
				   u64 time)
{
	struct perf_sample sample = { .cpumode = PERF_RECORD_MISC_USER };

	if (watch->machine)
		machine__process_mmap2_event(watch->machine, event, &sample);
	else
		record_watch__emit(watch->record_watch, event, event->mmap2.pid, event->mmap2.tid,
				   time);
}

static int process__found(const struct perf_record_mmap2 *piece, void *data)
{
	enum moved_text_refusal refusal = moved_text_refusal__from_flags(piece->flags);
	struct process *process = data;
	union perf_event event;

	/* A lack of evidence must not overrule what a reader can tell from the events. */
	if (refusal && refusal != MOVED_TEXT__DIFFERS)
		return 0;

	for (size_t i = 0; i < process->suspects.nr; i++) {
		struct range *suspect = &process->suspects.at[i];
		u64 start = max_t(u64, suspect->start, piece->start);
		u64 end = min_t(u64, suspect->end, (piece->start + piece->len));

		if (start >= end)
			continue;

		suspect->differs |= !!refusal;
		if (refusal && suspect->tries)
			continue;

		memcpy(&event, piece, piece->header.size);
		event.mmap2.start = start;
		event.mmap2.len = end - start;
		if (!refusal || piece->ino)
			event.mmap2.pgoff += start - piece->start;
		if (!refusal)
			process->scans_in_vain = 0;
		/* If the copy is finished later, that record has to win. */
		moved_text_watch__emit(process->watch, &event, suspect->time + (refusal ? 1 : 2));
	}
	return 0;
}

static void process__scan(struct process *process)
{
	struct moved_text_scan scan = {};
	struct ranges *suspects = &process->suspects;
	size_t kept = 0;

	process->scans_in_vain = min(process->scans_in_vain + 1, MAX_TRIES);
	moved_text_scan__read(&scan, /*root_dir=*/"", process->pid);
	moved_text_scan__find(&scan, /*root_dir=*/"", process->pid, process__found, process);
	moved_text_scan__exit(&scan);

	for (size_t i = 0; i < suspects->nr; i++) {
		struct range suspect = suspects->at[i];

		if (suspect.differs && ++suspect.tries < MAX_TRIES) {
			suspect.differs = false;
			suspects->at[kept++] = suspect;
		}
	}
	suspects->nr = kept;
	if (!kept)
		list_del_init(&process->node);
	process->next_scan = rdclock() + (FIRST_DELAY_NS << process->scans_in_vain) / 2;
}

static void moved_text_watch__scan(struct moved_text_watch *watch)
{
	struct process *process, *next;

	list_for_each_entry_safe(process, next, &watch->suspected, node) {
		if (rdclock() >= process->next_scan)
			process__scan(process);
	}
}

static struct process *moved_text_watch__find(struct moved_text_watch *watch, pid_t pid)
{
	struct process *process;

	return hashmap__find(&watch->processes, pid, &process) ? process : NULL;
}

static struct process *moved_text_watch__findnew(struct moved_text_watch *watch, pid_t pid)
{
	struct process *process = moved_text_watch__find(watch, pid);

	if (process)
		return process;

	process = zalloc(sizeof(*process));
	if (!process)
		return NULL;

	process->pid = pid;
	process->watch = watch;
	INIT_LIST_HEAD(&process->node);
	if (hashmap__add(&watch->processes, pid, process))
		zfree(&process);
	return process;
}

static void moved_text_watch__forget(struct moved_text_watch *watch, pid_t pid)
{
	struct process *process;

	if (hashmap__delete(&watch->processes, pid, NULL, &process))
		process__delete(process);
}

static void moved_text_watch__fork(struct moved_text_watch *watch, pid_t ppid, pid_t pid, u64 time)
{
	struct process *child, *parent = moved_text_watch__find(watch, ppid);

	moved_text_watch__forget(watch, pid);
	child = parent ? moved_text_watch__findnew(watch, pid) : NULL;
	if (!child)
		return;

	for (size_t i = 0; i < parent->text.nr; i++)
		ranges__add(&child->text, parent->text.at[i].start, parent->text.at[i].end, 0);
	/* The parent of a daemon is gone before it can be scanned. */
	for (size_t i = 0; i < parent->suspects.nr; i++) {
		const struct range *suspect = &parent->suspects.at[i];

		process__suspect(child, suspect->start, suspect->end, time);
	}
}

static void moved_text_watch__task_event(struct moved_text_watch *watch,
					 const union perf_event *event, u64 time)
{
	const struct perf_record_fork *task = &event->fork;
	u16 misc = event->header.misc;

	if (event->header.type == PERF_RECORD_COMM && (misc & PERF_RECORD_MISC_COMM_EXEC))
		moved_text_watch__forget(watch, event->comm.pid);
	else if (event->header.type == PERF_RECORD_EXIT && task->pid == task->tid)
		moved_text_watch__forget(watch, task->pid);
	else if (event->header.type == PERF_RECORD_FORK && task->pid != task->ppid &&
		 !(misc & PERF_RECORD_MISC_FORK_EXEC))
		moved_text_watch__fork(watch, task->ppid, task->pid, time);
}

static size_t pid_hash(long pid, void *ctx __maybe_unused)
{
	return pid;
}

static bool pid_equal(long a, long b, void *ctx __maybe_unused)
{
	return a == b;
}

struct moved_text_watch *moved_text_watch__new(struct machine *machine)
{
	struct moved_text_watch *watch = moved_text__enabled ? zalloc(sizeof(*watch)) : NULL;

	if (watch) {
		watch->machine = machine;
		hashmap__init(&watch->processes, pid_hash, pid_equal, /*ctx=*/NULL);
		INIT_LIST_HEAD(&watch->suspected);
	}
	return watch;
}

void moved_text_watch__delete(struct moved_text_watch *watch)
{
	struct hashmap_entry *entry;
	size_t bucket;

	if (!watch)
		return;

	hashmap__for_each_entry((&watch->processes), entry, bucket)
		process__delete(entry->pvalue);
	hashmap__clear(&watch->processes);
	free(watch);
}

void moved_text_watch__process(struct moved_text_watch *watch, const union perf_event *event)
{
	const struct perf_record_mmap2 *mmap2 = &event->mmap2;
	struct process *process;
	struct thread *thread;

	if (!watch)
		return;

	/* A scan has to come after the suspect's event, and before the samples in it. */
	if (event->header.type == PERF_RECORD_SAMPLE)
		moved_text_watch__scan(watch);

	moved_text_watch__task_event(watch, event, /*time=*/0);
	if (event->header.type != PERF_RECORD_MMAP2 ||
	    !moved_text__is_overlay(mmap2->filename, mmap2->prot, mmap2->flags))
		return;

	thread = machine__find_thread(watch->machine, mmap2->pid, mmap2->tid);
	if (thread && moved_text__covers_text(thread, mmap2->start, mmap2->start + mmap2->len)) {
		process = moved_text_watch__findnew(watch, mmap2->pid);
		if (process)
			process__suspect(process, mmap2->start, mmap2->start + mmap2->len, 0);
	}
	thread__put(thread);
}

static struct moved_text_watch *client__watch(struct record_watch_client *client)
{
	return container_of(client, struct moved_text_watch, client);
}

static void client__event(struct record_watch_client *client, const union perf_event *event,
			  u64 time)
{
	struct moved_text_watch *watch = client__watch(client);
	const struct perf_record_mmap2 *mmap2 = &event->mmap2;
	struct process *process;
	u64 end;

	if (event->header.type != PERF_RECORD_MMAP2) {
		moved_text_watch__task_event(watch, event, time);
		return;
	}

	process = moved_text_watch__findnew(watch, mmap2->pid);
	if (!process)
		return;

	/* With no time, a record could not be put after its event. */
	end = mmap2->start + mmap2->len;
	if (!moved_text__is_overlay(mmap2->filename, mmap2->prot, mmap2->flags))
		ranges__merge(&process->text, mmap2->start, end);
	else if (time && ranges__overlap(&process->text, mmap2->start, end))
		process__suspect(process, mmap2->start, end, time);
}

static void client__tick(struct record_watch_client *client, u64 now __maybe_unused)
{
	moved_text_watch__scan(client__watch(client));
}

static void client__delete(struct record_watch_client *client)
{
	moved_text_watch__delete(client__watch(client));
}

struct record_watch_client *moved_text_watch__new_client(struct record_watch *record_watch)
{
	struct moved_text_watch *watch = moved_text_watch__new(/*machine=*/NULL);

	if (!watch)
		return NULL;

	watch->record_watch = record_watch;
	watch->client.event = client__event;
	watch->client.tick = client__tick;
	watch->client.delete = client__delete;
	return &watch->client;
}
