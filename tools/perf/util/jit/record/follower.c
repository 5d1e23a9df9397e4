// SPDX-License-Identifier: GPL-2.0
/*
 * Decide whose listings perf record follows, and when it polls them.
 *
 * A line matters only to samples that come after it. So a listing is polled when its
 * process, or a child that has that one's memory, has been sampled or has forked.
 * Each process has a job of its own for that, so a poll that stalls delays no other.
 */
#include "followed.h"

#include <stdlib.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>

#include "config.h"
#include "debug.h"
#include "time-utils.h"
#include "watch/rings.h"
#include "watch/watch.h"

/* A workload that unmounts a process's file system is most likely to do so as that exits. */
#define EXIT_PAUSE_NS (100 * NSEC_PER_MSEC)
/*
 * The rounds of polls as a file ends. The first can find a parent, whose listings need a poll
 * too. It can also have --jit-code read some code, which only a later poll confirms.
 */
#define NR_LAST_ROUNDS 2

static struct jit_follower *to_follower(struct process_client *client)
{
	return container_of(client, struct jit_follower, client);
}

static void follower__forget(struct process_client *client, struct watched_process *process)
{
	followed__forget(process->client_data[client->id]);
}

static void follower__sampled(struct process_client *client, struct watched_process *process)
{
	follower__mark_sampled(to_follower(client), process);
}

static void follower__hit(struct process_client *client, struct watched_process *process,
			  const struct sampled_addresses *addresses)
{
	struct request requests[MAX_SAMPLED_ADDRESSES];

	for (size_t i = 0; i < addresses->nr; i++) {
		requests[i] = (struct request){
			.addr = addresses->at[i],
			.from = addresses->from, .until = addresses->until,
		};
	}
	follower__sampled(client, process);
	followed__request(process->client_data[client->id], requests, addresses->nr,
			  to_follower(client)->now);
}

static void follower__forked(struct process_client *client, struct watched_process *process,
			     struct watched_process *parent_process)
{
	struct followed *parent = parent_process->client_data[client->id], *child;
	struct jit_follower *follower = to_follower(client);

	if (!parent || !(parent->may_jit || parent->is_selected))
		return;

	/* A poll now tells the lines that the child inherited from those that come later. */
	followed__schedule(parent);
	child = follower__findnew(follower, process);
	if (!child)
		return;

	followed__set_may_jit(child);
	if (follower->opts.overwrites)
		child->unseen_parent = parent_process->pid;
	if (follower->opts.has_hidden_addresses)
		follower__sampled(client, process);
}

static void follower__mapped(struct process_client *client, struct watched_process *process,
			     const struct perf_record_mmap2 *event, u64 time, enum verdict verdict)
{
	struct jit_follower *follower = to_follower(client);
	struct followed *followed = NULL;

	if (verdict == VERDICT__JIT || verdict == VERDICT__FILE_OR_JIT)
		followed = follower__findnew(follower, process);
	followed = follower__offer(follower, process, event, time) ?: followed;
	if (followed)
		followed__set_may_jit(followed);
	if (followed && follower->opts.has_hidden_addresses) {
		followed__set_runs_jit_code(followed);
		follower__sampled(client, process);
	}
}

static void follower__named(struct process_client *client, struct watched_process *process,
			    bool is_exec)
{
	struct jit_follower *follower = to_follower(client);
	struct polled_listing *listing;
	struct followed *followed;

	if (follower->opts.has_hidden_addresses)
		follower__sampled(client, process);

	followed = process->client_data[client->id];
	if (!followed || !is_exec)
		return;

	for_each_listing(listing, followed) {
		if (!jit_recorder(listing->source)->outlives_exec)
			listing->until = min(listing->until, process->exec_at ?: follower->now + 1);
	}
	followed->may_jit = false;
	followed->runs_jit_code = false;
	followed->pause_end = 0;
	followed->unseen_parent = 0;
	followed->nr_polls = min(followed->nr_polls, 1U);
	followed->next_poll = follower->ticks +
			      (followed__has_listing(followed) ? 0 : TICKS_TO_FIRST_POLL);
}

static void followed__pause_selections(struct followed *followed, u64 clock)
{
	struct polled_listing *listing;

	for_each_listing(listing, followed) {
		if (listing->selection)
			selection__pause(listing->selection, clock);
	}
}

static void follower__exited(struct process_client *client, struct watched_process *process)
{
	struct followed *followed = process->client_data[client->id];

	if (followed && rdclock() >= followed->pause_end) {
		followed->pause_end = rdclock() + EXIT_PAUSE_NS;
		followed__pause_selections(followed, followed->pause_end);
	}
	followed__schedule(followed);
}

/* Would a poll now open a file on a mount that the workload may be about to unmount? */
static bool followed__is_in_the_way(const struct followed *followed)
{
	const struct polled_listing *listing;

	for_each_listing(listing, followed) {
		if (listing->file.fd < 0 && listing->may_block_umount)
			return rdclock() < followed->pause_end;
	}
	return false;
}

/* Returns whether @followed has to wait for the next tick. If not, it may have been freed. */
static bool follower__serve(struct jit_follower *follower, struct followed *followed)
{
	struct outbox *outbox = record_watch__outbox(follower->watch);
	struct watched_process *process = followed->process;
	bool lets_go = false;

	if (followed->is_selected && followed->is_sampled)
		record_watch__advance_clock(follower->watch);
	if (!list_empty(&followed->busy_node))
		return true;

	if (followed->is_over && followed->is_held) {
		/* The process's last samples may have reached the rings just after the scan. */
		followed->gone_at = followed->gone_at ?: follower->now ? follower->now + 1 : 0;
		/* Until the main thread has read them, they may go to the next perf.data. */
		lets_go = !followed->is_selected ||
			  READ_ONCE(outbox->nr_rounds) > followed->gone_round;
		if (!lets_go)
			outbox__wake(outbox);
	} else if (process->has_exited && !followed->nr_polls && followed->next_poll &&
		   !followed->is_selected) {
		/* The process was short, and showed no sign of a JIT. */
		lets_go = followed->is_held;
		if (!lets_go)
			return false;
	} else if (followed__is_in_the_way(followed)) {
		return true;
	}

	if (!lets_go && followed__needs_poll(followed)) {
		followed__start_job(followed, followed->due_since);
		return false;
	}

	followed__post(followed, followed->due_since);
	if (lets_go) {
		followed->is_held = false;
		process_table__put(follower->table, process);
	} else if (followed__stays_due(followed)) {
		followed__schedule(followed);
	}
	return false;
}

/* Which samples were missed is not known, so any process may lack lines from now on. */
static void follower__give_up_all(struct jit_follower *follower)
{
	struct watched_process *process;

	list_for_each_entry(process, &follower->table->all, node) {
		struct followed *followed = follower__find(follower, process);

		if (followed && followed->is_selected) {
			followed__request(followed, /*requests=*/NULL, /*nr=*/0, follower->now);
			followed__schedule(followed);
		}
	}
}

/* The time up to which all samples have their names in the outbox, but for stuck jobs. */
static u64 follower__done_until(struct jit_follower *follower)
{
	s64 clock = rdclock(), oldest = clock - END_WAIT_NS;
	/* A selection that lags gives up in its next turn, so allow it as long again for that. */
	struct max_lag lag = { .list = 2 * MAX_PIPE_LAG_NS, .lookup = 2 * MAX_PIPE_LAG_NS };
	u64 time = selector__behind_since(&follower->selector, lag, clock);
	struct followed *followed;

	list_for_each_entry(followed, &follower->busy, busy_node) {
		if (followed->job_clock > oldest)
			time = min(time, followed->job_since);
	}
	list_for_each_entry(followed, &follower->due, due_node) {
		if (list_empty(&followed->busy_node) || followed->job_clock > oldest)
			time = min(time, followed->due_since);
	}
	return min(time, follower->now);
}

static enum watch_pace follower__tick(struct process_client *client, u64 now)
{
	struct jit_follower *follower = to_follower(client);
	bool may_sleep = !follower->opts.has_hidden_addresses;
	LIST_HEAD(due);

	follower->ticks++;
	for (int source = 0; source < JIT_SOURCE__NR; source++) {
		if (jit_recorder(source)->tick)
			may_sleep &= jit_recorder(source)->tick(follower);
	}
	if (follower->table->has_gap)
		follower__give_up_all(follower);

	follower->now = now;
	list_splice_init(&follower->due, &due);
	while (!list_empty(&due)) {
		struct followed *followed = list_first_entry(&due, struct followed, due_node);

		list_del_init(&followed->due_node);
		if (follower__serve(follower, followed))
			list_add_tail(&followed->due_node, &follower->due);
	}

	/* The reader of a pipe cannot read ahead. */
	if (!follower->opts.path && READ_ONCE(follower->selector.filter.is_used))
		process_table__hold_after(follower->table, follower__done_until(follower));
	if (!follower->table->is_idle && follower->ticks < follower->hurried_until)
		return PACE__HURRIED;
	return may_sleep ? PACE__ANY : PACE__STEADY;
}

static void follower__begin_last_polls(struct jit_follower *follower)
{
	struct watched_process *process;

	list_for_each_entry(process, &follower->table->all, node) {
		struct followed *followed = follower__find(follower, process);

		if (!followed || !followed->is_sampled)
			continue;

		followed->needs_last_poll = true;
		followed__pause_selections(followed, /*clock=*/0);
		if (list_empty(&followed->busy_node))
			followed__start_job(followed, list_empty(&followed->due_node) ?
						      follower->now : followed->due_since);
	}
	follower->nr_last_rounds++;
	follower->polled_clock = 0;
}

static bool followed__owes_last_poll(const struct followed *followed)
{
	return followed->needs_last_poll || followed->is_in_last_poll;
}

static u64 followed__max_lag(const struct followed *followed, struct max_lag lag)
{
	const struct polled_listing *listing;

	for_each_listing(listing, followed) {
		if (jit_recorder(listing->source)->looks_up)
			return lag.lookup;
	}
	return lag.list;
}

static bool follower__has_caught_up(struct jit_follower *follower, struct max_lag lag)
{
	struct followed *followed;

	list_for_each_entry(followed, &follower->busy, busy_node) {
		if (followed__owes_last_poll(followed) &&
		    rdclock() - followed->job_clock < followed__max_lag(followed, lag))
			return false;
	}
	follower->polled_clock = follower->polled_clock ?: rdclock();
	return selector__behind_since(&follower->selector, lag, follower->polled_clock) ==
	       TIME_LATEST;
}

static struct max_lag follower__max_lag(struct jit_follower *follower, const struct file_end *end)
{
	/* The last round of the last file has no limit but the watch's own, END_WAIT_NS. */
	u64 lag = follower->nr_last_rounds < NR_LAST_ROUNDS || end->is_switch ? END_WAIT_NS / 2 :
										UINT64_MAX;

	/* A report can still read a list, but it cannot look up code in a process's memory. */
	return (struct max_lag){ .list = end->is_switch ? SWITCH_WAIT_NS : lag, .lookup = lag };
}

static bool follower__is_ready(struct process_client *client, const struct file_end *end)
{
	struct jit_follower *follower = to_follower(client);

	for (;;) {
		if (follower->nr_last_rounds &&
		    !follower__has_caught_up(follower, follower__max_lag(follower, end)))
			return false;
		if (follower->nr_last_rounds == NR_LAST_ROUNDS)
			return true;

		follower__begin_last_polls(follower);
	}
}

static void follower__end_file(struct process_client *client)
{
	struct jit_follower *follower = to_follower(client);
	struct watched_process *process;
	struct polled_listing *listing;
	struct followed *followed;

	list_for_each_entry(followed, &follower->busy, busy_node) {
		if (!followed__owes_last_poll(followed))
			continue;

		for_each_listing(listing, followed) {
			if (listing->selection)
				listing->selection->unseen_since = followed->job_since;
		}
		if (followed->is_selected && !followed__has_listing(followed))
			pr_warning_once("Not saving the JIT names of process %d: its files do not answer\n",
					followed->process->pid);
	}
	selector__end_file(&follower->selector, follower->polled_clock ?: rdclock() - STALL_NS);
	follower->nr_last_rounds = 0;

	/* The next file of --switch-output has no samples yet, and none of the forks so far. */
	list_for_each_entry(process, &follower->table->all, node) {
		followed = process->parent ? follower__findnew(follower, process) :
					     follower__find(follower, process);
		if (followed) {
			followed->is_sampled = false;
			followed->unseen_parent = process->parent ? process->parent->pid : 0;
		}
	}
}

static void follower__delete(struct process_client *client)
{
	struct jit_follower *follower = to_follower(client);

	for (int source = 0; source < JIT_SOURCE__NR; source++) {
		if (jit_recorder(source)->exit)
			jit_recorder(source)->exit();
	}
	mutex_destroy(&follower->selector.output.lock);
	mutex_destroy(&follower->selector.lock);
	free(follower);
}

bool jit_follower__is_allowed(bool no_cache)
{
	return !no_cache && perf_config_is_enabled("record.watch") &&
	       perf_config_is_enabled("record.save-perf-maps");
}

static void selector__init(struct selector *selector, struct record_watch *watch,
			   const struct jit_follower_opts *opts)
{
	selector->table = record_watch__table(watch);
	selector->takes_all = opts->has_hidden_addresses;
	selector->saver = opts->max_code ? opts->saver : NULL;
	selector->output.outbox = record_watch__outbox(watch);
	selector->output.path = opts->path;
	selector->output.max_size = opts->max_size ? opts->max_size / 4 : UINT64_MAX;
	selector->output.max_code = opts->max_code;
	mutex_init(&selector->output.lock);
	mutex_init(&selector->lock);
	INIT_LIST_HEAD(&selector->all);
	INIT_LIST_HEAD(&selector->indexes);
	process_table__add_worker(selector->table, &selector->worker, "perf-copy-names");
	ring_peek__want_addresses(record_watch__rings(watch), &selector->filter);
}

void jit_follower__start(struct record_watch *watch, const struct jit_follower_opts *opts)
{
	struct jit_follower *follower = watch ? zalloc(sizeof(*follower)) : NULL;

	if (!follower)
		return;

	follower->client = (struct process_client){
		.mapped = follower__mapped,
		.named = follower__named,
		.forked = follower__forked,
		.sampled = follower__sampled,
		.hit = follower__hit,
		.exited = follower__exited,
		.tick = follower__tick,
		.is_ready = follower__is_ready,
		.end_file = follower__end_file,
		.forget = follower__forget,
		.delete = follower__delete,
	};
	follower->watch = watch;
	follower->table = record_watch__table(watch);
	follower->opts = *opts;
	INIT_LIST_HEAD(&follower->due);
	INIT_LIST_HEAD(&follower->busy);
	selector__init(&follower->selector, watch, opts);
	for (int source = 0; source < JIT_SOURCE__NR; source++) {
		if (jit_recorder(source)->init)
			jit_recorder(source)->init(follower);
	}
	process_table__add_client(follower->table, &follower->client);
}
