// SPDX-License-Identifier: GPL-2.0
/*
 * Carry what the watch learns of each process to a worker, which selects its lines.
 * Each process works in short turns, so that a large map delays no other.
 */
#include "selector.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/time64.h>
#include <linux/zalloc.h>

#include "time-utils.h"
#include "util.h"

#define TURN_NS		NSEC_PER_MSEC
/* Of addresses or of batches. More means that the worker is far behind. */
#define MAX_INBOX	(1024 * 1024)

#define NO_NEWS ((struct selection_news){			\
	.fd = -1, .floor = UINT64_MAX, .unread_since = TIME_LATEST,	\
})

static void selection_news__exit(struct selection_news *news)
{
	if (news->fd >= 0)
		close(news->fd);
	news->fd = -1;
	u64_array__exit(&news->addresses);
	zfree(&news->batches);
}

static void selection__delete(struct selection *selection)
{
	struct worker *worker = &selection->selector->worker;

	selection__end_file(selection);
	selection__leave_index(selection);
	mutex_lock(&worker->lock);
	list_del(&selection->node);
	mutex_unlock(&worker->lock);
	free(selection);
}

/* A jitdump can begin long after its process's first samples, whose addresses come only once. */
static void selection__adopt_addresses(struct selection *selection)
{
	struct selection_news *work = &selection->work;
	struct selection *other;

	list_for_each_entry(other, &selection->selector->all, node) {
		const struct u64_array *waiting = &other->inbox.addresses;

		if (other->facts.pid != selection->facts.pid)
			continue;

		work->floor = min(work->floor, other->floor);
		work->floor = min(work->floor, other->inbox.floor);
		work->is_short |= !u64_array__add(&work->addresses, waiting->at, waiting->nr) ||
				  !u64_array__add(&work->addresses, other->wanted.at,
						  other->wanted.nr);
	}
}

/* Returns whether there is work. If not, the selection has no job any more. */
static bool selection__take_inbox(struct selection *selection)
{
	struct worker *worker = &selection->selector->worker;
	bool has_work;

	mutex_lock(&worker->lock);
	has_work = selection->is_posted;
	selection->work = has_work ? selection->inbox : NO_NEWS;
	if (has_work)
		selection->inbox = NO_NEWS;
	if (selection->work.is_new_file && selection->work.facts.is_dump)
		selection__adopt_addresses(selection);
	selection->is_posted = false;
	selection->has_job = has_work;
	mutex_unlock(&worker->lock);
	return has_work;
}

static bool selection__run(struct job *job)
{
	struct selection *selection = container_of(job, struct selection, job);
	struct selector *selector = selection->selector;
	u64 turn_end = rdclock() + TURN_NS;
	bool is_new = !selection->work.clock && selection__take_inbox(selection);

	if (!selector->memory.limit) {
		selector->memory.limit = budget__memory_limit();
		/* Records wait in memory until they are written. */
		selector->output.max_size = min(selector->output.max_size, selector->memory.limit);
	}

	while (selection->work.clock) {
		bool is_done = true;

		if (!READ_ONCE(selector->is_closed)) {
			if (is_new)
				selection__begin_work(selection);
			is_done = selection__go_on(selection, turn_end);
			selection__write_facts(selection, /*is_last=*/false);
			names_output__flush(&selector->output);
		}
		if (!is_done)
			return true;

		selection_news__exit(&selection->work);
		if (selection->work.is_last) {
			selection__delete(selection);
			break;
		}
		is_new = selection__take_inbox(selection);
	}
	return false;
}

struct selection *selection__new(struct selector *selector, pid_t pid)
{
	struct selection *selection = zalloc(sizeof(*selection));

	if (!selection)
		return NULL;

	selection->selector = selector;
	selection->job.run = selection__run;
	selection->inbox = NO_NEWS;
	selection->work = NO_NEWS;
	selection->floor = UINT64_MAX;
	selection->facts.pid = pid;
	selection->output.id = (struct jit_record_id){ .pid = pid, .serial = selector->nr_made++ };
	mutex_lock(&selector->worker.lock);
	list_add_tail(&selection->node, &selector->all);
	mutex_unlock(&selector->worker.lock);
	return selection;
}

static struct selection_news *selection__lock_inbox(struct selection *selection, u64 since)
	NO_THREAD_SAFETY_ANALYSIS
{
	mutex_lock(&selection->selector->worker.lock);
	if (!selection->inbox.clock) {
		selection->inbox.clock = rdclock();
		selection->inbox.since = since;
	}
	return &selection->inbox;
}

static void selection__unlock_inbox(struct selection *selection)
	NO_THREAD_SAFETY_ANALYSIS
{
	mutex_unlock(&selection->selector->worker.lock);
}

void selection__want(struct selection *selection, const u64 *addresses, size_t nr, u64 floor,
		     u64 since)
{
	struct selection_news *inbox = selection__lock_inbox(selection, since);

	inbox->floor = min(inbox->floor, floor);
	inbox->is_short |= inbox->addresses.nr > MAX_INBOX ||
			   !u64_array__add(&inbox->addresses, addresses, nr);
	selection__unlock_inbox(selection);
}

void selection__add_batch(struct selection *selection, const struct perf_map_file *file, s64 from,
			  struct perf_map_batch batch, u64 since)
{
	struct selection_news *inbox = selection__lock_inbox(selection, since);

	/* What the worker has not read of the old text, it no longer can. */
	if (from >= 0) {
		if (inbox->fd >= 0)
			close(inbox->fd);
		inbox->fd = -1;
		selection->is_posted = false;
		if (inbox->nr_batches && inbox->version.size > inbox->from)
			inbox->unread_since = min(inbox->unread_since, inbox->batches[0].absent_at);
		inbox->nr_batches = 0;
		inbox->is_new_file = true;
		inbox->from = from;
	}
	inbox->version = file->version;
	if (inbox->nr_batches > MAX_INBOX ||
	    realloc_array_as_needed(inbox->batches, inbox->batches_allocated, inbox->nr_batches,
				    NULL))
		inbox->is_short = true;
	else
		inbox->batches[inbox->nr_batches++] = batch;
	selection__unlock_inbox(selection);
}

void selection__post(struct selection *selection, struct perf_map_file *file,
		     const struct selection_news *state, u64 since)
{
	bool has_file = file->version.exists && perf_map_file__wake(file);
	struct selection_news *inbox = selection__lock_inbox(selection, since);
	struct worker *worker = &selection->selector->worker;
	bool needs_job = !selection->has_job, is_short_of_fds;

	if (has_file && inbox->fd < 0)
		inbox->fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	is_short_of_fds = has_file && !perf_map_site__can_hold(inbox->fd);
	inbox->facts = state->facts;
	inbox->text_flags = state->text_flags;
	inbox->shared_at = state->shared_at;
	inbox->look_clock = state->look_clock;
	inbox->is_sampled = state->is_sampled;
	inbox->is_last = state->is_last;
	selection->is_posted = true;
	selection->has_job = true;
	selection__unlock_inbox(selection);

	if (needs_job)
		worker__add(worker, &selection->job);
	/* With few descriptors left, the recording needs them more than the looks need speed. */
	if (is_short_of_fds)
		worker__flush(worker);
}

/* The oldest news that it has not dealt with. Its clock is 0 if there is none. */
static const struct selection_news *selection__backlog(const struct selection *selection)
{
	return selection->work.clock ? &selection->work : &selection->inbox;
}

u64 selector__done_until(struct selector *selector, u64 time)
{
	struct selection *selection;

	mutex_lock(&selector->worker.lock);
	list_for_each_entry(selection, &selector->all, node) {
		const struct selection_news *backlog = selection__backlog(selection);

		/* One that is too far behind gives up in its next turn. */
		if (backlog->clock && rdclock() - backlog->clock < 2 * selector->max_lag)
			time = min(time, backlog->since);
	}
	mutex_unlock(&selector->worker.lock);
	return time;
}

void selector__end_file(struct selector *selector, u64 clock)
{
	struct selection *selection;

	mutex_lock(&selector->worker.lock);
	list_for_each_entry(selection, &selector->all, node) {
		const struct selection_news *backlog = selection__backlog(selection);

		if (backlog->clock && backlog->clock <= clock && selection->facts.has_map)
			selection__give_up(selection, SELECTION_NO_TIME, backlog->since);
		selection__end_file(selection);
	}
	mutex_unlock(&selector->worker.lock);

	selector->output.space.used = 0;
	if (selector->extra)
		selector->extra->end_file(selector->extra);
}

void selector__init(struct selector *selector)
{
	worker__init(&selector->worker, "perf-copy-names");
	INIT_LIST_HEAD(&selector->all);
	INIT_LIST_HEAD(&selector->indexes);
}

void selector__exit(struct selector *selector)
{
	WRITE_ONCE(selector->is_closed, true);
	worker__exit(&selector->worker);
	free(selector->extra);
}
