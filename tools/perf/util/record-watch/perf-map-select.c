// SPDX-License-Identifier: GPL-2.0
/*
 * Put those lines of a perf map into the recording that its samples hit.
 *
 * A line that is left out must not let an older one take its place. So for each address
 * that is wanted, the recording gets every line that covered it while that could matter:
 *
 *	a new address	is looked up in the index, back to a line that is old enough
 *	a new line	is compared with the addresses so far
 *
 * Where that cannot be kept up, the process gives up, and the recording says from when.
 */
#include "perf-map-select.h"

#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/zalloc.h>

#include "debug.h"
#include "selector.h"
#include "time-utils.h"
#include "util.h"

#define NO_MEMORY	"perf record had too little memory for them"
#define NO_SPACE	"perf record had too little space for them"
#define NO_FDS		"perf record had too few file descriptors"

static bool selection__has_given_up(const struct selection *selection)
{
	return selection->facts.gap[0];
}

void selection__give_up(struct selection *selection, const char *why, u64 since)
{
	if (selection__has_given_up(selection))
		return;

	strlcpy(selection->facts.gap, why, sizeof(selection->facts.gap));
	selection->facts.complete_until = selection->has_been_current ? since : 0;
}

void selection__write_facts(struct selection *selection, bool is_last)
{
	const struct process_facts *facts = &selection->facts;

	if (!selection->output.id.nr_records &&
	    !(selection->is_sampled && (facts->has_map || facts->refusal[0] ||
					(facts->parent && selection->wanted.nr))))
		return;

	names_output__facts(&selection->selector->output, &selection->output, facts, is_last);
	if (selection->has_warned || !(facts->gap[0] || (is_last && facts->refusal[0])))
		return;

	selection->has_warned = true;
	if (facts->refusal[0])
		pr_warning("Not saving the perf map of process %d: %s\n",
			   facts->pid, facts->refusal);
	else
		pr_warning("Not saving all JIT names of process %d: %s\n", facts->pid, facts->gap);
}

/* @must_mark: If the name is gone, write the line with none, so that no older one stands in. */
static void selection__write_line(struct selection *selection, u32 entry, int fd, bool must_mark)
{
	struct perf_map_lines text;
	struct jit_line line;

	if (realloc_array_as_needed(selection->is_written, selection->is_written_allocated, entry,
				    NULL))
		selection__give_up(selection, NO_MEMORY, selection->work.since);
	if (selection__has_given_up(selection) || selection->is_written[entry])
		return;

	line = perf_map_index__line(selection->index, entry);
	perf_map_index__read_name(selection->index, fd, &text, &line);
	line.order += selection->first_order;
	if (line.absent_at < selection->joined.absent_at) {
		line.absent_at = selection->joined.absent_at;
		line.seen_at = selection->joined.seen_at;
	}
	if (line.name_len || must_mark) {
		selection->is_written[entry] = true;
		if (!names_output__line(&selection->selector->output, &selection->output, &line))
			selection__give_up(selection, NO_SPACE, selection->work.since);
	}
	perf_map_lines__exit(&text);
}

/* Returns the latest entry for @addr. */
static u32 selection__look_up(struct selection *selection, u64 addr, int fd, u64 floor)
{
	struct perf_map_index *index = selection->index;
	u32 nr_old = perf_map_index__nr_before(index, floor);
	u32 latest = perf_map_index__last(index, addr, index->nr);
	/* One old line names the samples. The one before tells that the address was reused. */
	int nr_old_wanted = 2;

	for (u32 entry = latest; entry != PERF_MAP_NO_ENTRY && !selection__has_given_up(selection);
	     entry = perf_map_index__last(index, addr, entry)) {
		selection__write_line(selection, entry, fd, selection->is_current);
		if (entry < nr_old && !--nr_old_wanted)
			break;
	}
	return latest;
}

void selection__name(struct selection *selection, u64 addr)
{
	selection__look_up(selection, addr, selection->work.fd, selection->work.since);
}

static void selection__forget_lines(struct selection *selection)
{
	struct selection_extra *extra = selection->selector->extra;

	if (extra && selection->extra_state)
		extra->reset(extra, selection);
	zfree(&selection->is_written);
	selection->is_written_allocated = 0;
	selection->fresh.nr = 0;
	selection->is_current = false;
	selection->nr_compared = 0;
}

void selection__leave_index(struct selection *selection)
{
	struct perf_map_index *index = selection->index;

	selection__forget_lines(selection);
	selection->index = NULL;
	if (!index)
		return;

	selection->first_order += index->nr_parsed;
	if (!--index->nr_users) {
		list_del(&index->node);
		perf_map_index__delete(index);
	}
}

static void selection__change_index(struct selection *selection)
{
	const struct selection_news *work = &selection->work;
	struct selector *selector = selection->selector;
	struct perf_map_index *index = selection->index;

	/* The latest samples may be from before the change, but their names are gone. */
	for (size_t i = 0; selection->is_current && i < selection->fresh.nr; i++)
		selection__look_up(selection, selection->fresh.at[i], /*fd=*/-1, work->since);

	if (index && index->version.dev == work->version.dev &&
	    index->version.ino == work->version.ino)
		index->is_stale = true;
	selection__leave_index(selection);

	list_for_each_entry(index, &selector->indexes, node) {
		if (!index->is_stale && index->from == work->from &&
		    index->version.ino == work->version.ino &&
		    perf_map_version__is_in(&index->version, work->fd)) {
			selection->index = index;
			break;
		}
	}
	if (!selection->index) {
		selection->index = perf_map_index__new(work->from, &selector->memory);
		if (!selection->index)
			return;
		list_add(&selection->index->node, &selector->indexes);
	}
	selection->index->nr_users++;
	selection->joined = work->nr_batches ? work->batches[0] : selection->joined;
}

static void selection__look_up_all_again(struct selection *selection)
{
	selection->fresh.nr = 0;
	if (!u64_array__add(&selection->fresh, selection->wanted.at, selection->wanted.nr))
		selection__give_up(selection, NO_MEMORY, selection->work.since);
}

void selection__begin_work(struct selection *selection)
{
	struct selection_news *work = &selection->work;
	struct process_facts *facts = &selection->facts;
	struct perf_map_index *index;

	/* The facts from map_absent_at on are the selection's to find out. */
	memcpy(facts, &work->facts, offsetof(struct process_facts, map_absent_at));
	memcpy(facts->refusal, work->facts.refusal, sizeof(facts->refusal));
	facts->has_map = work->facts.has_map;
	facts->has_code = selection->selector->extra;
	selection->is_sampled |= work->is_sampled;

	if (!selection__has_given_up(selection) &&
	    (work->is_short || !u64_array__merge(&selection->wanted, &work->addresses) ||
	     !u64_array__add(&selection->fresh, work->addresses.at, work->addresses.nr) ||
	     !budget__take(&selection->selector->memory, &selection->memory_used,
			   2 * work->addresses.nr * sizeof(u64))))
		selection__give_up(selection, NO_MEMORY, work->since);

	if (work->is_new_file)
		selection__change_index(selection);
	if (work->is_new_file || work->floor < selection->floor)
		selection__look_up_all_again(selection);
	selection->floor = min(selection->floor, work->floor);

	index = selection->index;
	for (size_t i = 0; index && i < work->nr_batches; i++) {
		if (!selection->first_order && !index->nr_parsed && !facts->map_absent_at &&
		    work->batches[i].end > index->from)
			facts->map_absent_at = work->batches[i].absent_at;
		perf_map_index__add_batch(index, work->batches[i]);
	}
	if (index && work->nr_batches && work->version.size >= index->version.size)
		index->version = work->version;
}

/* Returns false if the turn ended first. */
static bool selection__select(struct selection *selection, u64 turn_end)
{
	struct selector *selector = selection->selector;
	struct perf_map_index *index = selection->index;
	struct selection_extra *extra = selector->extra;
	int fd = selection->work.fd;

	/* All addresses are fresh for a new index, and of its lines most were replaced long ago. */
	if (!selection->is_current && !selection->nr_compared && !selector->takes_all)
		selection->nr_compared = index->nr;

	for (int i = 1; selection->nr_compared < index->nr; i++) {
		struct jit_line line = perf_map_index__range(index, selection->nr_compared++);

		if (selector->takes_all ||
		    u64_array__has_any(&selection->wanted, line.start, line.size)) {
			selection__write_line(selection, line.order, fd, selection->is_current);
			if (extra)
				extra->take(extra, selection, line.order);
		}
		if (!(i % 128) && rdclock() >= turn_end)
			return false;
	}

	while (selection->fresh.nr) {
		u64 addr = selection->fresh.at[--selection->fresh.nr];
		u32 latest = selection__look_up(selection, addr, fd, selection->floor);

		if (extra && latest != PERF_MAP_NO_ENTRY)
			extra->take(extra, selection, latest);
		if (rdclock() >= turn_end)
			return false;
	}

	selection->is_current |= !index->is_stale;
	selection->has_been_current |= selection->is_current;
	if (extra && selection->extra_state && !index->is_stale)
		extra->settle(extra, selection);
	return true;
}

bool selection__go_on(struct selection *selection, u64 turn_end)
{
	const struct selection_news *work = &selection->work;
	struct selector *selector = selection->selector;
	struct perf_map_index *index = selection->index;
	struct process_facts *facts = &selection->facts;

	if (selector->max_lag && rdclock() - work->clock > selector->max_lag)
		selection__give_up(selection, SELECTION_NO_TIME, work->since);

	while (index && work->fd >= 0 && perf_map_index__load(index, work->fd, &selector->filter)) {
		if (rdclock() >= turn_end)
			return false;
	}

	if (index && index->bad.count && !facts->remark[0])
		perf_map_bad_lines__describe(&index->bad, facts->remark, sizeof(facts->remark));
	if (facts->has_map && (!index || index->failure))
		selection__give_up(selection, index ? index->failure : NO_MEMORY, work->since);
	else if (index && work->fd < 0 && work->nr_batches)
		selection__give_up(selection, NO_FDS, work->since);

	selection__write_facts(selection, /*is_last=*/false);
	if (!index || !selection->output.id.nr_records || selection__has_given_up(selection) ||
	    facts->refusal[0])
		return true;
	return selection__select(selection, turn_end);
}

void selection__end_file(struct selection *selection)
{
	struct perf_map_index *index = selection->index;
	struct process_facts *facts = &selection->facts;

	if (index && index->bad.count)
		perf_map_bad_lines__describe(&index->bad, facts->remark, sizeof(facts->remark));
	selection__write_facts(selection, /*is_last=*/true);

	selection__forget_lines(selection);
	u64_array__exit(&selection->wanted);
	u64_array__exit(&selection->fresh);
	budget__give_back(&selection->selector->memory, &selection->memory_used);
	selection->output = (struct process_output){
		.id = { .pid = facts->pid, .serial = selection->output.id.serial },
	};
	selection->floor = UINT64_MAX;
	selection->is_sampled = false;
	memset(facts->gap, 0, sizeof(facts->gap));
}
