// SPDX-License-Identifier: GPL-2.0
/*
 * Decide whose perf maps perf record copies, and when it looks at them.
 *
 * A line matters only to samples that come after it, so a map is looked at when
 * its process, or one that inherited its memory, has been sampled or has forked.
 */
#include "perf-map-follow.h"

#include <stdlib.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>

#include "perf-map-copy.h"
#include "perf-map-save.h"
#include "process-table.h"
#include "time-utils.h"
#include "util.h"
#include "watch.h"

/* A process with no map is asked less and less often, down to once in this many ticks. */
#define MAX_TICKS_BETWEEN_LOOKS 25
/* A map that has changed is likely to change again: hurry for about a second. */
#define HURRIED_TICKS 500

/* The perf map of a watched process. */
struct followed {
	struct watched_process *process;
	struct list_head due_node;
	/* The parent's pid, if the current perf.data will not show the fork. */
	pid_t unseen_parent;
	unsigned int nr_looks;
	u64 next_look;
	/* It, or one that has its memory, was sampled in this perf.data. That takes a reference. */
	bool is_wanted;
	bool is_over;
	/* It has been seen to map memory as a JIT does. */
	bool may_jit;
	/* Its file was another process's too, so no line can be trusted. */
	bool is_mixed;
	struct perf_map_file file;
	/* The last look, and rdclock() before it. */
	struct perf_map_look look;
	u64 look_clock;
	/* NULL until it has had a file. While a later process may find that, it has a reference. */
	struct perf_map_copy *copy;
};

struct perf_map_follower {
	struct process_client client;
	struct record_watch *watch;
	struct process_table *table;
	/* With --overwrite the watch sees no samples, so every process is wanted. */
	bool samples_unseen;
	struct list_head due;
	u64 ticks, hurried_until, now;
	struct perf_map_store store;
	struct perf_map_save save;
};

static struct perf_map_follower *to_follower(struct process_client *client)
{
	return container_of(client, struct perf_map_follower, client);
}

static struct followed *follower__findnew(struct perf_map_follower *follower,
					  struct watched_process *process)
{
	struct followed *map = process->client_data[follower->client.id];

	if (map)
		return map;

	map = zalloc(sizeof(*map));
	if (!map)
		return NULL;

	map->process = process;
	process->client_data[follower->client.id] = map;
	perf_map_file__init(&map->file, process->pid);
	map->file.site.is_pinned = true;
	map->file.site.strict = true;
	INIT_LIST_HEAD(&map->due_node);
	return map;
}

static void follower__forget(struct process_client *client, struct watched_process *process)
{
	struct followed *map = process->client_data[client->id];

	list_del(&map->due_node);
	perf_map_file__exit(&map->file);
	perf_map_copy__delete(map->copy);
	free(map);
}

static void follower__schedule(struct perf_map_follower *follower, struct followed *map)
{
	if (map && !map->is_over && list_empty(&map->due_node))
		list_add_tail(&map->due_node, &follower->due);
}

static bool followed__has_names(const struct followed *map)
{
	return map->copy || map->file.site.refusal || map->unseen_parent;
}

static void follower__sampled(struct process_client *client, struct watched_process *process)
{
	for (; process; process = process->parent) {
		struct followed *map = follower__findnew(to_follower(client), process);

		if (map && !map->is_wanted && (!map->is_over || followed__has_names(map))) {
			map->is_wanted = true;
			watched_process__get(process);
		}
		follower__schedule(to_follower(client), map);
	}
}

/* No event tells where a process came from if it is older than the recording. */
static void follower__meet(struct perf_map_follower *follower, struct followed *map)
{
	struct watched_process *parent;

	if (!perf_map_site__refresh(&map->file.site) || map->process->forked_at)
		return;

	map->unseen_parent = proc_info__memory_parent(&map->file.site.info);
	if (!map->unseen_parent)
		return;

	parent = process_table__get(follower->table, map->unseen_parent, /*is_alive=*/false);
	process_table__set_parent(follower->table, map->process, parent);
	process_table__put(follower->table, parent);
	if (map->is_wanted)
		follower__sampled(&follower->client, map->process->parent);
}

/*
 * Processes that have one pid, each in its own namespace, can share a /tmp. Returns
 * such a process if it has gone, and left its lines in the file that @map has found.
 */
static struct followed *follower__find_namesake(struct perf_map_follower *follower,
						struct followed *map)
{
	struct watched_process *process;
	struct followed *last = NULL;

	list_for_each_entry(process, &follower->table->all, node) {
		struct followed *other = process->client_data[follower->client.id];

		if (other && other->copy && other->file.version.ino == map->file.version.ino &&
		    other->file.version.dev == map->file.version.dev &&
		    other->file.site.info.nspid == map->file.site.info.nspid)
			last = other;
	}
	if (!last || last->is_over || !perf_map_site__refresh(&last->file.site))
		return last;

	map->is_mixed = true;
	last->is_mixed = true;
	return NULL;
}

static void follower__look(struct perf_map_follower *follower, struct followed *map, bool is_last)
{
	struct watched_process *process = map->process;
	struct perf_map_file *file = &map->file;
	enum perf_map_change change;
	u64 clock = rdclock();

	if (!map->nr_looks++)
		follower__meet(follower, map);
	else if (process->has_exited || is_last)
		perf_map_site__refresh(&file->site);

	/*
	 * A JIT may write its map as it exits, when its container's /tmp is out of reach.
	 * Any old process in a container may be one, as its mmap events were not seen.
	 */
	file->site.keep_tmp = map->may_jit || map->copy ||
			      (!process->forked_at && file->site.info.nspid != process->pid);
	/* Walking the path is most of a look's cost, and shows only a file that was replaced. */
	file->skip_lookup = !is_last && !process->has_exited && map->nr_looks % 16;
	change = perf_map_file__poll(file);

	if (change != PERF_MAP__SAME && !map->copy) {
		struct followed *namesake = follower__find_namesake(follower, map);

		map->copy = perf_map_copy__new(&follower->store, process->pid,
					       namesake ? namesake->file.version.size : 0);
		if (map->copy && !process->is_replaced)
			watched_process__get(process);
		if (namesake) {
			file->version = namesake->file.version;
			change = perf_map_file__poll(file);
		}
	}
	if (change != PERF_MAP__SAME) {
		follower->hurried_until = follower->ticks + HURRIED_TICKS;
		map->look.absent_at = map->look.seen_at;
		map->look.absent_clock = map->look_clock;
	}
	map->look.seen_at = follower->now;
	map->look.is_last = is_last;
	map->look_clock = clock;

	if (map->copy)
		perf_map_copy__note(map->copy, file, change, &map->look);
	else if (!map->may_jit)
		map->next_look = follower->ticks + min(map->nr_looks / 4,
						       (unsigned int)MAX_TICKS_BETWEEN_LOOKS);
	perf_map_file__rest(file);
}

static void follower__retire(struct perf_map_follower *follower, struct followed *map)
{
	map->is_over = true;
	map->process->has_exited = true;
	perf_map_file__exit(&map->file);

	/* A build runs thousands of processes, and those with no map need not wait for the end. */
	if (map->is_wanted && !followed__has_names(map)) {
		map->is_wanted = false;
		process_table__put(follower->table, map->process);
	}
}

static bool follower__tick(struct process_client *client, u64 now)
{
	struct perf_map_follower *follower = to_follower(client);
	LIST_HEAD(still_exiting);

	follower->now = now;
	follower->ticks++;
	while (!list_empty(&follower->due)) {
		struct followed *map = list_first_entry(&follower->due, struct followed, due_node);

		list_del_init(&map->due_node);
		if (map->process->has_exited || follower->ticks >= map->next_look)
			follower__look(follower, map, /*is_last=*/false);

		if (map->file.site.is_gone)
			follower__retire(follower, map);
		else if (map->process->has_exited && list_empty(&map->due_node))
			list_add_tail(&map->due_node, &still_exiting);
	}
	list_splice(&still_exiting, &follower->due);
	return follower->ticks < follower->hurried_until;
}

static void follower__forked(struct process_client *client, struct watched_process *process,
			     struct watched_process *parent_process)
{
	struct perf_map_follower *follower = to_follower(client);
	struct followed *parent = follower__findnew(follower, parent_process);
	struct followed *child = NULL;

	if (parent && parent->may_jit)
		child = follower__findnew(follower, process);
	if (child)
		child->may_jit = true;
	/* A look now tells the lines that the child inherited from those that come later. */
	follower__schedule(follower, parent);
}

static void follower__mapped(struct process_client *client, struct watched_process *process,
			     const struct perf_record_mmap2 *event __maybe_unused,
			     u64 time __maybe_unused, enum verdict verdict)
{
	struct followed *map = NULL;

	if (verdict == VERDICT__JIT || verdict == VERDICT__FILE_OR_JIT)
		map = follower__findnew(to_follower(client), process);
	if (map) {
		map->may_jit = true;
		map->next_look = 0;
	}
}

static void follower__named(struct process_client *client, struct watched_process *process,
			    bool is_exec)
{
	struct followed *map;

	if (to_follower(client)->samples_unseen)
		follower__sampled(client, process);

	map = process->client_data[client->id];
	if (map && is_exec) {
		map->may_jit = false;
		map->nr_looks = min(map->nr_looks, 1U);
		map->next_look = 0;
	}
}

static void follower__exited(struct process_client *client, struct watched_process *process)
{
	struct followed *map = process->client_data[client->id];

	if (map && process->is_replaced) {
		/* /proc would now tell of its successor. */
		map->file.site.is_gone = true;
		if (map->copy)
			process_table__put(to_follower(client)->table, process);
	}
	follower__schedule(to_follower(client), map);
}

static void followed__add_to(const struct followed *map, struct perf_map_save *save)
{
	const struct watched_process *process = map->process;
	struct process_to_save entry = {
		.who = {
			.pid = process->pid,
			.since = process->forked_at,
			.until = process->is_replaced ? process->replaced_at : TIME_LATEST,
			.parent = map->unseen_parent,
			.info = map->file.site.info,
			.refusal = map->copy ? NULL : map->file.site.refusal,
		},
		.copy = map->is_mixed ? NULL : map->copy,
		.clock = map->file.site.is_gone ? UINT64_MAX : map->look_clock,
	};

	if (map->is_mixed)
		entry.who.refusal =
			"two processes with one pid, in different namespaces, write to it";
	if (!realloc_array_as_needed(save->processes, save->allocated, save->nr, NULL))
		save->processes[save->nr++] = entry;
}

static void follower__end_file(struct perf_map_follower *follower)
{
	struct watched_process *process, *next;

	/* Give each a reference for the last loop to drop, so that none goes before its turn. */
	list_for_each_entry(process, &follower->table->all, node) {
		struct followed *map = process->client_data[follower->client.id];

		/* The next file of --switch-output has none of the forks so far. */
		if (process->parent)
			map = follower__findnew(follower, process);
		if (!map || !map->is_wanted)
			watched_process__get(process);
		if (map) {
			map->is_wanted = false;
			map->unseen_parent = process->parent ? process->parent->pid : 0;
		}
	}
	list_for_each_entry_safe(process, next, &follower->table->all, node)
		process_table__put(follower->table, process);
}

void perf_map_follower__save(struct perf_map_follower *follower, struct perf_session *session)
{
	struct watched_process *process;

	if (!follower)
		return;

	/* What is read from a process is sure only if a look comes after the read. */
	if (follower->store.extra) {
		record_watch__pause(follower->watch);
		record_watch__resume(follower->watch);
		worker__flush(&follower->store.worker);
	}

	record_watch__pause(follower->watch);
	list_for_each_entry(process, &follower->table->all, node) {
		struct followed *map = process->client_data[follower->client.id];

		if (map && map->is_wanted && !map->is_over)
			follower__look(follower, map, /*is_last=*/true);
		if (map && map->is_wanted && followed__has_names(map))
			followed__add_to(map, &follower->save);
	}
	follower->save.session = session;
	follower->save.has_times = follower->now && !follower->samples_unseen;
	if (follower->save.nr)
		worker__add(&follower->store.worker, perf_map_save__run, &follower->save);
	else
		perf_map_save__run(&follower->save);
	follower__end_file(follower);
	record_watch__resume(follower->watch);

	/* The job uses the session, so this thread waits. The looks go on meanwhile. */
	worker__flush(&follower->store.worker);
}

static void follower__delete(struct process_client *client)
{
	struct perf_map_follower *follower = to_follower(client);

	worker__exit(&follower->store.worker);
	spool__exit(&follower->store.spool);
	free(follower->store.extra);
	free(follower->save.processes);
	free(follower);
}

bool perf_map_follower__is_allowed(bool no_cache)
{
	return !no_cache && record_watch__config("record.watch") &&
	       record_watch__config("record.save-perf-maps");
}

struct perf_map_follower *perf_map_follower__new(struct record_watch *watch, bool is_pipe,
						 bool overwrites, struct perf_map_extra *extra)
{
	/* The maps are listed in the header's build-id table, and a pipe has none. */
	struct perf_map_follower *follower = watch && !is_pipe ? zalloc(sizeof(*follower)) : NULL;

	if (!follower) {
		free(extra);
		return NULL;
	}

	follower->client = (struct process_client){
		.mapped = follower__mapped,
		.named = follower__named,
		.forked = follower__forked,
		.sampled = follower__sampled,
		.exited = follower__exited,
		.tick = follower__tick,
		.forget = follower__forget,
		.delete = follower__delete,
	};
	follower->watch = watch;
	follower->table = record_watch__table(watch);
	follower->samples_unseen = overwrites;
	INIT_LIST_HEAD(&follower->due);
	worker__init(&follower->store.worker, "perf-copy-maps");
	follower->store.spool = SPOOL_INIT;
	follower->store.extra = extra;
	process_table__add_client(follower->table, &follower->client);
	return follower;
}
