// SPDX-License-Identifier: GPL-2.0
/*
 * Decide whose perf maps perf record follows, and when it looks at them.
 *
 * A line matters only to samples that come after it, so a map is looked at when
 * its process, or one that inherited its memory, has been sampled or has forked.
 */
#include "perf-map-follow.h"

#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/time64.h>
#include <linux/zalloc.h>

#include "dump-follow.h"
#include "jit/dump/file.h"
#include "map-kind.h"
#include "outbox.h"
#include "perf-map-look.h"
#include "proc/mappings.h"
#include "process-table.h"
#include "rings.h"
#include "selector.h"
#include "time-utils.h"
#include "watch.h"

/* A process with no map is asked less and less often, down to once in this many ticks. */
#define MAX_TICKS_BETWEEN_LOOKS	25
/* A build runs thousands of short programs. One that shows no sign of a JIT waits so long. */
#define TICKS_TO_FIRST_LOOK	10
/* A map that has changed is likely to change again: hurry for about a second. */
#define HURRIED_TICKS		500

/* How long the end of a file, or a pipe's reader, waits for a map that is still being read. */
#define MAX_WAIT_NS		(5ULL * NSEC_PER_SEC)
/* A supervisor follows SIGTERM with SIGKILL, which would leave the file unreadable. */
#define TERM_WAIT_NS		(350 * NSEC_PER_MSEC)
/* A map that is always being rewritten must not stretch each file by much. */
#define SWITCH_DELAY_NS		NSEC_PER_SEC

/* The perf map of a watched process. */
struct followed {
	struct watched_process *process;
	struct list_head due_node;
	struct looked_map map;
	struct followed_dumps dumps;
	/* NULL until it has had a file, a refusal, or samples in JIT memory. */
	struct selection *selection;
	/* What the selection has been told. has_news: There is more that it has to deal with. */
	struct selection_news state;
	bool has_news;
	/* The parent's pid, if the current perf.data will not show the fork. */
	pid_t unseen_parent;
	unsigned int nr_looks;
	u64 next_look;
	/* It has a reference to its process, from the first sample until its last is read. */
	bool is_held, is_over;
	/* It, or one that has its memory, was sampled in this perf.data. */
	bool is_sampled;
	/* It has been seen to map memory as a JIT does, or to run there. */
	bool may_jit;
	/* By the recording's clock, and as the outbox's nr_rounds. */
	u64 gone_at, gone_round;
};

struct perf_map_follower {
	struct process_client client;
	struct record_watch *watch;
	struct process_table *table;
	struct perf_map_follower_opts opts;
	struct list_head due;
	u64 ticks, hurried_until;
	/* That of the last tick to have ended. The main thread reads it. */
	u64 now;
	/* No sample of the current file is older than this. */
	u64 file_start;
	/* The time of the newest event when the last round finished. */
	u64 round_time;
	/* The rdclock() until which this file may go on, once its time is up. */
	u64 switch_deadline;
	struct looker looker;
	struct dump_follower dumps;
	struct selector selector;
};

static struct perf_map_follower *to_follower(struct process_client *client)
{
	return container_of(client, struct perf_map_follower, client);
}

static struct followed *follower__findnew(struct perf_map_follower *follower,
					  struct watched_process *process)
{
	struct followed *followed = process->client_data[follower->client.id];

	if (followed)
		return followed;

	followed = zalloc(sizeof(*followed));
	if (!followed)
		return NULL;

	followed->process = process;
	process->client_data[follower->client.id] = followed;
	looked_map__init(&followed->map, process->pid, process->forked_at);
	followed->dumps.follower = &follower->dumps;
	INIT_LIST_HEAD(&followed->dumps.all);
	INIT_LIST_HEAD(&followed->due_node);
	if (process->forked_at)
		followed->next_look = follower->ticks + TICKS_TO_FIRST_LOOK;
	return followed;
}

static struct selection *follower__selection(struct perf_map_follower *follower,
					     struct followed *followed)
{
	if (!followed->selection)
		followed->selection = selection__new(&follower->selector, followed->process->pid);
	return followed->selection;
}

static void follower__post(struct perf_map_follower *follower, struct followed *followed,
			   bool is_last)
{
	const struct watched_process *process = followed->process;
	struct perf_map_file *file = &followed->map.file;
	const char *refusal = file->version.exists ? NULL : file->site.refusal;
	struct selection_news *state = &followed->state;
	struct process_facts facts;
	u32 text_flags = followed->map.writer.flags;

	if (!followed->selection)
		return;

	/* Its padding is compared too. */
	memset(&facts, 0, sizeof(facts));
	facts.pid = process->pid;
	facts.parent = followed->unseen_parent;
	facts.since = process->forked_at;
	facts.until = process->replaced_at ?: followed->gone_at ?: TIME_LATEST;
	facts.start_time = file->site.info.start_time;
	facts.uid = file->site.info.uid;
	facts.fsuid = file->site.info.fsuid;
	facts.has_map = file->version.exists;
	facts.is_gone = file->site.is_gone;
	if (followed->map.is_mixed)
		refusal = "two processes with one pid, in different namespaces, write to it";
	strlcpy(facts.refusal, refusal ?: "", sizeof(facts.refusal));

	/* An extra needs to hear of looks that find nothing. */
	if (followed->has_news || is_last || follower->selector.extra ||
	    state->is_sampled != followed->is_sampled || state->text_flags != text_flags ||
	    state->shared_at != followed->map.shared_at ||
	    memcmp(&facts, &state->facts, sizeof(facts))) {
		memcpy(&state->facts, &facts, sizeof(facts));
		state->text_flags = text_flags;
		state->shared_at = followed->map.shared_at;
		state->look_clock = followed->map.clock;
		state->is_sampled = followed->is_sampled;
		state->is_last = is_last;
		selection__post(followed->selection, file, state, follower->now);
	}
	followed->has_news = false;
	followed_dumps__post(&followed->dumps, &facts, followed->is_sampled, is_last);
}

static void follower__forget(struct process_client *client, struct watched_process *process)
{
	struct followed *followed = process->client_data[client->id];

	follower__post(to_follower(client), followed, /*is_last=*/true);
	list_del(&followed->due_node);
	looked_map__exit(&followed->map, &to_follower(client)->looker);
	free(followed);
}

static void follower__schedule(struct perf_map_follower *follower, struct followed *followed)
{
	if (followed && list_empty(&followed->due_node))
		list_add_tail(&followed->due_node, &follower->due);
}

/* No event tells where a process came from if it is older than the recording. */
static void follower__meet(struct perf_map_follower *follower, struct followed *followed)
{
	struct watched_process *process = followed->process, *parent;
	struct perf_map_site *site = &followed->map.file.site;

	if (process->forked_at || !perf_map_site__refresh(site))
		return;

	followed->unseen_parent = proc_info__memory_parent(&site->info);
	if (!followed->unseen_parent)
		return;

	parent = process_table__get(follower->table, followed->unseen_parent, /*is_alive=*/false);
	process_table__set_parent(follower->table, process, parent);
	process_table__put(follower->table, parent);
}

static void follower__sampled(struct process_client *client, struct watched_process *process)
{
	struct perf_map_follower *follower = to_follower(client);

	for (; process; process = process->parent) {
		struct followed *followed = follower__findnew(follower, process);

		if (!followed)
			continue;

		if (!followed->is_held && !followed->is_over) {
			followed->is_held = true;
			watched_process__get(process);
			follower__meet(follower, followed);
		}
		followed->is_sampled = true;
		follower__schedule(follower, followed);
	}
}

static void followed__set_may_jit(struct followed *followed)
{
	followed->may_jit = true;
	followed->next_look = 0;
}

static void follower__hit(struct process_client *client, struct watched_process *process,
			  const u64 *addresses, size_t nr)
{
	struct perf_map_follower *follower = to_follower(client);
	u64 floor = follower->file_start;

	follower__sampled(client, process);
	for (; process; process = process->parent) {
		struct followed *followed = process->client_data[client->id];

		if (followed && follower__selection(follower, followed)) {
			selection__want(followed->selection, addresses, nr, floor, follower->now);
			followed_dumps__want(&followed->dumps, addresses, nr, floor);
			followed->has_news = true;
			followed__set_may_jit(followed);
		}
		/* What a child has inherited has the names that it had at the fork. */
		floor = min(floor, process->forked_at);
	}
}

/* With --overwrite, the events that tell of an old process's memory come only at the end. */
static void follower__find_memory(struct perf_map_follower *follower, pid_t pid)
{
	struct proc_mapping map;
	struct proc_maps maps;

	if (!proc_maps__open(&maps, /*root_dir=*/"", pid))
		return;

	while (proc_maps__next(&maps, &map)) {
		if (map_kind__may_be_jit(map_kind__classify(map.name, map.prot, map.flags)))
			jit_filter__add(&follower->selector.filter, map.start, map.end - map.start,
					/*is_late=*/true);
	}
	proc_maps__close(&maps);
}

/* Every child has its parent's descriptors, but one that writes nothing adds no lines. */
static bool followed__may_inherit(const struct followed *followed, int id)
{
	const struct watched_process *process = followed->process;

	for (struct watched_process *pos = process->parent; pos; pos = pos->parent) {
		const struct followed *ancestor = pos->client_data[id];

		if (ancestor && ancestor->map.file.version.exists && !ancestor->is_over)
			return proc__has_written(process->pid);
	}
	return true;
}

static void follower__look(struct perf_map_follower *follower, struct followed *followed, u64 now,
			   bool is_last)
{
	struct watched_process *process = followed->process;
	struct perf_map_file *file = &followed->map.file;
	struct look look;

	if (!followed->nr_looks++ || process->has_exited || is_last)
		perf_map_site__refresh(&file->site);

	/*
	 * A JIT may write its map as it exits, when its container's /tmp is out of reach.
	 * Any old process in a container may be one, as its mmap events were not seen.
	 */
	file->site.keep_tmp = followed->may_jit || file->version.exists ||
			      (!process->forked_at && file->site.info.nspid != process->pid);
	/* Walking the path is most of a look's cost, and shows only a file that was replaced. */
	file->skip_lookup = !is_last && !process->has_exited && followed->nr_looks % 16 &&
			    !file->site.is_inherited;
	file->site.searches = followed->may_jit;
	if (is_last)
		file->site.next_search = 0;
	if (followed->may_jit && !file->version.exists && rdclock() >= file->site.next_search)
		file->site.may_inherit = followed__may_inherit(followed, follower->client.id);

	look = looked_map__look(&followed->map, &follower->looker, now, is_last);
	if (look.has_batch && !look.is_old)
		look.batch.seen_at = record_watch__latest_time(follower->watch);

	if (look.has_batch && !followed->selection && follower->opts.overwrites &&
	    !process->forked_at)
		follower__find_memory(follower, process->pid);
	if ((look.has_batch || file->site.refusal) && follower__selection(follower, followed) &&
	    look.has_batch) {
		selection__add_batch(followed->selection, file, look.from, look.batch,
				     follower->now);
		followed->has_news = true;
		follower->hurried_until = follower->ticks + HURRIED_TICKS;
	}
	if (!file->version.exists && !followed->may_jit)
		followed->next_look = follower->ticks + min_t(u64, followed->nr_looks / 4,
							      MAX_TICKS_BETWEEN_LOOKS);
}

/* Returns whether it is due in the next tick too. It may have been freed if not. */
static bool follower__serve(struct perf_map_follower *follower, struct followed *followed, u64 now)
{
	struct watched_process *process = followed->process;
	struct perf_map_file *file = &followed->map.file;
	struct outbox *outbox = record_watch__outbox(follower->watch);
	bool lets_go = false;

	if (followed->is_over && followed->is_held) {
		/* Its last samples may have come into the rings just after they were scanned. */
		followed->gone_at = followed->gone_at ?: now ? now + 1 : 0;
		/* Until they are read, they may still go to the next file of --switch-output. */
		lets_go = !followed->selection ||
			  READ_ONCE(outbox->nr_rounds) > followed->gone_round;
		if (!lets_go)
			outbox__wake(outbox);
	} else if (process->has_exited && !followed->nr_looks && followed->next_look) {
		lets_go = followed->is_held;
	} else if (!followed->is_over) {
		if (process->has_exited || follower->ticks >= followed->next_look)
			follower__look(follower, followed, now, /*is_last=*/false);
		followed->is_over = file->site.is_gone;
		process->has_exited |= followed->is_over;
		followed->gone_round = READ_ONCE(outbox->nr_rounds);
		if (followed->is_over)
			perf_map_site__exit(&file->site);
	}
	/* Children can go on writing to the dump of a process that is over. */
	followed_dumps__look(&followed->dumps, file->site.info.nspid, now);
	follower__post(follower, followed, /*is_last=*/false);
	perf_map_file__rest(file);

	if (followed->selection && followed->is_sampled)
		record_watch__advance_clock(follower->watch);
	if (lets_go) {
		followed->is_held = false;
		process_table__put(follower->table, process);
		return false;
	}
	if (process->has_exited)
		return followed->is_held;
	return followed->map.was_touched ||
	       (follower->opts.has_hidden_addresses && (followed->may_jit || file->version.exists));
}

/* The watch is about to sleep for long. Returns whether any change to a map would wake it. */
static bool follower__arm(struct perf_map_follower *follower, u64 now)
{
	struct watched_process *process;

	list_for_each_entry(process, &follower->table->all, node) {
		struct followed *followed = process->client_data[follower->client.id];
		struct looked_map *map = followed ? &followed->map : NULL;

		if (!map || !map->file.version.exists || followed->is_over || map->watch >= 0)
			continue;

		/* The time of a change is told from the recording's clock. */
		if (!record_watch__has_times(follower->watch) ||
		    !looked_map__arm(map, &follower->looker))
			return false;

		follower->table->wake_fd = follower->looker.inotify_fd;
		follower__look(follower, followed, now, /*is_last=*/false);
		follower__post(follower, followed, /*is_last=*/false);
	}
	return true;
}

static enum watch_pace follower__tick(struct process_client *client, u64 now)
{
	struct perf_map_follower *follower = to_follower(client);
	enum watch_pace pace = PACE__ANY;
	LIST_HEAD(due);

	follower->ticks++;
	if (follower->looker.nr_armed || follower->table->is_idle)
		looker__disarm_changed(&follower->looker, follower->table->quiet_until);

	list_splice_init(&follower->due, &due);
	while (!list_empty(&due)) {
		struct followed *followed = list_first_entry(&due, struct followed, due_node);

		list_del_init(&followed->due_node);
		if (follower__serve(follower, followed, now))
			follower__schedule(follower, followed);
	}

	if (!follower->table->is_idle && follower->ticks < follower->hurried_until)
		pace = PACE__HURRIED;
	else if (follower->opts.has_hidden_addresses ||
		 (follower->table->is_idle && !list_empty(&follower->looker.maps) &&
		  !follower__arm(follower, now)))
		pace = PACE__STEADY;
	WRITE_ONCE(follower->now, now);
	return pace;
}

static void follower__forked(struct process_client *client, struct watched_process *process,
			     struct watched_process *parent_process)
{
	struct perf_map_follower *follower = to_follower(client);
	struct followed *parent = parent_process->client_data[client->id], *child;

	if (!parent || !(parent->may_jit || parent->selection))
		return;

	/* A look now tells the lines that the child inherited from those that come later. */
	follower__schedule(follower, parent);
	child = follower__findnew(follower, process);
	if (!child)
		return;

	followed__set_may_jit(child);
	if (follower->opts.overwrites)
		child->unseen_parent = parent_process->pid;
	if (follower->opts.has_hidden_addresses)
		follower__sampled(client, process);
}

/* @followed can be NULL. */
static void follower__add_dump(struct perf_map_follower *follower, struct followed *followed,
			       struct dump_marker *marker)
{
	if (!followed || !follower__selection(follower, followed)) {
		free(marker);
		return;
	}

	/* A new file may soon be out of reach. An old one waits until its process is sampled. */
	if (marker->mapped_at)
		follower__schedule(follower, followed);
	followed_dumps__add(&followed->dumps, marker,
			    max(followed->process->forked_at, followed->process->exec_at));
}

static void follower__mapped(struct process_client *client, struct watched_process *process,
			     const struct perf_record_mmap2 *event, u64 time, enum verdict verdict)
{
	struct dump_marker *marker = dump_marker__new(event, time);
	struct followed *followed = NULL;

	if (marker || verdict == VERDICT__JIT || verdict == VERDICT__FILE_OR_JIT)
		followed = follower__findnew(to_follower(client), process);
	if (marker)
		follower__add_dump(to_follower(client), followed, marker);
	if (followed)
		followed__set_may_jit(followed);
	if (followed && to_follower(client)->opts.has_hidden_addresses)
		follower__sampled(client, process);
}

static void follower__named(struct process_client *client, struct watched_process *process,
			    bool is_exec)
{
	struct followed *followed;

	if (to_follower(client)->opts.has_hidden_addresses)
		follower__sampled(client, process);

	followed = process->client_data[client->id];
	if (followed && is_exec) {
		followed_dumps__end(&followed->dumps,
				    process->exec_at ?: to_follower(client)->now + 1);
		followed->may_jit = false;
		followed->unseen_parent = 0;
		followed->nr_looks = min(followed->nr_looks, 1U);
		followed->next_look = to_follower(client)->ticks +
				      (followed->map.file.version.exists ? 0 : TICKS_TO_FIRST_LOOK);
	}
}

static void follower__exited(struct process_client *client, struct watched_process *process)
{
	struct followed *followed = process->client_data[client->id];

	/* /proc would now tell of its successor. */
	if (followed && process->is_replaced)
		followed->map.file.site.is_gone = true;
	follower__schedule(to_follower(client), followed);
}

bool perf_map_follower__may_finish_round(struct perf_map_follower *follower)
{
	struct selector *selector;

	if (!follower || follower->opts.path)
		return true;

	selector = &follower->selector;
	if (READ_ONCE(selector->filter.is_used) && record_watch__has_times(follower->watch) &&
	    (selector__done_until(selector, READ_ONCE(follower->now)) < follower->round_time ||
	     outbox__flush(selector->output.outbox, /*all=*/true)))
		return false;

	follower->round_time = ring_peek__time(record_watch__rings(follower->watch));
	return true;
}

bool perf_map_follower__may_switch(struct perf_map_follower *follower)
{
	if (!follower)
		return true;

	if (!follower->switch_deadline)
		follower->switch_deadline = rdclock() + SWITCH_DELAY_NS;
	while (rdclock() < follower->switch_deadline && worker__step(&follower->selector.worker)) {
		if (!ring_peek__can_wait(record_watch__rings(follower->watch)))
			return false;
	}
	return true;
}

/* The looks go on while this waits. Returns the rdclock() by which all had been posted. */
static u64 follower__catch_up(struct perf_map_follower *follower, u64 start)
{
	struct worker *worker = &follower->selector.worker;
	struct watched_process *process;
	u64 posted;

	record_watch__pause(follower->watch);
	list_for_each_entry(process, &follower->table->all, node) {
		struct followed *followed = process->client_data[follower->client.id];

		if (!followed || !followed->is_sampled)
			continue;

		if (!followed->is_over)
			follower__look(follower, followed, follower->now, /*is_last=*/true);
		followed_dumps__look(&followed->dumps, followed->map.file.site.info.nspid,
				     follower->now);
		follower__post(follower, followed, /*is_last=*/false);
		perf_map_file__rest(&followed->map.file);
	}
	posted = rdclock();
	record_watch__resume(follower->watch);

	while (worker__step(worker) && ring_peek__can_wait(record_watch__rings(follower->watch)) &&
	       rdclock() - start < (follower->opts.is_terminated() ? TERM_WAIT_NS : MAX_WAIT_NS))
		;
	return posted;
}

void perf_map_follower__end_file(struct perf_map_follower *follower)
{
	struct watched_process *process;
	struct selector *selector;
	u64 start = rdclock(), posted;

	if (!follower)
		return;

	selector = &follower->selector;
	posted = follower__catch_up(follower, start);
	/* What is read from a process is sure only if a look comes after the read. */
	if (selector->extra)
		follower__catch_up(follower, start);

	record_watch__pause(follower->watch);
	worker__flush(&selector->worker);
	mutex_lock(&selector->worker.running);
	selector__end_file(selector, posted);
	outbox__flush(selector->output.outbox, /*all=*/true);
	mutex_unlock(&selector->worker.running);

	/* The next file of --switch-output has none of the forks so far. */
	list_for_each_entry(process, &follower->table->all, node) {
		struct followed *followed = process->client_data[follower->client.id];

		if (process->parent)
			followed = follower__findnew(follower, process);
		if (followed) {
			followed->is_sampled = false;
			followed->state.is_sampled = false;
			followed->unseen_parent = process->parent ? process->parent->pid : 0;
		}
	}
	follower->switch_deadline = 0;
	follower->file_start = selector->output.outbox->flushed_time;
	ring_peek__rewind(record_watch__rings(follower->watch));
	record_watch__resume(follower->watch);
}

static void follower__delete(struct process_client *client)
{
	struct perf_map_follower *follower = to_follower(client);

	selector__exit(&follower->selector);
	looker__exit(&follower->looker);
	free(follower);
}

bool perf_map_follower__is_allowed(bool no_cache)
{
	return !no_cache && record_watch__config("record.watch") &&
	       record_watch__config("record.save-perf-maps");
}

struct perf_map_follower *perf_map_follower__new(struct record_watch *watch,
						 const struct perf_map_follower_opts *opts)
{
	struct perf_map_follower *follower = watch ? zalloc(sizeof(*follower)) : NULL;
	struct selector *selector;

	if (!follower) {
		free(opts->extra);
		return NULL;
	}

	follower->client = (struct process_client){
		.mapped = follower__mapped,
		.named = follower__named,
		.forked = follower__forked,
		.sampled = follower__sampled,
		.hit = follower__hit,
		.exited = follower__exited,
		.tick = follower__tick,
		.forget = follower__forget,
		.delete = follower__delete,
	};
	follower->watch = watch;
	follower->table = record_watch__table(watch);
	follower->opts = *opts;
	INIT_LIST_HEAD(&follower->due);
	looker__init(&follower->looker);

	selector = &follower->selector;
	follower->dumps = (struct dump_follower){
		.watch = watch, .selector = selector, .now = &follower->now,
	};
	clock_pairs__init(&follower->dumps.pairs, record_watch__outbox(watch)->attr);
	selector->output.outbox = record_watch__outbox(watch);
	selector->output.path = opts->path;
	selector->output.max_size = opts->max_size ? opts->max_size / 4 : UINT64_MAX;
	selector->takes_all = opts->has_hidden_addresses;
	selector->max_lag = opts->path ? 0 : MAX_WAIT_NS;
	selector->extra = opts->extra;
	selector__init(selector);

	ring_peek__want_addresses(record_watch__rings(watch), &selector->filter);
	process_table__add_client(follower->table, &follower->client);
	return follower;
}
