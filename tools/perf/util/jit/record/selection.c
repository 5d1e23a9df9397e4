// SPDX-License-Identifier: GPL-2.0
/*
 * Put those lines of a listing into the recording that its samples hit.
 *
 * For an address that was sampled at some time, a report needs:
 *
 *	the line that covered it then		to name it
 *	the one before, if that was recent	to tell that the name may be the old one
 *	the first one after			in case the JIT lists its code late
 *
 * A request is looked up in the index when it is new, and again when a new line covers it,
 * until it has had its first line after. A later sample there makes it new again.
 *
 * A selection that cannot keep up gives up, and the recording says from which time on.
 */
#include "selection.h"

#include <stdlib.h>
#include <string.h>
#include <linux/hash.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/zalloc.h>

#include "bisect.h"
#include "strbuf.h"
#include "time-utils.h"
#include "util.h"

#define NO_MEMORY	"perf record had too little memory for them"
#define NO_SPACE	"perf record had too little space for them"
#define NO_FILE		"the file was out of reach before perf record had read them"

static bool selection__has_given_up(const struct selection *selection)
{
	return selection->info.gap[0];
}

/* Write no more lines to this perf.data. Samples from before the current update have theirs. */
static void selection__give_up(struct selection *selection, const char *why)
{
	if (selection__has_given_up(selection))
		return;

	strlcpy(selection->info.gap, why, sizeof(selection->info.gap));
	selection->info.complete_until = selection->has_been_current ? selection->work.since : 0;
}

/* A listing gets records once its process is sampled, if there is anything to tell. */
static void selection__write_info(struct selection *selection)
{
	const struct listing_info *info = &selection->info;

	selection->is_in_file |= selection->is_sampled &&
				 (info->exists || info->refusal[0] || selection->requests.nr);
	if (selection->is_in_file)
		names_output__info(&selection->selector->output, &selection->output, info,
				   &selection->gen);
}

int selection__fd(struct selection *selection)
{
	struct perf_map_file *file = &selection->work.file;

	if (file->fd >= 0 || selection->has_tried_file)
		return file->fd;

	selection->has_tried_file = true;
	if (perf_map_file__reopen(file))
		return file->fd;

	/* The next poll tells of the file that has taken its place. */
	if (!file->is_replaced)
		selection__give_up(selection, NO_FILE);
	else if (selection->index)
		selection->index->is_stale = true;
	return -1;
}

/* A shared index can have lines from before this process had the file. Date those later. */
static struct jit_line selection__date(const struct selection *selection, struct jit_line line)
{
	if (line.absent_at < selection->joined.absent_at) {
		line.absent_at = selection->joined.absent_at;
		line.seen_at = max(line.seen_at, selection->joined.seen_at);
	}
	return line;
}

static void selection__write(struct selection *selection, struct jit_line line)
{
	line = selection__date(selection, line);
	line.order += selection->first_order;
	if (!names_output__line(&selection->selector->output, &selection->output, &line))
		selection__give_up(selection, NO_SPACE);
}

static u8 selection__written(const struct selection *selection, u32 entry)
{
	return entry < selection->written_allocated ? selection->written[entry] : 0;
}

static u8 jit_line__name_hash(const struct jit_line *line)
{
	u32 hash = 0;

	for (size_t i = 0; i < line->name_len; i++)
		hash = hash * 31 + (u8)line->name[i];
	return hash % 255 + 1;
}

/* If the name is gone, the line is written with none, so that no older one stands in. */
static void selection__write_line(struct selection *selection, u32 entry)
{
	struct strbuf name = STRBUF_INIT, details = STRBUF_INIT;
	struct jit_line line;
	int fd;

	if (selection__written(selection, entry))
		return;

	fd = selection->is_leaving ? -1 : selection__fd(selection);
	if (realloc_array_as_needed(selection->written, selection->written_allocated, entry, NULL))
		selection__give_up(selection, NO_MEMORY);
	if (selection__has_given_up(selection))
		return;

	line = listing_index__line(selection->index, entry);
	listing_index__read_name(selection->index, fd, entry, &name);
	line.name = name.len ? name.buf : "";
	line.name_len = name.len;
	selection->written[entry] = jit_line__name_hash(&line);
	if (selection->recorder->read_details && name.len)
		selection->recorder->read_details(selection->index, fd, entry, &details);
	if (details.len)
		names_output__details(&selection->selector->output, &selection->output,
				      selection->first_order + entry, details.buf, details.len);
	selection__write(selection, line);
	strbuf_release(&details);
	strbuf_release(&name);
}

/*
 * A poll checks only the two ends of a file. An edit in between often concerns the line
 * that @entry replaces, so read that one: if it has changed, the index becomes stale.
 */
static void selection__check_replaced(struct selection *selection, u64 addr, u32 entry)
{
	struct listing_index *index = selection->index;
	u32 replaced = index->times ? PERF_MAP_NO_ENTRY : listing_index__last(index, addr, entry);
	struct strbuf name = STRBUF_INIT;

	if (replaced != PERF_MAP_NO_ENTRY && !selection->is_leaving)
		listing_index__read_name(index, selection__fd(selection), replaced, &name);
	strbuf_release(&name);
}

/* @entry came after the samples. Of the lines from one poll, a report takes the last. */
static void line_walk__note_later(struct line_walk *walk, u32 entry, u64 seen_at)
{
	if (seen_at != walk->next_seen_at)
		walk->nr_next = 0;
	walk->next_seen_at = seen_at;
	if (walk->nr_next < 2)
		walk->next[walk->nr_next++] = entry;
}

/* Write @line, which did not come after the samples of @request, if a report needs it. */
static void selection__take_line(struct selection *selection, struct line_walk *walk,
				 const struct request *request, struct jit_line line)
{
	u64 from = selection->is_shared ? 0 : request->from;
	/* Of the lines that have one absent_at, only the last names samples. */
	bool names_samples = !walk->has_line ||
			     (from <= walk->absent_at && line.absent_at < walk->absent_at);
	u32 entry = line.order;

	if (!names_samples && !walk->nr_rivals_left)
		return;

	if (entry == walk->latest && !selection__written(selection, entry))
		selection__check_replaced(selection, request->addr, entry);
	selection__write_line(selection, entry);

	if (names_samples) {
		walk->has_line = true;
		walk->absent_at = line.absent_at;
		walk->name_hash = selection__written(selection, entry);
		walk->nr_rivals_left = MAX_RIVALS + 1;
	}
	/* A report goes back while the lines are recent and have the same name. */
	if (line.seen_at >= from && selection__written(selection, entry) == walk->name_hash)
		walk->nr_rivals_left--;
	else
		walk->nr_rivals_left = 0;
	walk->needs_earlier = walk->absent_at && from <= walk->absent_at;
}

/* Deal with the next line back that covers @request. Returns whether the walk has to go on. */
static bool selection__walk(struct selection *selection, struct line_walk *walk,
			    const struct request *request)
{
	struct listing_index *index = selection->index;
	u32 entry = listing_index__last(index, request->addr, walk->limit ?: index->nr);
	struct jit_line line;
	bool needs_previous;
	size_t batch;

	if (!walk->limit)
		walk->latest = entry;
	if (entry == PERF_MAP_NO_ENTRY || entry < request->nr_walked)
		return false;

	line = selection__date(selection, listing_index__line(index, entry));
	if (line.absent_at >= (request->until ?: 1) && !selection->is_shared) {
		line_walk__note_later(walk, entry, line.seen_at);
		needs_previous = walk->nr_next < 2;
	} else {
		selection__take_line(selection, walk, request, line);
		needs_previous = walk->nr_rivals_left;
		if ((!needs_previous && !walk->needs_earlier) || selection__has_given_up(selection))
			return false;
	}

	/* If the lines have no times of their own, the rest of this batch has the same times. */
	batch = listing_index__batch(index, entry);
	walk->limit = needs_previous || index->times ? entry :
		      batch ? index->batches[batch - 1].end_entry : 0;
	return walk->limit;
}

static void selection__end_walk(struct selection *selection, struct request *request)
{
	const struct code_saver *saver = selection->selector->saver;
	struct line_walk *walk = &selection->walk;

	/* With no earlier line, the first later one names the sample, and the second is a rival. */
	for (int i = 0; i < min(walk->nr_next, walk->has_line ? 1 : 2); i++)
		selection__write_line(selection, walk->next[i]);
	if (saver && selection__written(selection, walk->latest))
		saver->take(selection, walk->latest);

	request->is_pending = false;
	request->has_next = walk->nr_next;
	request->nr_walked = selection->index->nr;
	*walk = (struct line_walk){};
}

void selection__name(struct selection *selection, u64 addr)
{
	struct request request = { addr, .from = selection->work.since, .until = TIME_LATEST };
	struct line_walk walk = {};

	while (selection__walk(selection, &walk, &request))
		;
}

/* Have @request looked up in the index. */
static void selection__queue(struct selection *selection, struct request *request)
{
	if (!request->is_pending && !requests__add(&selection->pending, request, 1))
		selection__give_up(selection, NO_MEMORY);
	request->is_pending = true;
}

static void selection__forget_lines(struct selection *selection)
{
	if (selection->saver_state)
		selection->selector->saver->reset(selection);
	zfree(&selection->written);
	selection->written_allocated = 0;
	selection->pending.nr = 0;
	selection->walk = (struct line_walk){};
	selection->is_current = false;
	selection->nr_compared = 0;
}

/* Use another process's index of the file from the offset @from on, or else begin a new one. */
static void selection__join_index(struct selection *selection, u64 from)
{
	void *copy = selection->recorder->delete_copy ? selection->work.file.fixed_arg : NULL;
	struct selector *selector = selection->selector;
	struct listing_index *pos, *index = NULL;

	mutex_lock(&selector->lock);
	list_for_each_entry(pos, &selector->indexes, node) {
		/* With a link, a process can pass one file off as the listing of two sources. */
		if (!index && pos->key == selection->job.key && pos->copy == copy &&
		    pos->recorder == selection->recorder && !pos->is_stale && pos->from == from)
			index = pos;
	}
	mutex_unlock(&selector->lock);

	if (!index || !perf_map_version__is_in(&index->version, selection__fd(selection))) {
		index = listing_index__new(selection->recorder, from, &selector->memory);
		if (!index)
			return;

		index->key = selection->job.key;
		index->copy = copy;
		mutex_lock(&selector->lock);
		list_add(&index->node, &selector->indexes);
		mutex_unlock(&selector->lock);
	}
	index->nr_users++;
	selection->index = index;
}

static void selection__leave_index(struct selection *selection)
{
	struct listing_index *index = selection->index;

	selection__forget_lines(selection);
	selection->index = NULL;
	if (!index)
		return;

	/* The one more is the order of the line that selection__mark_unread() writes. */
	selection->first_order += index->nr_parsed + 1;
	if (--index->nr_users)
		return;

	mutex_lock(&selection->selector->lock);
	list_del(&index->node);
	mutex_unlock(&selection->selector->lock);
	listing_index__delete(index);
}

/* Queue the requests that the new line @entry covers. */
static void selection__compare(struct selection *selection, u32 entry)
{
	u64 start = selection->index->ranges.starts[entry];
	u64 size = perf_map_ranges__size(&selection->index->ranges, entry);
	const struct code_saver *saver = selection->selector->saver;
	struct requests *requests = &selection->requests;

	if (selection->selector->takes_all) {
		selection__write_line(selection, entry);
		if (saver)
			saver->take(selection, entry);
	}
	for (size_t i = bisect(j, 0, requests->nr, requests->at[j].addr < start);
	     i < requests->nr && requests->at[i].addr - start < size; i++) {
		if (!requests->at[i].has_next)
			selection__queue(selection, &requests->at[i]);
	}
}

/* Returns false if the turn ended first. */
static bool selection__select(struct selection *selection, u64 turn_end)
{
	struct listing_index *index = selection->index;
	struct requests *pending = &selection->pending;

	/* For a new index all requests are pending, so its lines need not be compared with them. */
	if (!selection->is_current && !selection->nr_compared && !selection->selector->takes_all)
		selection->nr_compared = index->nr;

	/* Another process's job can have loaded more, which a walk under way has not seen. */
	if (selection->nr_compared < index->nr)
		selection->walk = (struct line_walk){};
	for (int i = 1; selection->nr_compared < index->nr; i++) {
		selection__compare(selection, selection->nr_compared++);
		if (!(i % 128) && rdclock() >= turn_end)
			return false;
	}

	while (pending->nr) {
		struct request *request = requests__find(&selection->requests,
							 &pending->at[pending->nr - 1]);

		if (!selection__walk(selection, &selection->walk, request)) {
			selection__end_walk(selection, request);
			pending->nr--;
		}
		if (rdclock() >= turn_end)
			return false;
	}
	return true;
}

/* The file was rewritten. Lines with no name stand in for those that were not saved in time. */
static void selection__mark_unread(struct selection *selection)
{
	struct jit_line unread = { .size = UINT64_MAX, .absent_at = selection->work.unread_since };
	struct listing_index *index = selection->index;

	selection__write_info(selection);
	if (!selection->is_in_file || !selection->requests.nr)
		return;

	if (index) {
		size_t batch = listing_index__batch(index, index->nr);

		selection->is_leaving = true;
		selection__select(selection, /*turn_end=*/UINT64_MAX);
		for (size_t i = 0; i < selection->requests.nr; i++) {
			const struct request *request = &selection->requests.at[i];
			u32 entry = listing_index__last(index, request->addr, index->nr);

			/* A later sample there must not get the name of an older line. */
			if (request->has_next && entry != PERF_MAP_NO_ENTRY)
				selection__write_line(selection, entry);
		}
		selection->is_leaving = false;

		if (batch < index->nr_batches && index->version.size > index->from)
			unread.absent_at = index->batches[batch].absent_at;
		unread.order = index->nr_parsed;
	}
	unread.seen_at = max(unread.absent_at, selection->latest.seen_at);
	if (unread.absent_at != TIME_LATEST && !selection__has_given_up(selection))
		selection__write(selection, unread);
	selection->first_order += !index;
}

/* Look all requests up anew. With @drop_served, those that have all their lines are dropped. */
static void selection__look_up_again(struct selection *selection, bool drop_served)
{
	struct requests *requests = &selection->requests;
	size_t kept = 0;

	selection->pending.nr = 0;
	selection->walk = (struct line_walk){};
	mutex_lock(&selection->selector->lock);
	for (size_t i = 0; i < requests->nr; i++) {
		struct request request = requests->at[i];

		if (drop_served && request.has_next)
			continue;

		request.is_pending = false;
		request.has_next = false;
		request.nr_walked = 0;
		requests->at[kept] = request;
		selection__queue(selection, &requests->at[kept++]);
	}
	requests->nr = kept;
	mutex_unlock(&selection->selector->lock);
}

static void selection__end_generation(struct selection *selection)
{
	const struct perf_map_version *version = &selection->version;
	struct listing_index *index = selection->index;

	selection__mark_unread(selection);
	if (selection->is_in_file)
		names_output__generation(&selection->selector->output, &selection->output,
					 &selection->gen);
	if (index && index->version.dev == version->dev && index->version.ino == version->ino)
		index->is_stale = true;
	selection__leave_index(selection);
	selection__look_up_again(selection, /*drop_served=*/true);
}

/* The process's lines now begin at @from, with the batch @first. */
static void selection__begin_generation(struct selection *selection, u64 from,
					struct line_batch first)
{
	selection__join_index(selection, from);
	if (!selection->index)
		return;

	selection->joined = first;
	selection->gen = (struct jit_generation){
		.first_order = selection->first_order,
		.absent_at = max(first.absent_at, selection->gen.absent_at),
		.flags = selection->work.state.gen_flags,
		.shared_at = selection->work.state.shared_at,
	};
	selection->info.has_left_over = from;
}

static void selection__add_to_index(struct selection *selection, struct line_batch batch)
{
	struct listing_index *index = selection->index;

	if (!index)
		return;

	if (!selection->has_had_lines && batch.end > index->from) {
		selection->has_had_lines = true;
		selection->info.absent_at = batch.absent_at;
	}
	if (batch.end > selection->gen.size) {
		selection->gen.changed_at = batch.end > index->from ? batch.seen_at : 0;
		selection->gen.size = batch.end;
		selection->gen.mtime = timespec__to_ns(&selection->version.mtime);
	}
	listing_index__add_batch(index, batch);
	if (selection->version.size >= index->version.size)
		index->version = selection->version;
}

/* A poll checks only the two ends of a file, so it can take a rewrite for growth. */
static bool selection__renew_index(struct selection *selection)
{
	struct selection_update *work = &selection->work;
	u64 from = selection->index->from;

	if (work->has_renewed || !perf_map_version__is_in(&selection->version, work->file.fd))
		return false;

	work->has_renewed = true;
	work->unread_since = TIME_LATEST;
	selection__end_generation(selection);
	selection__begin_generation(selection, from, selection->latest);
	selection__add_to_index(selection, selection->latest);
	return true;
}

/* Make the selection's @request cover the times of @new too. */
static void selection__extend_request(struct selection *selection, struct request *request,
				      const struct request *new)
{
	if (new->from < request->from || (new->until > request->until && request->has_next)) {
		/* Unless @request is pending, the lines for its earlier samples are written. */
		if (new->from < request->from || !(request->is_pending || request->is_at_fork))
			request->from = new->from;
		request->has_next = false;
		request->nr_walked = 0;
		selection__queue(selection, request);
	}
	request->until = max(request->until, new->until);
}

/* Returns false with no memory. */
static bool selection__add_requests(struct selection *selection, struct requests *new)
{
	struct selector *selector = selection->selector;
	size_t nr_unknown = 0;
	bool ok;

	requests__sort(new);
	if (selection->recorder->looks_up && !selection->info.refusal[0] &&
	    !requests__add(&selection->fresh, new->at, new->nr))
		return false;
	/* Without repeats, they are no more than the requests that the budget counts. */
	if (selection->fresh.nr > new->nr)
		requests__sort(&selection->fresh);

	mutex_lock(&selector->lock);
	for (size_t i = 0; i < new->nr; i++) {
		struct request *request = requests__find(&selection->requests, &new->at[i]);

		if (request) {
			selection__extend_request(selection, request, &new->at[i]);
		} else {
			new->at[nr_unknown] = new->at[i];
			new->at[nr_unknown++].is_pending = true;
		}
	}
	new->nr = nr_unknown;
	ok = budget__take(&selector->memory, &selection->memory_used,
			  2 * new->nr * sizeof(*new->at)) &&
	     requests__insert(&selection->requests, new) &&
	     requests__add(&selection->pending, new->at, new->nr);
	mutex_unlock(&selector->lock);
	return ok;
}

/* If the file was rewritten, this leaves the old index. */
static void selection__begin_work(struct selection *selection)
{
	struct selection_update *work = &selection->work;
	struct listing_info *info = &selection->info;

	/* Take only the fields that the source sets. The selection finds out the rest. */
	memcpy(info, &work->state.info, offsetof(struct listing_info, absent_at));
	info->has_code = selection->selector->saver;
	info->is_shared |= work->state.info.is_shared;
	if (!jit_source(info->source).has_times)
		info->cut_at = work->state.info.cut_at;
	selection->is_sampled |= work->state.is_sampled;

	if (!selection__has_given_up(selection) &&
	    (work->is_incomplete || !selection__add_requests(selection, &work->requests)))
		selection__give_up(selection, NO_MEMORY);

	if (work->nr_batches) {
		selection->version = work->file.version;
		selection->latest = work->batches[work->nr_batches - 1];
	}
	if (work->is_rewritten)
		selection__end_generation(selection);
}

/* Move the batches of the update, if it still has any, to the index. */
static void selection__index_batches(struct selection *selection)
{
	struct selection_update *work = &selection->work;
	struct line_batch first = work->nr_batches ? work->batches[0] : selection->latest;

	if (work->is_rewritten)
		selection__begin_generation(selection, work->from, first);
	for (size_t i = 0; i < work->nr_batches; i++)
		selection__add_to_index(selection, work->batches[i]);
	selection->gen.flags = work->state.gen_flags;
	selection->gen.shared_at = work->state.shared_at;
	work->is_rewritten = false;
	work->nr_batches = 0;
}

/* Returns false if rdclock() reached @turn_end before the work was done. */
static bool selection__go_on(struct selection *selection, u64 turn_end)
{
	const struct selection_update *work = &selection->work;
	struct selector *selector = selection->selector;
	struct listing_info *info = &selection->info;
	struct index_input input = {
		.info = &work->state.info, .requests = &selection->fresh, .clock = work->clock,
	};
	struct listing_index *index;
	bool was_shared = selection->is_shared;

	selection__index_batches(selection);
	if (!selector->output.path && rdclock() - work->clock > MAX_PIPE_LAG_NS)
		selection__give_up(selection, SELECTION_NO_TIME);

	index = selection->index;
	while (index && index->nr_loaded < index->nr_batches && selection__fd(selection) >= 0) {
		input.fd = work->file.fd;
		if (!listing_index__load(index, &input, &selector->filter))
			break;
		if (rdclock() >= turn_end)
			return false;
	}

	if (index && !index->failure && index->recorder->describe_index)
		index->recorder->describe_index(index, info);
	if (info->exists && (!index || index->failure))
		selection__give_up(selection, index ? index->failure : NO_MEMORY);

	selection->is_shared = work->state.shared_at || info->is_shared;
	if (selection->is_shared && !was_shared)
		selection__look_up_again(selection, /*drop_served=*/false);

	selection__write_info(selection);
	if (!index || !selection->is_in_file || selection__has_given_up(selection) ||
	    info->refusal[0])
		return true;
	if (!selection__select(selection, turn_end))
		return false;
	if (index->is_stale)
		return !selection__renew_index(selection);

	selection->is_current = true;
	WRITE_ONCE(selection->has_been_current, true);
	if (selection->saver_state)
		selector->saver->settle(selection);
	return true;
}

/* The perf.data has ended: forget which lines it has, and which its samples needed. */
static void selection__forget_output(struct selection *selection)
{
	selection__forget_lines(selection);
	mutex_lock(&selection->selector->lock);
	requests__exit(&selection->requests);
	mutex_unlock(&selection->selector->lock);
	requests__exit(&selection->pending);
	budget__give_back(&selection->selector->memory, &selection->memory_used);
	selection->is_sampled = false;
	selection->is_in_file = false;
	memset(selection->info.gap, 0, sizeof(selection->info.gap));
}

bool selection__work(struct selection *selection, u64 turn_end)
{
	const struct perf_map_version *version = &selection->version;
	struct selection_update *work = &selection->work;
	struct selector *selector = selection->selector;
	bool is_done;
	u64 key;

	/* This comes after the inbox was taken, so that no request for the next file is lost. */
	if (names_output__reopen(&selector->output, &selection->output))
		selection__forget_output(selection);
	if (!work->has_begun)
		selection__begin_work(selection);
	work->has_begun = true;

	/* An index has no lock, so jobs that may share one get the same key, from the next turn. */
	key = (version->dev * GOLDEN_RATIO_64 + version->ino) << 1 | 1;
	if (work->is_rewritten && selection->job.key != key) {
		selection->job.key = key;
		return false;
	}

	is_done = selection__go_on(selection, turn_end);
	selection__write_info(selection);
	names_output__flush(&selector->output);
	if (selection->has_tried_file)
		close_fd(&work->file.fd);
	selection->has_tried_file = false;
	return is_done;
}

void selection__delete(struct selection *selection)
{
	struct selector *selector = selection->selector;

	mutex_lock(&selector->lock);
	list_del(&selection->node);
	mutex_lock(&selector->output.lock);
	names_output__end(&selector->output, &selection->output);
	mutex_unlock(&selector->output.lock);
	mutex_unlock(&selector->lock);

	selection__forget_output(selection);
	selection__leave_index(selection);
	requests__exit(&selection->fresh);
	jit_recorder__free_arg(selection->recorder, &selection->work.file);
	free(selection);
}
