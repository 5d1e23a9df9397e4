// SPDX-License-Identifier: GPL-2.0
/*
 * Carry what the follower learns of each listing to a worker, which selects its lines.
 * Each selection works in short turns, so that a large listing delays no other.
 */
#include "selection.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/zalloc.h>

#include "time-utils.h"
#include "util.h"
#include "watch/headroom.h"
#include "watch/outbox.h"

#define TURN_NS		NSEC_PER_MSEC
/* Of requests or of batches. More means that the worker is far behind. */
#define MAX_INBOX	(1024 * 1024)
/* Hot addresses come again and again, so an inbox is sorted when it has gained this many. */
#define MIN_UNSORTED	(16 * 1024)

#define NO_UPDATE ((struct selection_update){ .file.fd = -1, .unread_since = TIME_LATEST })

static void selection_update__adopt(struct selection_update *work, const struct requests *requests)
{
	for (const struct request *old = requests->at; old < requests->at + requests->nr; old++) {
		struct request request = { .addr = old->addr, .until = old->until };

		work->is_incomplete |= !requests__add(&work->requests, &request, 1);
	}
}

/* A listing with times, or one that is searched for, can begin after the samples that it names. */
static void selection__adopt_requests(struct selection *selection)
	EXCLUSIVE_LOCKS_REQUIRED(selection->selector->lock)
{
	struct selection *other;

	list_for_each_entry(other, &selection->selector->all, node) {
		if (other->output.id.pid == selection->output.id.pid) {
			selection_update__adopt(&selection->work, &other->inbox.requests);
			selection_update__adopt(&selection->work, &other->requests);
		}
	}
}

/* Returns whether there is work that can go on now. If not, the selection has no job any more. */
static bool selection__find_work(struct selection *selection, bool is_done)
{
	struct selection_update *work = &selection->work;
	bool has_work;

	mutex_lock(&selection->selector->lock);
	if (is_done)
		*work = NO_UPDATE;

	if (!work->clock && selection->is_posted) {
		*work = selection->inbox;
		selection->inbox = NO_UPDATE;
		selection->is_posted = false;
		if (work->is_rewritten && (jit_source(work->state.info.source).has_times ||
					   selection->recorder->runs_jit_code))
			selection__adopt_requests(selection);
	}
	has_work = work->clock && (work->file.fd >= 0 || !work->file.version.exists ||
				   rdclock() >= selection->paused_until);
	selection->has_job = has_work;
	mutex_unlock(&selection->selector->lock);
	return has_work;
}

static bool selection__run(struct job *job)
{
	struct selection *selection = container_of(job, struct selection, job);
	struct selection_update *work = &selection->work;
	u64 turn_end = rdclock() + TURN_NS;

	for (bool is_done = false; selection__find_work(selection, is_done); is_done = true) {
		if (!READ_ONCE(selection->selector->table->is_closed) &&
		    !selection__work(selection, turn_end))
			return true;

		close_fd(&work->file.fd);
		requests__exit(&work->requests);
		free(work->batches);
		if (work->state.is_last) {
			selection__delete(selection);
			break;
		}
	}
	return false;
}

struct selection *selection__new(struct selector *selector, pid_t pid,
				 const struct jit_recorder *recorder)
{
	struct selection *selection = zalloc(sizeof(*selection));

	if (!selection)
		return NULL;

	/* Ask only now, so that a recording with no JIT does not pay for it. */
	if (!selector->nr_made) {
		selector->memory.limit = headroom__memory();
		/* Records wait in memory until they are written. */
		selector->output.max_size = min(selector->output.max_size, selector->memory.limit);
	}

	selection->selector = selector;
	selection->recorder = recorder;
	selection->job.run = selection__run;
	selection->inbox = NO_UPDATE;
	selection->work = NO_UPDATE;
	selection->unseen_since = TIME_LATEST;
	selection->output.recorder = recorder;
	selection->output.id = (struct jit_record_id){ .pid = pid, .serial = selector->nr_made++ };
	mutex_lock(&selector->lock);
	list_add_tail(&selection->node, &selector->all);
	mutex_unlock(&selector->lock);
	return selection;
}

static void selection_update__begin(struct selection_update *update, u64 since)
{
	update->since = update->clock ? min(update->since, since) : since;
	update->clock = update->clock ?: rdclock();
}

void selection__request(struct selection *selection, const struct request *requests, size_t nr,
			u64 since)
{
	struct selection_update *inbox = &selection->inbox;

	mutex_lock(&selection->selector->lock);
	selection_update__begin(inbox, since);
	if (inbox->requests.nr > 2 * inbox->nr_sorted + MIN_UNSORTED) {
		requests__sort(&inbox->requests);
		inbox->nr_sorted = inbox->requests.nr;
	}
	inbox->is_incomplete |= !requests || inbox->nr_sorted > MAX_INBOX ||
				!requests__add(&inbox->requests, requests, nr);
	selection->has_requests = true;
	mutex_unlock(&selection->selector->lock);
}

void selection__add_batch(struct selection *selection, const struct perf_map_file *file,
			  const struct poll_result *result, u64 since)
{
	struct selection_update *inbox = &selection->inbox;

	mutex_lock(&selection->selector->lock);
	selection_update__begin(inbox, since);
	/* The batches of the old generation that are still here can no longer be read. */
	if (result->is_rewritten) {
		close_fd(&inbox->file.fd);
		selection->is_posted = false;
		if (inbox->nr_batches && inbox->file.version.size > inbox->from)
			inbox->unread_since = min(inbox->unread_since, inbox->batches[0].absent_at);
		inbox->nr_batches = 0;
		inbox->is_rewritten = true;
		inbox->from = result->from;
	}
	inbox->file.version = file->version;
	if (inbox->nr_batches > MAX_INBOX ||
	    realloc_array_as_needed(inbox->batches, inbox->batches_allocated, inbox->nr_batches,
				    NULL))
		inbox->is_incomplete = true;
	else
		inbox->batches[inbox->nr_batches++] = result->batch;
	mutex_unlock(&selection->selector->lock);
}

/* Copy @file, with a descriptor of the update's own if one may be held. */
static void selection_update__set_file(struct selection_update *update,
				       const struct perf_map_file *file)
{
	int fd = update->file.fd;

	if (fd < 0 && file->fd >= 0 && file->can_hold)
		fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	update->file = *file;
	update->file.fd = fd;
	update->file.finder.own_tmp_fd = -1;
	update->file.finder.keep_tmp = false;
	/* With few descriptors left, the recording needs them more. */
	if (!perf_map_finder__can_hold(fd))
		close_fd(&update->file.fd);
}

void selection__post(struct selection *selection, const struct perf_map_file *file,
		     const struct listing_state *state, bool force, u64 since)
{
	struct selection_update *inbox = &selection->inbox;
	bool is_paused, needs_job = false;

	mutex_lock(&selection->selector->lock);
	is_paused = selection->work.clock && !selection->has_job;
	if (force || is_paused || inbox->clock ||
	    memcmp(state, &selection->posted, sizeof(*state))) {
		selection_update__begin(inbox, since);
		selection_update__set_file(inbox, file);
		memcpy(&inbox->state, state, sizeof(*state));
		memcpy(&selection->posted, state, sizeof(*state));
		if (state->is_last)
			selection->paused_until = 0;
		needs_job = !selection->has_job;
		selection->is_posted = true;
		selection->has_job = true;
	}
	mutex_unlock(&selection->selector->lock);

	if (needs_job)
		worker__add(&selection->selector->worker, &selection->job);
}

void selection__pause(struct selection *selection, u64 clock)
{
	mutex_lock(&selection->selector->lock);
	selection->paused_until = clock;
	mutex_unlock(&selection->selector->lock);
}

static u64 selection__behind_since(const struct selection *selection, u64 max_lag, u64 newest)
{
	const struct selection_update *update = selection->work.clock ? &selection->work :
									&selection->inbox;
	u64 clock = update->clock;

	return clock && clock <= newest && rdclock() - clock < max_lag ? update->since :
									 TIME_LATEST;
}

u64 selector__behind_since(struct selector *selector, struct max_lag lag, u64 newest)
{
	struct selection *selection;
	u64 since = TIME_LATEST;

	mutex_lock(&selector->lock);
	list_for_each_entry(selection, &selector->all, node) {
		u64 max_lag = selection->recorder->looks_up ? lag.lookup : lag.list;

		since = min(since, selection__behind_since(selection, max_lag, newest));
	}
	mutex_unlock(&selector->lock);
	return since;
}

/* Have the recording say that samples after the time @since may lack their lines. */
static void selection__mark_gap(struct selection *selection, u64 since)
{
	struct listing_info *info = &selection->output.latest;

	if (!info->pid && selection->has_requests)
		*info = selection->posted.info;
	if (!info->pid || info->gap[0])
		return;

	strlcpy(info->gap, SELECTION_NO_TIME, sizeof(info->gap));
	info->complete_until = READ_ONCE(selection->has_been_current) ? since : 0;
}

void selector__end_file(struct selector *selector, u64 clock)
{
	struct selection *selection;

	mutex_lock(&selector->lock);
	mutex_lock(&selector->output.lock);
	list_for_each_entry(selection, &selector->all, node) {
		u64 since = selection__behind_since(selection, /*max_lag=*/UINT64_MAX, clock);

		since = min(since, selection->unseen_since);
		if (since != TIME_LATEST && selection->posted.info.exists)
			selection__mark_gap(selection, since);
		names_output__end(&selector->output, &selection->output);
		selection->unseen_since = TIME_LATEST;
		selection->has_requests = false;
		selection->posted.is_sampled = false;
	}
	selector->output.space.used = 0;
	selector->output.code_size = 0;
	/* Under the lock, as a job can begin on the next file as soon as that is dropped. */
	outbox__end_file(selector->output.outbox);
	mutex_unlock(&selector->output.lock);
	mutex_unlock(&selector->lock);
}
