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
#include "dump-index.h"
#include "selector.h"
#include "strbuf.h"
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
	bool has_news = facts->has_map || facts->refusal[0] || selection->wanted.nr;

	if (!selection->output.id.nr_records && !(selection->is_sampled && has_news))
		return;

	names_output__facts(&selection->selector->output, &selection->output, facts,
			    &selection->text, is_last);
	if (selection->has_warned || !(facts->gap[0] || (is_last && facts->refusal[0])))
		return;

	selection->has_warned = true;
	if (facts->refusal[0])
		pr_warning("Not saving the %s of process %d: %s\n",
			   facts->is_dump ? "jitdump" : "perf map", facts->pid, facts->refusal);
	else
		pr_warning("Not saving all JIT names of process %d: %s\n", facts->pid, facts->gap);
}

static void selection__write(struct selection *selection, struct jit_line *line)
{
	line->order += selection->first_order;
	if (line->absent_at < selection->joined.absent_at) {
		line->absent_at = selection->joined.absent_at;
		line->seen_at = max(line->seen_at, selection->joined.seen_at);
	}
	if (!names_output__line(&selection->selector->output, &selection->output, line))
		selection__give_up(selection, NO_SPACE, selection->work.since);
}

static void selection__write_details(struct selection *selection, u32 entry, int fd)
{
	struct strbuf details = STRBUF_INIT;

	dump_content__details(&selection->index->dump->content, fd, entry, &details);
	names_output__details(&selection->selector->output, &selection->output,
			      selection->first_order + entry, details.buf, details.len);
	strbuf_release(&details);
}

/* If the name is gone, the line is written with none, so that no older one stands in. */
static void selection__write_line(struct selection *selection, u32 entry, int fd)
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
	selection->is_written[entry] = true;
	if (selection->index->dump && line.name_len)
		selection__write_details(selection, entry, fd);
	selection__write(selection, &line);
	perf_map_lines__exit(&text);
}

/*
 * Write the next line that @addr needs. Returns whether there may be more.
 *
 * Of the lines from one look, and of those from before the time @floor, only the last names
 * samples. The one before it tells that the address was reused. A jitdump needs no looks.
 */
static bool selection__walk(struct selection *selection, struct line_walk *walk, u64 addr, int fd,
			    u64 floor)
{
	struct perf_map_index *index = selection->index;
	u32 entry = perf_map_index__last(index, addr, walk->limit ?: index->nr);
	size_t batch;

	if (!walk->limit)
		walk->latest = entry;
	if (entry == PERF_MAP_NO_ENTRY)
		return false;

	selection__write_line(selection, entry, fd);
	batch = perf_map_index__batch(index, entry);
	walk->nr_in_batch = batch == walk->batch && !index->dump ? walk->nr_in_batch + 1 : 1;
	walk->batch = batch;
	walk->nr_old += entry < perf_map_index__nr_before(index, floor);
	if (walk->nr_in_batch < 2)
		walk->limit = entry;
	else
		walk->limit = batch ? index->batches[batch - 1].end_entry : 0;
	return walk->limit && walk->nr_old < 2 && !selection__has_given_up(selection);
}

static void selection__look_up(struct selection *selection, u64 addr, int fd)
{
	struct line_walk walk = {};

	while (selection__walk(selection, &walk, addr, fd, selection->work.since))
		;
}

void selection__name(struct selection *selection, u64 addr)
{
	selection__look_up(selection, addr, selection->work.fd);
}

static void selection__forget_lines(struct selection *selection)
{
	struct selection_extra *extra = selection->selector->extra;

	if (extra && selection->extra_state)
		extra->reset(extra, selection);
	zfree(&selection->is_written);
	selection->is_written_allocated = 0;
	selection->fresh.nr = 0;
	selection->walk = (struct line_walk){};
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

	/* One more is for selection__mark_unread(). */
	selection->first_order += index->nr_parsed + 1;
	if (!--index->nr_users) {
		list_del(&index->node);
		perf_map_index__delete(index);
	}
}

/* Returns false if the turn ended first. With no @fd, the lines have no names. */
static bool selection__select(struct selection *selection, int fd, u64 turn_end)
{
	struct selector *selector = selection->selector;
	struct perf_map_index *index = selection->index;
	struct selection_extra *extra = selector->extra;

	/* All addresses are fresh for a new index, and of its lines most were replaced long ago. */
	if (!selection->is_current && !selection->nr_compared && !selector->takes_all)
		selection->nr_compared = index->nr;

	for (int i = 1; selection->nr_compared < index->nr; i++) {
		struct jit_line line = perf_map_index__range(index, selection->nr_compared++);

		if (selector->takes_all ||
		    u64_array__has_any(&selection->wanted, line.start, line.size)) {
			selection__write_line(selection, line.order, fd);
			if (extra)
				extra->take(extra, selection, line.order);
		}
		if (!(i % 128) && rdclock() >= turn_end)
			return false;
	}

	while (selection->fresh.nr) {
		struct line_walk *walk = &selection->walk;

		if (!selection__walk(selection, walk, selection->fresh.at[selection->fresh.nr - 1],
				     fd, selection->floor)) {
			if (extra && walk->latest != PERF_MAP_NO_ENTRY)
				extra->take(extra, selection, walk->latest);
			*walk = (struct line_walk){};
			selection->fresh.nr--;
		}
		if (rdclock() >= turn_end)
			return false;
	}
	return true;
}

/* The map's text is gone. A line with no name stands for those that were never read. */
static void selection__mark_unread(struct selection *selection)
{
	struct jit_line unread = { .size = UINT64_MAX, .absent_at = selection->work.unread_since };
	struct perf_map_index *index = selection->index;

	selection__write_facts(selection, /*is_last=*/false);
	if (!selection->output.id.nr_records || !selection->wanted.nr)
		return;

	if (index) {
		size_t batch = perf_map_index__batch(index, index->nr);

		selection__select(selection, /*fd=*/-1, /*turn_end=*/UINT64_MAX);
		if (batch < index->nr_batches && index->version.size > index->from)
			unread.absent_at = index->batches[batch].absent_at;
		unread.order = index->nr_parsed;
	}
	unread.seen_at = max(unread.absent_at, selection->latest.seen_at);
	if (unread.absent_at != TIME_LATEST && !selection__has_given_up(selection))
		selection__write(selection, &unread);
	selection->first_order += !index;
}

static void selection__look_up_all_again(struct selection *selection)
{
	selection->fresh.nr = 0;
	selection->walk = (struct line_walk){};
	if (!u64_array__add(&selection->fresh, selection->wanted.at, selection->wanted.nr))
		selection__give_up(selection, NO_MEMORY, selection->work.since);
}

/* The process's lines now begin at @from, with the batch @first. */
static void selection__change_index(struct selection *selection, u64 from,
				    struct perf_map_batch first)
{
	const struct perf_map_version *version = &selection->version;
	struct selector *selector = selection->selector;
	struct perf_map_index *index = selection->index;

	selection__mark_unread(selection);
	if (selection->output.id.nr_records)
		names_output__text(&selector->output, &selection->output, &selection->text);
	if (index && index->version.dev == version->dev && index->version.ino == version->ino)
		index->is_stale = true;
	selection__leave_index(selection);
	selection__look_up_all_again(selection);

	list_for_each_entry(index, &selector->indexes, node) {
		if (!index->is_stale && index->from == from && index->version.ino == version->ino &&
		    perf_map_version__is_in(&index->version, selection->work.fd)) {
			selection->index = index;
			break;
		}
	}
	if (!selection->index) {
		selection->index = perf_map_index__new(from, selection->facts.is_dump,
						       &selector->memory);
		if (!selection->index)
			return;
		list_add(&selection->index->node, &selector->indexes);
	}
	selection->index->nr_users++;
	selection->joined = first;
	selection->text = (struct jit_text){
		.first_order = selection->first_order,
		.absent_at = max(first.absent_at, selection->text.absent_at),
		.flags = selection->work.text_flags,
		.shared_at = selection->work.shared_at,
	};
	selection->facts.has_left_over = from;
}

static void selection__add_to_index(struct selection *selection, struct perf_map_batch batch)
{
	struct perf_map_index *index = selection->index;

	if (!index)
		return;

	if (!selection->has_had_lines && batch.end > index->from) {
		selection->has_had_lines = true;
		selection->facts.map_absent_at = batch.absent_at;
	}
	if (batch.end > selection->text.size) {
		selection->text.changed_at = batch.end > index->from ? batch.seen_at : 0;
		selection->text.size = batch.end;
		selection->text.mtime = timespec__to_ns(&selection->version.mtime);
	}
	if (index->dump)
		index->dump->facts = selection->work.facts.dump;
	perf_map_index__add_batch(index, batch);
	if (selection->version.size >= index->version.size)
		index->version = selection->version;
}

/* A look checks only the ends of the text, so it can take a rewritten map for one that grew. */
static bool selection__renew_index(struct selection *selection)
{
	struct selection_news *work = &selection->work;

	if (!selection->index || !selection->index->is_stale || work->has_renewed ||
	    !perf_map_version__is_in(&selection->version, work->fd))
		return false;

	work->has_renewed = true;
	work->unread_since = TIME_LATEST;
	selection__change_index(selection, selection->index->from, selection->latest);
	selection__add_to_index(selection, selection->latest);
	return true;
}

void selection__begin_work(struct selection *selection)
{
	struct selection_news *work = &selection->work;
	struct process_facts *facts = &selection->facts;

	/* The facts from map_absent_at on are the selection's to find out. */
	memcpy(facts, &work->facts, offsetof(struct process_facts, map_absent_at));
	facts->has_code = selection->selector->extra;
	facts->is_shared |= facts->is_dump && work->shared_at;
	selection->is_sampled |= work->is_sampled;

	if (!selection__has_given_up(selection) &&
	    (work->is_short || !u64_array__merge(&selection->wanted, &work->addresses) ||
	     !u64_array__add(&selection->fresh, work->addresses.at, work->addresses.nr) ||
	     !budget__take(&selection->selector->memory, &selection->memory_used,
			   2 * work->addresses.nr * sizeof(u64))))
		selection__give_up(selection, NO_MEMORY, work->since);

	if (work->floor < selection->floor)
		selection__look_up_all_again(selection);
	selection->floor = min(selection->floor, work->floor);

	if (work->nr_batches) {
		selection->version = work->version;
		selection->latest = work->batches[work->nr_batches - 1];
	}
	if (work->is_new_file)
		selection__change_index(selection, work->from,
					work->nr_batches ? work->batches[0] : selection->latest);
	for (size_t i = 0; i < work->nr_batches; i++)
		selection__add_to_index(selection, work->batches[i]);
	selection->text.flags = work->text_flags;
	selection->text.shared_at = work->shared_at;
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
	if (index && index->dump)
		dump_index__tell(index->dump, facts);
	if (facts->has_map && (!index || index->failure))
		selection__give_up(selection, index ? index->failure : NO_MEMORY, work->since);
	else if (index && work->fd < 0 && work->nr_batches)
		selection__give_up(selection, NO_FDS, work->since);

	selection__write_facts(selection, /*is_last=*/false);
	if (!index || !selection->output.id.nr_records || selection__has_given_up(selection) ||
	    facts->refusal[0])
		return true;
	if (!selection__select(selection, work->fd, turn_end))
		return false;
	if (index->is_stale)
		return !selection__renew_index(selection);

	selection->is_current = true;
	selection->has_been_current = true;
	if (selection->extra_state)
		selector->extra->settle(selector->extra, selection);
	return true;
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
