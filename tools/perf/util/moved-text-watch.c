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

#include "address-ranges.h"
#include "event.h"
#include "hashmap-long.h"
#include "machine.h"
#include "moved-text.h"
#include "moved-text-scan.h"
#include "record-watch.h"
#include "sample.h"
#include "thread.h"
#include "time-utils.h"
#include "util.h"

/* The first event can come before the copy. Look again, for a second or so. */
#define FIRST_DELAY_NS	(10 * NSEC_PER_MSEC)
#define MAX_TRIES	8
/* After so many scans in vain it is a JIT, whose every event need not be hurried. */
#define MAX_EAGER_SCANS	4

struct suspect {
	u64 start, end, time;
	int tries;
	bool differs;
};

struct process {
	pid_t pid;
	struct moved_text_watch *watch;
	/* Where files have had code since the last exec. */
	struct address_ranges text;
	struct suspect *suspects;
	size_t nr_suspects, suspects_allocated;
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

static void process__delete(struct process *process)
{
	list_del(&process->node);
	address_ranges__exit(&process->text);
	free(process->suspects);
	free(process);
}

static void process__suspect(struct process *process, u64 start, u64 end, u64 time)
{
	/* With no memory it is dropped, which only costs names. */
	if (realloc_array_as_needed(process->suspects, process->suspects_allocated,
				    process->nr_suspects, NULL))
		return;

	process->suspects[process->nr_suspects++] = (struct suspect){
		.start = start, .end = end, .time = time,
	};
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

	for (size_t i = 0; i < process->nr_suspects; i++) {
		struct suspect *suspect = &process->suspects[i];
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
	size_t kept = 0;

	process->scans_in_vain = min(process->scans_in_vain + 1, MAX_TRIES);
	moved_text_scan__read(&scan, /*root_dir=*/"", process->pid);
	moved_text_scan__find(&scan, /*root_dir=*/"", process->pid, process__found, process);
	moved_text_scan__exit(&scan);

	for (size_t i = 0; i < process->nr_suspects; i++) {
		struct suspect suspect = process->suspects[i];

		if (suspect.differs && ++suspect.tries < MAX_TRIES) {
			suspect.differs = false;
			process->suspects[kept++] = suspect;
		}
	}
	process->nr_suspects = kept;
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
		address_ranges__add(&child->text, parent->text.at[i].start, parent->text.at[i].end);
	/* The parent of a daemon is gone before it can be scanned. */
	for (size_t i = 0; i < parent->nr_suspects; i++) {
		const struct suspect *suspect = &parent->suspects[i];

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

struct moved_text_watch *moved_text_watch__new(struct machine *machine)
{
	struct moved_text_watch *watch = moved_text__enabled ? zalloc(sizeof(*watch)) : NULL;

	if (watch) {
		watch->machine = machine;
		hashmap__init(&watch->processes, long_hash, long_equal, /*ctx=*/NULL);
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
		address_ranges__add(&process->text, mmap2->start, end);
	else if (time && address_ranges__overlap(&process->text, mmap2->start, end))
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
