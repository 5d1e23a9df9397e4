// SPDX-License-Identifier: GPL-2.0
/* Poll the listings of one process, and pass what is new to their selections. */
#include "followed.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>
#include <perf/event.h>

#include "map-kind.h"
#include "proc/mappings.h"
#include "time-utils.h"
#include "watch/mounts.h"
#include "watch/watch.h"

#define MAX_TICKS_BETWEEN_POLLS	25
/* A listing that has changed is likely to change again: hurry for about a second. */
#define HURRIED_TICKS		500

struct followed *follower__findnew(struct jit_follower *follower, struct watched_process *process)
{
	struct followed *followed = follower__find(follower, process);

	if (followed)
		return followed;

	followed = zalloc(sizeof(*followed));
	if (!followed)
		return NULL;

	followed->follower = follower;
	followed->process = process;
	followed->known = (struct known_process){ .pid = process->pid, .is_pinned = true };
	followed->knows_parent = process->forked_at;
	followed->next_poll = process->forked_at ? follower->ticks + TICKS_TO_FIRST_POLL : 0;
	INIT_LIST_HEAD(&followed->listings);
	INIT_LIST_HEAD(&followed->due_node);
	INIT_LIST_HEAD(&followed->busy_node);
	process->client_data[follower->client.id] = followed;
	for (int source = 0; source < JIT_SOURCE__NR; source++) {
		if (jit_recorder(source)->discover)
			jit_recorder(source)->discover(followed, /*event=*/NULL, /*time=*/0);
	}
	return followed;
}

void followed__select(struct followed *followed)
{
	struct polled_listing *listing;

	followed->is_selected = true;
	for_each_listing(listing, followed) {
		if (!listing->selection &&
		    (listing->exists || !jit_recorder(listing->source)->runs_jit_code))
			listing->selection = selection__new(&followed->follower->selector,
							    followed->process->pid,
							    jit_recorder(listing->source));
	}
}

struct followed *follower__offer(struct jit_follower *follower, struct watched_process *process,
				 const struct perf_record_mmap2 *event, u64 time)
{
	struct followed *followed = NULL;

	for (int source = 0; source < JIT_SOURCE__NR; source++) {
		if (!jit_recorder(source)->claims || !jit_recorder(source)->claims(event))
			continue;

		followed = follower__findnew(follower, process);
		if (followed) {
			followed__select(followed);
			jit_recorder(source)->discover(followed, event, time);
		}
		if (jit_recorder(source)->scan_stack) {
			WRITE_ONCE(follower->selector.filter.scan_stack,
				   jit_recorder(source)->scan_stack);
			WRITE_ONCE(follower->selector.filter.scans[process->pid % JIT_FILTER_PIDS],
				   true);
		}
	}
	return followed;
}

void *followed__add_listing(struct followed *followed, int source, size_t size)
{
	struct watched_process *process = followed->process;
	struct polled_listing *listing = zalloc(size);

	if (!listing)
		return NULL;

	listing->followed = followed;
	listing->lock = &followed->follower->table->lock;
	listing->source = source;
	listing->since = max(process->forked_at,
			     jit_recorder(source)->outlives_exec ? 0 : process->exec_at);
	listing->until = TIME_LATEST;
	perf_map_file__init(&listing->file, process->pid);
	listing->file.finder.may_open = open_file__is_lease_free;
	listing->file.finder.may_hold = fd__may_outlive;
	list_add_tail(&listing->node, &followed->listings);
	if (followed->is_selected)
		followed__select(followed);
	return listing;
}

bool followed__has_listing(const struct followed *followed)
{
	const struct polled_listing *listing;

	for_each_listing(listing, followed) {
		if (listing->exists && listing->until == TIME_LATEST)
			return true;
	}
	return false;
}

static void listing__post(struct polled_listing *listing, bool is_last, u64 since)
{
	const struct followed *followed = listing->followed;
	const struct watched_process *process = followed->process;
	struct listing_state state;
	struct listing_info *info = &state.info;

	if (!listing->selection)
		return;

	/* selection__post() compares the padding too. */
	memset(&state, 0, sizeof(state));
	info->source = listing->source;
	info->pid = process->pid;
	info->parent = followed->unseen_parent;
	info->fork_stamp = followed->fork_stamp;
	info->since = listing->since;
	info->until = min(listing->until,
			  (u64)(process->replaced_at ?: followed->gone_at ?: TIME_LATEST));
	info->start_time = followed->known.info.start_time;
	info->uid = followed->known.info.uid;
	info->fsuid = followed->known.info.fsuid;
	info->is_contained = info->start_time && followed->known.info.nspid != process->pid;
	info->exists = listing->exists;
	info->is_gone = followed->known.is_gone;
	state.poll_clock = followed->follower->selector.saver ? listing->poll_clock : 0;
	state.is_sampled = followed->is_sampled;
	state.is_last = is_last;
	jit_recorder(listing->source)->describe(listing, &state);
	selection__post(listing->selection, &listing->file, &state, followed->is_in_last_poll,
			since);
}

void followed__post(struct followed *followed, u64 since)
{
	struct polled_listing *listing;

	for_each_listing(listing, followed)
		listing__post(listing, /*is_last=*/false, since);
}

/* Closing files can take long, as when that ends a container's file system. */
static bool followed__free(struct job *job)
{
	struct followed *followed = container_of(job, struct followed, job);
	struct polled_listing *listing, *next;

	list_for_each_entry_safe(listing, next, &followed->listings, node) {
		perf_map_file__exit(&listing->file);
		if (!listing->selection)
			jit_recorder__free_arg(jit_recorder(listing->source), &listing->file);
		free(listing);
	}
	requests__exit(&followed->for_parent);
	free(followed);
	return false;
}

void followed__forget(struct followed *followed)
{
	struct jit_follower *follower = followed->follower;
	struct polled_listing *listing;

	for_each_listing(listing, followed) {
		if (jit_recorder(listing->source)->forget)
			jit_recorder(listing->source)->forget(listing);
		listing__post(listing, /*is_last=*/true, follower->now);
	}
	list_del(&followed->due_node);
	followed->job.run = followed__free;
	if (followed->nr_polls || followed->is_selected)
		worker__add(&follower->table->worker, &followed->job);
	else
		followed__free(&followed->job);
}

void followed__schedule(struct followed *followed)
{
	if (followed && list_empty(&followed->due_node)) {
		followed->due_since = followed->follower->now;
		list_add_tail(&followed->due_node, &followed->follower->due);
	}
}

void follower__mark_sampled(struct jit_follower *follower, struct watched_process *process)
{
	for (; process; process = process->parent) {
		struct followed *followed = follower__findnew(follower, process);

		if (!followed)
			continue;

		if (!followed->is_held && !followed->is_over) {
			followed->is_held = true;
			watched_process__get(process);
		}
		followed->is_sampled = true;
		followed__schedule(followed);
	}
}

void followed__set_may_jit(struct followed *followed)
{
	followed->may_jit = true;
	followed->next_poll = 0;
}

void followed__set_runs_jit_code(struct followed *followed)
{
	for (int source = 0; source < JIT_SOURCE__NR && !followed->runs_jit_code; source++) {
		if (jit_recorder(source)->runs_jit_code)
			jit_recorder(source)->runs_jit_code(followed);
	}
	followed->runs_jit_code = true;
}

static void followed__request_own(struct followed *followed, const struct request *requests,
				  size_t nr, u64 since)
{
	struct polled_listing *listing;

	if (!followed)
		return;

	followed__select(followed);
	followed__set_may_jit(followed);
	if (requests)
		followed__set_runs_jit_code(followed);
	for_each_listing(listing, followed) {
		if (listing->selection && listing->until == TIME_LATEST)
			selection__request(listing->selection, requests, nr, since);
	}
	if (requests && !followed->knows_parent)
		requests__add(&followed->for_parent, requests, nr);
}

/* Shared memory has an ancestor's names as of the sample, and copied memory as of the fork. */
static void followed__request_inherited(struct followed *followed, struct request *requests,
					size_t nr, u64 since)
{
	struct jit_follower *follower = followed->follower;
	struct watched_process *child = followed->process;
	u64 fork_time = TIME_LATEST;

	for (struct watched_process *pos = child->parent; pos; pos = pos->parent)
		followed__request_own(follower__find(follower, pos), requests, nr, since);

	for (; child->parent; child = child->parent) {
		fork_time = min(fork_time, child->forked_at);
		for (size_t i = 0; i < nr; i++) {
			/* If the fork's time is not known, ask for all times up to the sample. */
			requests[i].from = fork_time;
			requests[i].until = fork_time ?: requests[i].until;
			requests[i].is_at_fork = true;
		}
		followed__request_own(follower__find(follower, child->parent), requests, nr, since);
	}
}

void followed__request(struct followed *followed, struct request *requests, size_t nr, u64 since)
{
	followed__request_own(followed, requests, nr, since);
	if (followed && requests)
		followed__request_inherited(followed, requests, nr, since);
}

/* A parent that is not recorded has no events. Some sources find their listings by those. */
static void follower__offer_maps(struct jit_follower *follower, struct watched_process *process,
				 struct process_table *table)
	EXCLUSIVE_LOCKS_REQUIRED(table->lock)
{
	struct perf_record_mmap2 event;
	struct proc_mapping mapping;
	struct proc_maps maps;

	mutex_unlock(&table->lock);
	if (proc_maps__open(&maps, /*root_dir=*/"", process->pid)) {
		while (proc_maps__next(&maps, &mapping)) {
			if (!(mapping.prot & PROT_EXEC))
				continue;

			proc_mapping__to_event(&mapping, process->pid, &event);
			mutex_lock(&table->lock);
			follower__offer(follower, process, &event, /*time=*/0);
			mutex_unlock(&table->lock);
		}
		proc_maps__close(&maps);
	}
	mutex_lock(&table->lock);
}

/* No event tells where a process came from if it is older than the recording. */
static void followed__find_parent(struct followed *followed, struct process_table *table)
	EXCLUSIVE_LOCKS_REQUIRED(table->lock)
{
	struct watched_process *process = followed->process, *parent;
	struct known_process *known = &followed->known;
	pid_t pid;

	mutex_unlock(&table->lock);
	/* If the process has just exited, what an earlier poll saw of it will do. */
	known_process__refresh(known);
	pid = known->is_known ? proc_info__memory_parent(&known->info) : 0;
	mutex_lock(&table->lock);

	followed->knows_parent = true;
	if (pid && !process->forked_at) {
		followed->unseen_parent = pid;
		followed->fork_stamp = max_t(s64, 0,
					     proc_info__start(&known->info, CLOCK_MONOTONIC));
		parent = process_table__get(table, pid, /*is_alive=*/false);
		process_table__set_parent(table, process, parent);
		if (parent && !follower__find(followed->follower, parent))
			follower__offer_maps(followed->follower, parent, table);
		process_table__put(table, parent);

		follower__mark_sampled(followed->follower, process->parent);
		if (followed->for_parent.nr)
			followed__request_inherited(followed, followed->for_parent.at,
						    followed->for_parent.nr, followed->job_since);
	}
	requests__exit(&followed->for_parent);
}

/* With --overwrite, the events that tell of an old process's memory come only at the end. */
static void find_jit_memory(struct jit_filter *filter, pid_t pid)
{
	struct proc_mapping map;
	struct proc_maps maps;

	if (!proc_maps__open(&maps, /*root_dir=*/"", pid))
		return;

	while (proc_maps__next(&maps, &map)) {
		if (map_kind__may_be_jit(map_kind__classify(map.name, map.prot, map.flags)))
			jit_filter__add(filter, map.start, map.end - map.start, /*is_late=*/true);
	}
	proc_maps__close(&maps);
}

static void listing__poll(struct polled_listing *listing, const struct poll_context *context,
			  struct process_table *table)
	EXCLUSIVE_LOCKS_REQUIRED(table->lock)
{
	struct followed *followed = listing->followed;
	struct jit_follower *follower = followed->follower;
	bool lacks_mmaps = follower->opts.overwrites && !followed->process->forked_at &&
			   !followed->is_selected;
	u64 now = follower->now, clock = rdclock();
	struct poll_result result;

	mutex_unlock(&table->lock);
	result = jit_recorder(listing->source)->poll(listing, context);
	perf_map_file__release(&listing->file);
	result.batch.polled_at = now;
	result.batch.end = result.batch.end ?: listing->file.version.size;
	if (result.has_batch && !result.is_old)
		result.batch.seen_at = record_watch__latest_time(follower->watch);
	if (lacks_mmaps && (result.has_batch || followed->nr_polls == 1))
		find_jit_memory(&follower->selector.filter, followed->known.pid);
	mutex_lock(&table->lock);

	listing->exists = listing->file.version.exists;
	if (!listing->is_unsettled) {
		listing->polled_at = now;
		listing->poll_clock = clock;
	}
	if (result.has_batch || listing->file.finder.refusal)
		followed__select(followed);
	if (result.has_batch && listing->selection)
		selection__add_batch(listing->selection, &listing->file, &result,
				     followed->job_since);
	if (result.has_batch && !jit_source(listing->source).has_times)
		follower->hurried_until = follower->ticks + HURRIED_TICKS;
}

static bool followed__is_time_to_poll(const struct followed *followed)
{
	return !followed->is_over &&
	       (followed->process->has_exited || followed->follower->ticks >= followed->next_poll);
}

bool followed__needs_poll(const struct followed *followed)
{
	const struct polled_listing *listing;

	for_each_listing(listing, followed) {
		if (listing->is_eager)
			return true;
	}
	return followed__is_time_to_poll(followed);
}

static void followed__poll(struct followed *followed, struct process_table *table, bool is_last)
	EXCLUSIVE_LOCKS_REQUIRED(table->lock)
{
	bool polls_all = is_last ? !followed->is_over : followed__is_time_to_poll(followed);
	struct watched_process *process = followed->process;
	struct jit_follower *follower = followed->follower;
	struct poll_context context = {
		.is_last = is_last, .may_jit = followed->may_jit,
		.is_thorough = polls_all &&
			       (!followed->nr_polls++ || process->has_exited || is_last),
	};
	struct polled_listing *listing;

	/* If the pid has passed on, /proc would describe the wrong process. */
	followed->known.is_gone |= polls_all && process->is_replaced;
	if (context.is_thorough) {
		mutex_unlock(&table->lock);
		known_process__refresh(&followed->known);
		mutex_lock(&table->lock);
	}

	/* While the lock is dropped, listings are only added. */
	for_each_listing(listing, followed) {
		if (polls_all || listing->is_eager)
			listing__poll(listing, &context, table);
	}
	if (!polls_all)
		return;

	if (!followed->may_jit && !followed__has_listing(followed))
		followed->next_poll = follower->ticks + min_t(u64, followed->nr_polls / 4,
							      MAX_TICKS_BETWEEN_POLLS);
	followed->is_over = followed->known.is_gone;
	followed->gone_round = READ_ONCE(record_watch__outbox(follower->watch)->nr_rounds);
	process->has_exited |= followed->is_over;
}

bool followed__stays_due(const struct followed *followed)
{
	const struct polled_listing *listing;

	if (followed->process->has_exited)
		return followed->is_held;

	for_each_listing(listing, followed) {
		if (listing->is_unsettled)
			return true;
	}
	return followed->follower->opts.has_hidden_addresses &&
	       (followed->may_jit || followed__has_listing(followed));
}

static bool followed__run(struct job *job)
{
	struct followed *followed = container_of(job, struct followed, job);
	struct process_table *table = followed->follower->table;
	bool has_more;

	mutex_lock(&table->lock);
	followed->is_in_last_poll = followed->needs_last_poll;
	followed->needs_last_poll = false;
	if (!table->is_closed) {
		if (!followed->knows_parent && followed->is_held)
			followed__find_parent(followed, table);
		followed__poll(followed, table, followed->is_in_last_poll);
		followed__post(followed, followed->job_since);
	}
	followed->is_in_last_poll = false;
	followed->job_clock = rdclock();

	has_more = followed->needs_last_poll;
	if (!has_more) {
		list_del_init(&followed->busy_node);
		if (followed__stays_due(followed))
			followed__schedule(followed);
		process_table__put(table, followed->process);
	}
	mutex_unlock(&table->lock);
	return has_more;
}

void followed__start_job(struct followed *followed, u64 since)
{
	watched_process__get(followed->process);
	followed->job.run = followed__run;
	followed->job_since = since;
	followed->job_clock = rdclock();
	list_add_tail(&followed->busy_node, &followed->follower->busy);
	worker__add(&followed->follower->table->worker, &followed->job);
}
