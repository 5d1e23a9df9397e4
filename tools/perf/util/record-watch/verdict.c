// SPDX-License-Identifier: GPL-2.0
/*
 * Decide what a live process has mapped.
 *
 * The event tells all but one thing: whether code that replaces a file's is a
 * copy of it. Such a mapping is a suspect. The process is scanned as if perf
 * attached to it, and what the scan finds there follows the event as a record.
 */
#include "verdict.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <linux/kernel.h>
#include <linux/time64.h>

#include "event.h"
#include "map-kind.h"
#include "moved-text/marks.h"
#include "process-table.h"
#include "time-utils.h"
#include "util.h"

/* A program may map the memory first and fill it later. Look again, for a second or so. */
#define FIRST_DELAY_NS	(10 * NSEC_PER_MSEC)
#define MAX_TRIES	8
/* A JIT in an unloaded library's place makes suspects all the time. After so many, they wait. */
#define MAX_EAGER_SCANS	4

struct suspect {
	u64 start, end, time;
	int tries;
};

void watched_text__clear(struct watched_text *text)
{
	list_del(&text->node);
	address_ranges__exit(&text->ranges);
	moved_text_scan__exit(&text->scan);
	free(text->suspects);
	*text = (struct watched_text){};
	INIT_LIST_HEAD(&text->node);
}

static bool watched_text__suspect(struct watched_text *text, struct process_table *table,
				  u64 start, u64 end, u64 time)
{
	if (realloc_array_as_needed(text->suspects, text->suspects_allocated, text->nr_suspects,
				    NULL))
		return false;

	text->suspects[text->nr_suspects++] = (struct suspect){ start, end, time, 0 };
	if (list_empty(&text->node))
		list_add_tail(&text->node, &table->suspected);
	if (text->scans_in_vain < MAX_EAGER_SCANS)
		text->next_scan = 0;
	return true;
}

/* Returns false if it is too soon for another scan. */
static bool watched_process__scan(struct watched_process *process)
{
	struct watched_text *text = &process->text;

	if (!text->is_scanned && rdclock() >= text->next_scan) {
		moved_text_scan__read(&text->scan, /*root_dir=*/"", process->pid);
		moved_text_scan__find(&text->scan, /*root_dir=*/"", process->pid);
		text->is_scanned = true;
	}
	return text->is_scanned;
}

static bool overlaps(const struct perf_record_mmap2 *record, u64 start, u64 end)
{
	return record->start < end && start < record->start + record->len;
}

static bool is_corrected(const struct moved_text_scan *scan, u64 start, u64 end)
{
	for (size_t i = 0; i < scan->nr_found; i++) {
		if ((scan->found[i]->flags & MOVED_TEXT__CORRECTION) &&
		    overlaps(scan->found[i], start, end))
			return true;
	}
	return false;
}

enum verdict watched_process__judge(struct watched_process *process, struct process_table *table,
				    const struct perf_record_mmap2 *event, u64 time)
{
	enum map_kind kind = map_kind__classify(event->filename, event->prot, event->flags);
	u64 start = event->start, end = start + event->len;
	struct watched_text *text = &process->text;

	/* A synthesized correction is followed by its overlay, whose verdict cannot wait. */
	if (event->flags & MOVED_TEXT__CORRECTION)
		text->next_scan = 0;

	if (!moved_text__is_overlay(event->filename, event->prot, event->flags))
		address_ranges__add(&text->ranges, start, end);
	else if (moved_text__enabled && address_ranges__overlap(&text->ranges, start, end) &&
		 watched_text__suspect(text, table, start, end, time) &&
		 watched_process__scan(process) && is_corrected(&text->scan, start, end))
		return VERDICT__MOVED_TEXT;

	if (!map_kind__may_be_jit(kind))
		return VERDICT__FILE;

	/* No loader maps code shared, so that is an object file only if the kernel saw it to be. */
	if (kind == MAP_KIND__JIT ||
	    ((event->flags & MAP_SHARED) && !(event->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID)))
		return VERDICT__JIT;
	return VERDICT__FILE_OR_JIT;
}

void watched_process__inherit_text(struct watched_process *child,
				   const struct watched_process *parent,
				   struct process_table *table)
{
	const struct watched_text *text = &parent->text;

	watched_text__clear(&child->text);
	for (size_t i = 0; i < text->ranges.nr; i++)
		address_ranges__add(&child->text.ranges, text->ranges.at[i].start,
				    text->ranges.at[i].end);

	/* A daemon's parent exits before it can be scanned, so the child has to be. */
	for (size_t i = 0; i < text->nr_suspects; i++)
		watched_text__suspect(&child->text, table, text->suspects[i].start,
				      text->suspects[i].end, child->forked_at);
}

/* Returns whether the suspect's bytes differ from the file's. */
static bool watched_text__emit(struct watched_text *text, struct process_table *table,
			       const struct suspect *suspect)
{
	bool differs = false;

	for (size_t i = 0; i < text->scan.nr_found; i++) {
		const struct perf_record_mmap2 *record = text->scan.found[i];

		if (!overlaps(record, suspect->start, suspect->end))
			continue;

		/*
		 * A refusal on the first try may be followed by a correction on a later
		 * one, so the correction gets the later time. Other refusals say only
		 * that evidence is lacking, and a reader may do better from the events.
		 */
		if (record->flags & MOVED_TEXT__CORRECTION) {
			table->emit(table, record, suspect->time + 2);
			text->scans_in_vain = 0;
		} else if (moved_text_refusal__from_flags(record->flags) == MOVED_TEXT__DIFFERS) {
			if (!suspect->tries)
				table->emit(table, record, suspect->time + 1);
			differs = true;
		}
	}
	return differs;
}

void process_table__settle_suspects(struct process_table *table)
{
	struct watched_process *process, *next;

	list_for_each_entry_safe(process, next, &table->suspected, text.node) {
		struct watched_text *text = &process->text;
		size_t kept = 0;

		if (!watched_process__scan(process))
			continue;

		text->scans_in_vain = min(text->scans_in_vain + 1, MAX_TRIES);
		for (size_t i = 0; i < text->nr_suspects; i++) {
			struct suspect suspect = text->suspects[i];

			/* With no time, a record could not be put after the suspect's event. */
			if (suspect.time && watched_text__emit(text, table, &suspect) &&
			    ++suspect.tries < MAX_TRIES)
				text->suspects[kept++] = suspect;
		}
		text->nr_suspects = kept;
		if (!kept)
			list_del_init(&text->node);

		moved_text_scan__exit(&text->scan);
		text->is_scanned = false;
		text->next_scan = rdclock() + (FIRST_DELAY_NS << text->scans_in_vain) / 2;
	}
}
