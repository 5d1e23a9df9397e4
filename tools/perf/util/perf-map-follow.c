// SPDX-License-Identifier: GPL-2.0
/*
 * Decide whose perf maps perf record copies, and when it looks at them.
 *
 * A line matters only to samples that come after it, so a map is looked at when
 * its process, or one that inherited its memory, has been sampled or has forked.
 */
#include "perf-map-follow.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/zalloc.h>

#include "cache-blob.h"
#include "debug.h"
#include "event.h"
#include "hashmap-long.h"
#include "map-kind.h"
#include "perf-map-copy.h"
#include "record-watch.h"
#include "session.h"
#include "spool.h"

/* A process with no map is asked less and less often, down to once in this many ticks. */
#define MAX_TICKS_BETWEEN_LOOKS 25
/* A map that has changed is likely to change again: hurry for about a second. */
#define HURRIED_TICKS 500

struct followed {
	struct list_head node, due_node;
	/* Held by the pid table, by children, and while there is something to save. */
	unsigned int refs;
	/* Whose memory it has a copy of. */
	struct followed *parent;
	unsigned int nr_looks;
	u64 next_look;
	bool is_wanted, is_exiting, is_over, has_execed;
	/* It has been seen to map memory as a JIT does. */
	bool may_jit;
	/* Its file was another process's too, so no line can be trusted. */
	bool is_mixed;
	struct perf_map_copy map;
	struct perf_map_extra *extra;
	void *extra_state;
};

struct perf_map_follower {
	struct record_watch_client client;
	struct record_watch *watch;
	struct perf_map_follow_opts opts;
	struct hashmap by_pid;
	struct list_head all, due;
	struct spool spool;
	u64 ticks, hurried_until, now;
	bool added_build_id_table;
};

static struct perf_map_follower *to_follower(struct record_watch_client *client)
{
	return container_of(client, struct perf_map_follower, client);
}

static struct perf_map_site *followed__site(struct followed *process)
{
	return &process->map.file.site;
}

static bool followed__has_map(const struct followed *process)
{
	return process->map.size || process->map.err || process->map.saved.refusal;
}

static void followed__free(struct followed *process)
{
	list_del(&process->node);
	list_del(&process->due_node);
	perf_map_copy__exit(&process->map);
	if (process->extra)
		process->extra->free_state(process->extra_state);
	free(process);
}

static void followed__put(struct followed *process)
{
	while (process && !--process->refs) {
		struct followed *parent = process->parent;

		followed__free(process);
		process = parent;
	}
}

static struct followed *follower__find(struct perf_map_follower *follower, pid_t pid)
{
	struct followed *process;

	return hashmap__find(&follower->by_pid, pid, &process) ? process : NULL;
}

static struct followed *follower__findnew(struct perf_map_follower *follower, pid_t pid)
{
	struct followed *process = follower__find(follower, pid);

	if (process)
		return process;

	process = zalloc(sizeof(*process));
	if (!process || hashmap__add(&follower->by_pid, pid, process)) {
		free(process);
		return NULL;
	}
	process->refs = 1;
	process->extra = follower->opts.extra;
	perf_map_copy__init(&process->map, pid);
	INIT_LIST_HEAD(&process->due_node);
	list_add_tail(&process->node, &follower->all);
	return process;
}

static void follower__release_pid(struct perf_map_follower *follower, struct followed *process)
{
	pid_t pid = process->map.saved.pid;

	if (follower__find(follower, pid) == process) {
		hashmap__delete(&follower->by_pid, pid, NULL, NULL);
		followed__put(process);
	}
}

static void follower__schedule(struct perf_map_follower *follower, struct followed *process)
{
	if (!process->is_over && list_empty(&process->due_node))
		list_add_tail(&process->due_node, &follower->due);
}

static void followed__set_parent(struct followed *process, struct followed *parent)
{
	if (parent)
		parent->refs++;
	followed__put(process->parent);
	process->parent = parent;
}

static void follower__want(struct perf_map_follower *follower, struct followed *process)
{
	for (; process; process = process->parent) {
		if (!process->is_wanted)
			process->refs++;
		process->is_wanted = true;
		follower__schedule(follower, process);
	}
}

/* No event tells where a process came from if it is older than the recording. */
static void follower__meet(struct perf_map_follower *follower, struct followed *process)
{
	struct saved_process *saved = &process->map.saved;
	struct perf_map_site *site = followed__site(process);
	struct followed *parent;

	if (!perf_map_site__refresh(site) || saved->since)
		return;

	saved->parent = proc_info__memory_parent(&site->info);
	parent = saved->parent ? follower__findnew(follower, saved->parent) : NULL;
	for (struct followed *ancestor = parent; ancestor; ancestor = ancestor->parent) {
		if (ancestor == process)
			return;
	}
	followed__set_parent(process, parent);
	if (process->is_wanted)
		follower__want(follower, parent);
}

/* Processes that are called the same in their pid namespaces can share a /tmp. */
static bool follower__check_namesakes(struct perf_map_follower *follower, struct followed *process)
{
	struct perf_map_version *version = &process->map.file.version;
	struct followed *other;

	list_for_each_entry_reverse(other, &follower->all, node) {
		const struct perf_map_version *others = &other->map.file.version;

		if (other == process || !others->exists || others->ino != version->ino ||
		    others->dev != version->dev ||
		    followed__site(other)->info.nspid != followed__site(process)->info.nspid)
			continue;

		if (!other->is_over && perf_map_site__refresh(followed__site(other))) {
			process->is_mixed = true;
			other->is_mixed = true;
			return false;
		}
		/* Unless the file has been rewritten since, it begins with the other's lines. */
		*version = *others;
		process->map.taken = other->map.taken;
		return true;
	}
	return false;
}

static void follower__look(struct perf_map_follower *follower, struct followed *process,
			   bool is_last)
{
	struct perf_map_site *site = followed__site(process);
	struct perf_map_copy *map = &process->map;
	bool had_file = map->file.version.exists || map->size;
	enum perf_map_change change;

	if (!process->nr_looks++)
		follower__meet(follower, process);
	else if (process->is_exiting)
		perf_map_site__refresh(site);

	/* A container's map can appear as it exits. The mmaps of an old process were not seen. */
	site->keep_tmp = process->may_jit || had_file ||
			 (!map->saved.since && site->info.nspid != site->pid);
	/* The path is most of the cost, and tells only of a map that was renamed. */
	map->file.skip_lookup = !is_last && !process->is_exiting && process->nr_looks % 16;
	change = perf_map_file__poll(&map->file);
	if (!had_file && change != PERF_MAP__SAME && follower__check_namesakes(follower, process))
		change = perf_map_file__poll(&map->file);

	if (change != PERF_MAP__SAME)
		follower->hurried_until = follower->ticks + HURRIED_TICKS;

	map->saved.refusal = map->file.version.exists ? NULL : site->refusal;
	perf_map_copy__take(map, change, &follower->spool, follower->now, is_last);
	perf_map_file__rest(&map->file);
	if (process->extra)
		process->extra->take(process->extra, &process->extra_state, map, &follower->spool);

	if (!map->file.version.exists && !map->size && !process->may_jit)
		process->next_look = follower->ticks + min(process->nr_looks / 4,
							   (unsigned int)MAX_TICKS_BETWEEN_LOOKS);
}

static void follower__unwant(struct followed *process)
{
	if (process->is_wanted) {
		process->is_wanted = false;
		followed__put(process);
	}
}

static bool followed__is_worth_saving(const struct followed *process)
{
	/* An ancestry that events do not tell is of use as long as it leads to a map. */
	for (; process; process = process->map.saved.parent ? process->parent : NULL) {
		if (followed__has_map(process))
			return true;
	}
	return false;
}

static void follower__retire(struct perf_map_follower *follower, struct followed *process)
{
	process->is_over = true;
	list_del_init(&process->due_node);
	perf_map_file__exit(&process->map.file);

	/* Keep the pid of one with a map: its last samples can come after its exit. */
	if (!followed__is_worth_saving(process)) {
		process->refs++;
		follower__release_pid(follower, process);
		follower__unwant(process);
		followed__put(process);
	}
}

static void follower__tick(struct record_watch_client *client, u64 now)
{
	struct perf_map_follower *follower = to_follower(client);
	struct followed *process;
	LIST_HEAD(still_exiting);

	follower->now = now;
	follower->ticks++;
	while (!list_empty(&follower->due)) {
		process = list_first_entry(&follower->due, struct followed, due_node);
		list_del_init(&process->due_node);
		if (process->is_exiting || follower->ticks >= process->next_look)
			follower__look(follower, process, /*is_last=*/false);

		if (followed__site(process)->is_gone)
			follower__retire(follower, process);
		else if (process->is_exiting && list_empty(&process->due_node))
			list_add_tail(&process->due_node, &still_exiting);
	}
	list_splice(&still_exiting, &follower->due);
	client->is_hurried = follower->ticks < follower->hurried_until;
}

static void follower__sampled(struct record_watch_client *client, pid_t pid)
{
	struct perf_map_follower *follower = to_follower(client);

	follower__want(follower, follower__findnew(follower, pid));
}

static void follower__fork(struct perf_map_follower *follower, pid_t pid, pid_t ppid, u64 time)
{
	struct followed *child = follower__find(follower, pid), *parent;

	/* With no times, or from another CPU, the child's first sample can come first. */
	if (child && (child->is_over || child->is_exiting)) {
		child->map.saved.until = time;
		followed__site(child)->is_gone = true;
		follower__schedule(follower, child);
		follower__release_pid(follower, child);
	}

	parent = follower__findnew(follower, ppid);
	child = follower__findnew(follower, pid);
	if (!parent || !child || child->nr_looks)
		return;

	child->map.saved.since = time;
	child->may_jit = parent->may_jit;
	followed__set_parent(child, parent);
	/* To tell what the child inherited from what the parent writes later. */
	follower__schedule(follower, parent);
}

static bool is_jit_mapping(const struct perf_record_mmap2 *event)
{
	return map_kind__classify(event->filename, event->prot, event->flags) == MAP_KIND__JIT ||
	       map_kind__is_jit_like(event->filename, event->prot, event->flags);
}

static void follower__event(struct record_watch_client *client, const union perf_event *event,
			    u64 time)
{
	struct perf_map_follower *follower = to_follower(client);
	struct followed *process;

	switch (event->header.type) {
	case PERF_RECORD_FORK:
		if (event->fork.pid != event->fork.ppid &&
		    !(event->header.misc & PERF_RECORD_MISC_FORK_EXEC))
			follower__fork(follower, event->fork.pid, event->fork.ppid, time);
		break;
	case PERF_RECORD_MMAP2:
		process = is_jit_mapping(&event->mmap2) ?
			  follower__findnew(follower, event->mmap2.pid) : NULL;
		if (process) {
			process->may_jit = true;
			process->next_look = 0;
		}
		break;
	case PERF_RECORD_COMM:
		if (follower->opts.samples_unseen)
			follower__sampled(client, event->comm.pid);

		process = follower__find(follower, event->comm.pid);
		if (process && (event->header.misc & PERF_RECORD_MISC_COMM_EXEC)) {
			if (!process->map.saved.parent)
				followed__set_parent(process, NULL);
			process->has_execed = true;
			process->may_jit = false;
			process->nr_looks = min(process->nr_looks, 1U);
			process->next_look = 0;
		}
		break;
	case PERF_RECORD_EXIT:
		process = follower__find(follower, event->fork.pid);
		if (!process || process->is_over || event->fork.pid != event->fork.tid)
			break;

		process->is_exiting = true;
		if (!process->nr_looks && list_empty(&process->due_node))
			follower__retire(follower, process);
		else
			follower__schedule(follower, process);
		break;
	default:
		break;
	}
}

struct save_summary {
	unsigned int nr_saved, nr_failed;
	int first_err;
};

static int follower__save_map(struct perf_map_follower *follower, struct followed *process,
			      struct machine *machine)
{
	struct saved_process *saved = &process->map.saved;
	char origin[32];
	int err;

	snprintf(origin, sizeof(origin), PERF_MAP_FORMAT, saved->pid);
	if (process->is_mixed) {
		saved->refusal = "two processes with one pid, in different namespaces, write to it";
		saved->map_id[0] = '\0';
	}
	if (saved->refusal && !saved->map_id[0] && (process->is_mixed || !process->map.size)) {
		pr_warning("Not saving the perf map of process %d: %s\n",
			   saved->pid, saved->refusal);
		return 0;
	}

	err = perf_map_copy__save(&process->map, &follower->spool);
	if (err || !saved->map_id[0])
		return err;

	err = cache_blob__list(machine, origin, saved->map_id);
	if (!err && process->extra)
		err = process->extra->save(process->extra, process->extra_state, &process->map,
					   &follower->spool, machine);
	return err;
}

static void follower__save_all(struct perf_map_follower *follower, struct machine *machine,
			       FILE *index, struct save_summary *summary)
{
	struct followed *process;

	saved_maps__write_header(index);
	list_for_each_entry(process, &follower->all, node) {
		struct saved_process entry;
		int err;

		if (!process->is_wanted || !followed__is_worth_saving(process))
			continue;

		err = follower__save_map(follower, process, machine);
		if (err && !summary->nr_failed++)
			summary->first_err = err;

		entry = process->map.saved;
		entry.info = followed__site(process)->info;
		/* With no times, a reader has to know that the order of lines is all there is. */
		if (!follower->now || follower->opts.samples_unseen)
			entry.nr_batches = 0;
		saved_process__write(&entry, index);
		summary->nr_saved += entry.map_id[0] || entry.refusal;
	}
}

static int save_index(struct machine *machine, const char *text, size_t len)
{
	char id[SBUILD_ID_SIZE];
	struct cache_blob blob;

	cache_blob__init(&blob);
	cache_blob__write(&blob, text, len);
	return cache_blob__commit(&blob, PERF_MAP_INDEX_ORIGIN, id) ?:
	       cache_blob__list(machine, PERF_MAP_INDEX_ORIGIN, id);
}

/* Returns whether there is anything for the build-id table. */
static bool follower__save(struct perf_map_follower *follower, struct machine *machine)
{
	struct save_summary summary = {};
	char *text = NULL, buf[STRERR_BUFSIZE];
	size_t len = 0;
	FILE *index = open_memstream(&text, &len);
	int err = -ENOMEM;

	if (index) {
		follower__save_all(follower, machine, index, &summary);
		if (!fclose(index))
			err = summary.nr_saved ? save_index(machine, text, len) : 0;
	}
	free(text);

	if (err || summary.nr_failed) {
		pr_warning("Cannot save %s perf maps in %s: %s. Reports will need those in /tmp.\n",
			   err || !summary.nr_saved ? "the" : "all", buildid_dir,
			   str_error_r(-(summary.first_err ?: err), buf, sizeof(buf)));
	}
	if (err)
		cache_blob__unlist_all(machine);
	return !err && summary.nr_saved;
}

static void follower__look_at_all(struct perf_map_follower *follower)
{
	struct followed *process;

	/* Ancestors that turn up are added behind. */
	list_for_each_entry(process, &follower->all, node) {
		if (process->is_wanted && !process->is_over) {
			if (process->nr_looks)
				perf_map_site__refresh(followed__site(process));
			follower__look(follower, process, /*is_last=*/true);
		}
	}
}

static void follower__end_file(struct perf_map_follower *follower)
{
	struct followed *process, *next;

	/* With one more reference each, none goes before its turn. */
	list_for_each_entry(process, &follower->all, node) {
		process->refs += !process->is_wanted;
		process->is_wanted = false;
	}

	/* The next file of --switch-output has none of the forks and execs so far. */
	list_for_each_entry(process, &follower->all, node) {
		if (process->has_execed)
			followed__set_parent(process, NULL);
		process->map.saved.parent = process->parent ? process->parent->map.saved.pid : 0;
	}
	list_for_each_entry_safe(process, next, &follower->all, node)
		followed__put(process);
}

void perf_map_follower__save(struct perf_map_follower *follower, struct perf_session *session)
{
	struct machine *machine = &session->machines.host;
	struct perf_header *header = &session->header;

	if (!follower)
		return;

	/* What an earlier file of --switch-output needed. */
	cache_blob__unlist_all(machine);
	if (follower->added_build_id_table)
		perf_header__clear_feat(header, HEADER_BUILD_ID);

	record_watch__pause(follower->watch);
	follower__look_at_all(follower);
	follower->added_build_id_table = follower__save(follower, machine) &&
					 !perf_header__has_feat(header, HEADER_BUILD_ID);
	follower__end_file(follower);
	record_watch__resume(follower->watch);

	if (follower->added_build_id_table)
		perf_header__set_feat(header, HEADER_BUILD_ID);
}

static void follower__delete(struct record_watch_client *client)
{
	struct perf_map_follower *follower = to_follower(client);
	struct followed *process, *next;

	list_for_each_entry_safe(process, next, &follower->all, node)
		followed__free(process);
	hashmap__clear(&follower->by_pid);
	spool__exit(&follower->spool);
	free(follower->opts.extra);
	free(follower);
}

struct perf_map_follower *perf_map_follower__new(struct record_watch *watch,
						 const struct perf_map_follow_opts *opts)
{
	struct perf_map_follower *follower = watch ? zalloc(sizeof(*follower)) : NULL;

	if (!follower) {
		free(opts->extra);
		return NULL;
	}

	follower->client = (struct record_watch_client){
		.event = follower__event,
		.sampled = follower__sampled,
		.tick = follower__tick,
		.delete = follower__delete,
	};
	follower->watch = watch;
	follower->opts = *opts;
	follower->spool = SPOOL_INIT;
	hashmap__init(&follower->by_pid, long_hash, long_equal, /*ctx=*/NULL);
	INIT_LIST_HEAD(&follower->all);
	INIT_LIST_HEAD(&follower->due);
	record_watch__add(watch, &follower->client);
	return follower;
}
