// SPDX-License-Identifier: GPL-2.0
/* The GDB JIT interface in perf record. A process is left alone until JIT code is sampled. */
#include <errno.h>
#include <string.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "config.h"
#include "debug.h"
#include "jit/record/followed.h"
#include "list.h"
#include "perf-map/lines.h"
#include "strbuf.h"
#include "time-utils.h"

/* The most lines that one call adds to an index. */
#define SLICE 16384
/* A process that is exiting denies access too, so wait this long before saying so. */
#define DENIED_NS (100 * NSEC_PER_MSEC)

struct polled_list {
	struct polled_listing listing;
	/* As of the last poll: the number of lines, and of ranges in the process's file_code. */
	size_t nr_lines, nr_files;
	/* The poll before the last walk. */
	u64 walked_at;
	/* The last poll that read the list, once a later one could not or put it off. Else 0. */
	u64 cut_at;
	/* When its memory could not be opened, by rdclock(), or 0. */
	u64 denied_at;
	/* @is_heir: An ancestor's list has lines, which may be about code that it has inherited. */
	bool has_problem, is_heir;
};

static bool is_enabled;

static void init(struct jit_follower *follower __maybe_unused)
{
	is_enabled = perf_config_is_enabled("jit.gdb");
}

static int open_memory(struct perf_map_file *file)
{
	return proc__open_memory(file->finder.process.pid);
}

static void runs_jit_code(struct followed *followed)
{
	struct gdb_list *list = !is_enabled ? NULL :
		gdb_list__new(followed->process->pid, &followed->follower->selector.memory);
	struct polled_listing *listing = !list ? NULL :
		followed__add_listing(followed, JIT_SOURCE__gdb, sizeof(struct polled_list));

	if (!listing) {
		gdb_list__delete(list);
		return;
	}
	listing->file.open_fixed = open_memory;
	listing->file.fixed_arg = list;
	listing->file.finder.may_hold = NULL;
}

static void describe(const struct polled_listing *listing, struct listing_state *state)
{
	const struct polled_list *polled = (const void *)listing;

	/* With no key, a report would take the listing for a file that goes by the pid. */
	state->info.key = 1;
	state->info.cut_at = polled->cut_at;
	state->gen_flags = JIT_GEN__IS_APPENDED;
}

static bool ancestor_has_list(const struct followed *child)
{
	for (struct watched_process *pos = child->process->parent; pos; pos = pos->parent) {
		const struct followed *followed = follower__find(child->follower, pos);
		const struct polled_listing *listing;

		if (!followed)
			continue;

		for_each_listing(listing, followed) {
			if (listing->source == JIT_SOURCE__gdb && listing->exists)
				return true;
		}
	}
	return false;
}

/* Returns false if there is nothing to read. */
static bool polled_list__open(struct polled_list *polled, struct gdb_list *list)
{
	struct polled_listing *listing = &polled->listing;
	const struct watched_process *process = listing->followed->process;
	struct perf_map_file *file = &listing->file;
	const struct polled_listing *other;
	bool is_current, lacks_names;

	mutex_lock(listing->lock);
	is_current = listing->until == TIME_LATEST && !listing->followed->known.is_gone;
	list->needs_search |= polled->nr_files != process->file_code.nr;
	polled->nr_files = process->file_code.nr;
	polled->is_heir = !listing->exists && ancestor_has_list(listing->followed);
	lacks_names = is_current && !process->has_exited &&
		      !followed__has_listing(listing->followed);
	/* A source that has claimed the process knows better what to tell the user. */
	for_each_listing(other, listing->followed)
		lacks_names &= !jit_recorder(other->source)->claims;
	mutex_unlock(listing->lock);

	if (lacks_names && polled->denied_at && rdclock() - polled->denied_at > DENIED_NS)
		pr_warning_once("Not looking for a GDB JIT list in process %d: %s\n", list->pid,
				"you may not read its memory");
	if (!is_current || polled->denied_at || !(list->needs_search || list->nr_descriptors))
		return false;

	if (file->fd < 0)
		file->fd = open_memory(file);
	if (file->fd == -EACCES || file->fd == -EPERM)
		polled->denied_at = rdclock();
	file->fd = max(file->fd, -1);
	return file->fd >= 0;
}

static struct poll_result poll_list(struct polled_listing *listing,
				    const struct poll_context *context)
{
	struct polled_list *polled = (void *)listing;
	struct gdb_list *list = listing->file.fixed_arg;
	/* Ignore a cut from before the list was found. */
	u64 earlier_cut = listing->exists ? polled->cut_at : 0;
	u64 read_at = earlier_cut ?: listing->polled_at;
	struct poll_result result = { .batch.absent_at = read_at };
	enum gdb_update update;

	listing->is_unsettled = false;
	/* Assume that the list is out of reach from here on. A time of 0 would mean no cut. */
	polled->cut_at = read_at ?: 1;
	if (!polled_list__open(polled, list))
		return result;

	mutex_lock(&list->lock);
	update = gdb_list__update(list, listing->file.fd, context->is_thorough);
	result.batch.end = list->ranges.nr;
	/* Even with no lines, a child's list tells that its ancestor's no longer holds for it. */
	result.has_batch = list->ranges.nr > polled->nr_lines ||
			   (list->is_complete && polled->is_heir) ||
			   (list->problem && !polled->has_problem);
	polled->nr_lines = list->ranges.nr;
	polled->has_problem = list->problem;
	listing->is_unsettled = update == GDB_UPDATE__PUT_OFF ||
				(update != GDB_UPDATE__GONE && list->needs_search);
	mutex_unlock(&list->lock);

	if (update != GDB_UPDATE__GONE && update != GDB_UPDATE__PUT_OFF)
		polled->cut_at = 0;
	/* Each change of cut_at costs a record, and a file's reader uses only the last. */
	if (update == GDB_UPDATE__PUT_OFF && listing->followed->follower->opts.path &&
	    !context->is_last)
		polled->cut_at = earlier_cut;
	if (update == GDB_UPDATE__ROUTINE)
		result.batch.absent_at = polled->walked_at;
	if (update == GDB_UPDATE__ROUTINE || update == GDB_UPDATE__PROMPTED)
		polled->walked_at = listing->polled_at;
	listing->file.can_hold = list->nr_descriptors &&
				 perf_map_finder__can_hold(listing->file.fd);

	/* The listing exists from its first batch on. */
	result.is_rewritten = result.has_batch && !listing->file.version.exists;
	if (result.is_rewritten)
		perf_map_file__poll(&listing->file);
	return result;
}

static int parse(struct listing_index *index, const struct index_input *input __maybe_unused,
		 const struct line_batch *batch)
{
	u64 end = min_t(u64, batch->end, index->ranges.nr + SLICE);
	struct gdb_list *list = index->copy;
	int err = 0;

	if (batch->end >= GDB_MAX_LINES)
		index->failure = "its GDB JIT list has had over 4 million functions and changes";

	mutex_lock(&list->lock);
	for (u32 i = index->ranges.nr; i < end && !err; i++)
		err = perf_map_ranges__add(&index->ranges, list->ranges.starts[i],
					   perf_map_ranges__size(&list->ranges, i));
	mutex_unlock(&list->lock);
	return err ?: end < batch->end;
}

static void describe_index(const struct listing_index *index, struct listing_info *info)
{
	struct gdb_list *list = index->copy;

	mutex_lock(&list->lock);
	strlcpy(info->remark, list->problem ?: "", sizeof(info->remark));
	mutex_unlock(&list->lock);
}

static bool read_name(struct listing_index *index, int fd __maybe_unused, u32 entry,
		      struct strbuf *out)
{
	struct gdb_list *list = index->copy;
	const char *name;

	mutex_lock(&list->lock);
	name = gdb_list__name(list, entry);
	/* Take more than perf shows, so that a longer name gets the mark of a cut. */
	if (name)
		strbuf_add(out, name, strnlen(name, PERF_MAP_MAX_NAME + 8));
	mutex_unlock(&list->lock);
	return true;
}

static void read_details(struct listing_index *index, int fd __maybe_unused, u32 entry,
			 struct strbuf *out)
{
	struct gdb_list *list = index->copy;

	mutex_lock(&list->lock);
	gdb_list__read_details(list, entry, out);
	mutex_unlock(&list->lock);
}

const struct jit_recorder gdb__recorder = {
	.init = init,
	.entry_size = 2 * sizeof(struct gdb_line),
	.runs_jit_code = runs_jit_code,
	.describe = describe,
	.poll = poll_list,
	.delete_copy = gdb_list__delete,
	.parse = parse,
	.describe_index = describe_index,
	.read_name = read_name,
	.read_details = read_details,
};
