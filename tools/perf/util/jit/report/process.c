// SPDX-License-Identifier: GPL-2.0
/* Keep track of each address space: where its memory came from, and which listings it has. */
#include "process.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>
#include <perf/event.h>

#include "dso.h"
#include "machine.h"
#include "map.h"
#include "maps.h"
#include "proc/info.h"
#include "thread.h"
#include "util.h"

/* This many samples pass before the sources are asked again about a program with no JIT. */
#define SAMPLES_PER_CHECK 1024

struct jit_process *jit_process__new(struct jit_names *names, pid_t pid, u64 time)
{
	struct jit_process *process = zalloc(sizeof(*process));

	if (process) {
		refcount_set(&process->refcnt, 1);
		process->names = names;
		process->pid = pid;
		process->time = time;
	}
	return process;
}

void jit_process__put(struct jit_process *process)
{
	while (process && refcount_dec_and_test(&process->refcnt)) {
		struct jit_process *parent = process->parent;

		for (struct jit_listing *pos = process->listings, *next; pos; pos = next) {
			next = pos->next;
			if (pos->delete_priv)
				pos->delete_priv(pos->priv);
			free(pos);
		}
		dso__put(process->dso);
		address_ranges__exit(&process->inherited);
		address_ranges__exit(&process->before_exec);
		perf_map_ranges__exit(&process->remaps);
		free(process->remap_times);
		free(process);
		process = parent;
	}
}

struct jit_process *maps__findnew_jit_process(struct maps *maps, pid_t pid, u64 time)
{
	if (!maps__jit_process(maps))
		maps__set_jit_process(maps,
				      jit_process__new(maps__machine(maps)->jit_names, pid, time));
	else if (!maps__jit_process(maps)->time)
		maps__jit_process(maps)->time = time;
	return maps__jit_process(maps);
}

struct jit_listing *jit_process__add_listing(struct jit_process *process, int source, u64 key)
{
	struct jit_listing **place = &process->listings, *listing;

	for (listing = process->listings; listing; listing = listing->next) {
		if (listing->source == source && listing->key == key)
			return listing;
		if (jit_source(listing->source).has_times)
			place = &listing->next;
	}

	listing = malloc(sizeof(*listing));
	if (listing) {
		*listing = (struct jit_listing){
			.next = *place, .process = process, .source = source, .key = key,
			.reporter = jit_reporter(source),
		};
		*place = listing;
	}
	return listing;
}

/* Attach the recording's listings to @process. Returns the one that has no key, or NULL. */
static const struct saved_listing *jit_process__add_saved(struct jit_process *process,
							  struct saved_names *names)
{
	struct saved_listing *saved = saved_names__first(names, process->pid), *latest = NULL;

	process->pid_is_others = saved;
	for (; saved; saved = saved->next) {
		const struct listing_info *info = &saved->info;
		struct jit_listing *listing;

		if (info->source >= JIT_SOURCE__NR || !saved_listing__covers(saved, process->time))
			continue;

		/* With no times in the events, all that had the pid match. Take the last one. */
		listing = jit_process__add_listing(process, info->source, info->key);
		if (listing && (!listing->saved || info->since > listing->saved->info.since)) {
			listing->saved = saved;
			/* In a pipe, drop a reader that was chosen before this record came. */
			if (!listing->delete_priv)
				listing->priv = NULL;
			listing->has_failed = false;
		}
		if (listing && !info->key)
			latest = listing->saved;
		process->pid_is_others = false;
	}
	return latest;
}

static void jit_process__set_parent(struct jit_process *process, struct thread *parent, u64 time)
{
	pid_t pid = thread__pid(parent);

	process->parent = maps__findnew_jit_process(thread__maps(parent), pid, time);
	if (process->parent)
		refcount_inc(&process->parent->refcnt);
}

bool jit_process__discover(struct jit_process *process, struct jit_names *names)
{
	struct saved_names *saved_names = jit_names__saved(names);
	const struct saved_listing *saved;
	struct thread *parent;
	struct proc_info info;
	pid_t ppid;

	if (process->dso && process->nr_saved == saved_names->nr_listings)
		return true;

	process->dso = process->dso ?: machine__findnew_jit_dso(names->machine, process->pid);
	process->nr_saved = saved_names->nr_listings;
	saved = jit_process__add_saved(process, saved_names);
	for (int source = 0; source < JIT_SOURCE__NR; source++)
		jit_reporter(source)->discover(process, /*event=*/NULL, /*time=*/0);
	if (process->has_origin || process->parent)
		return process->dso;

	/* No event tells of the parent of a process that is older than the recording. */
	if (saved) {
		process->fork_time = saved->info.since;
		process->fork_stamp = saved->info.fork_stamp;
		if (saved->info.parent)
			process->parent = jit_process__new(names, saved->info.parent,
							   process->fork_time);
	} else if (names->machine->is_live && proc_info__read(&info, process->pid)) {
		/* In perf top a process owns its readers, so siblings have to share one parent. */
		ppid = proc_info__memory_parent(&info);
		parent = ppid ? machine__findnew_thread(names->machine, ppid, ppid) : NULL;
		if (parent)
			jit_process__set_parent(process, parent, /*time=*/0);
		thread__put(parent);
	}
	return process->dso;
}

bool jit_process__may_have_listing(struct jit_process *process, struct jit_names *names)
{
	if (process->may_have_listing)
		return true;

	if (names->has_met_records) {
		struct saved_listing *saved = saved_names__first(jit_names__saved(names),
								 process->pid);

		while (saved && !saved_listing__covers(saved, process->time))
			saved = saved->next;
		if (saved || process->parent)
			return true;
	}

	if (process->nr_checks++ % SAMPLES_PER_CHECK)
		return false;

	for (int source = 0; source < JIT_SOURCE__NR; source++) {
		if (jit_reporter(source)->probe && jit_reporter(source)->probe(process->pid))
			process->may_have_listing = true;
	}
	return process->may_have_listing;
}

static int add_if_jit(struct map *map, void *ranges)
{
	if (!map_kind__may_be_jit(map__kind(map)))
		return 0;
	return address_ranges__add(ranges, map__start(map), map__end(map));
}

void jit_process__fork(struct thread *child, struct thread *parent,
		       const struct perf_record_fork *event, u64 time)
{
	struct jit_names *names = maps__machine(thread__maps(parent))->jit_names;
	struct address_ranges code = {};
	struct jit_process *process;

	/* A new thread, or a synthesized event. */
	if (!names || event->pid == event->ppid ||
	    (event->header.misc & PERF_RECORD_MISC_FORK_EXEC))
		return;

	maps__for_each_map(thread__maps(parent), add_if_jit, &code);
	if (!code.nr)
		return;

	mutex_lock(&names->lock);
	time = jit_names__time(names, time);
	process = jit_process__new(names, event->pid, time);
	if (process) {
		jit_process__set_parent(process, parent, time);
		process->has_origin = true;
		process->fork_time = time;
		process->inherited = code;
	} else {
		address_ranges__exit(&code);
	}
	maps__set_jit_process(thread__maps(child), process);
	mutex_unlock(&names->lock);
}

static int is_timed_jit(struct map *map, void *arg __maybe_unused)
{
	return map_kind__may_be_jit(map__kind(map)) && map__mapped_at(map);
}

void jit_process__exec(struct thread *thread, u64 time)
{
	struct jit_names *names = maps__machine(thread__maps(thread))->jit_names;
	/* Make it now: one that the first sample made would not know of the exec. */
	struct jit_process *process = names ? jit_process__new(names, thread__pid(thread), time) :
					      NULL;

	if (!process)
		return;

	process->has_origin = true;
	process->exec_time = time == TIME_LATEST ? 0 : time;
	maps__for_each_map(thread__maps(thread), add_if_jit, &process->before_exec);
	/* Maps that were synthesized at the end may be the new program's. */
	process->knows_before_exec = !names->has_tail_mmaps ||
				     maps__for_each_map(thread__maps(thread), is_timed_jit, NULL);
	mutex_lock(&names->lock);
	maps__set_jit_process(thread__maps(thread), process);
	mutex_unlock(&names->lock);
}

/* Does @map, which is not inserted yet, take the place of JIT memory? */
static bool map__is_remap(struct map *map, struct maps *maps)
{
	struct map *old = map_kind__may_be_jit(map__kind(map)) ? maps__find(maps, map__start(map)) :
								 NULL;
	/* An event covers the whole VMA, so one for memory that has only grown is larger. */
	bool ret = old && map_kind__may_be_jit(map__kind(old)) && map__end(map) <= map__end(old) &&
		   !((map__flags(map) & MAP_SHARED) && RC_CHK_EQUAL(map__dso(map), map__dso(old)));

	map__put(old);
	return ret;
}

u64 jit_process__remapped_at(struct jit_process *process, u64 addr)
{
	u32 first = perf_map_ranges__first(&process->remaps, addr, 0, process->remaps.nr);

	return first == PERF_MAP_NO_ENTRY ? TIME_LATEST : process->remap_times[first];
}

void jit_process__mmap(struct thread *thread, struct map *map,
		       const struct perf_record_mmap2 *event, u64 time)
{
	struct maps *maps = thread__maps(thread);
	struct jit_names *names = maps__machine(maps)->jit_names;
	struct jit_process *process;

	time = time == TIME_LATEST ? 0 : time;
	map__set_mapped_at(map, time);
	if (!names)
		return;

	/* An mmap with no time after FINISHED_INIT is from --tail-synthesize. */
	if (!time && names->is_past_init && map_kind__may_be_jit(map__kind(map)))
		names->has_tail_mmaps = true;

	if (names->machine->is_live && (map__prot(map) & PROT_EXEC) &&
	    !(map__flags(map) & MAP_SHARED) && map_kind__is_file(map__kind(map))) {
		mutex_lock(&names->lock);
		if (maps__jit_process(maps))
			maps__jit_process(maps)->nr_files++;
		mutex_unlock(&names->lock);
	}

	/* Only saved lines have times to compare that of a remap with. */
	if (time && !names->machine->is_live && map__is_remap(map, maps)) {
		mutex_lock(&names->lock);
		process = maps__findnew_jit_process(maps, thread__pid(thread), time);
		if (process && !realloc_array_as_needed(process->remap_times, process->allocated,
							process->remaps.nr, NULL)) {
			process->remap_times[process->remaps.nr] = time;
			perf_map_ranges__add(&process->remaps, map__start(map), map__size(map));
		}
		mutex_unlock(&names->lock);
	}

	for (int source = 0; source < JIT_SOURCE__NR; source++) {
		if (!jit_reporter(source)->claims || !jit_reporter(source)->claims(event))
			continue;

		mutex_lock(&names->lock);
		process = maps__findnew_jit_process(maps, thread__pid(thread), time);
		if (process) {
			process->may_have_listing = true;
			jit_reporter(source)->discover(process, event, time);
		}
		mutex_unlock(&names->lock);
	}
}
