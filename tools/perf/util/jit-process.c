// SPDX-License-Identifier: GPL-2.0
/* Which perf map names a process's code: its own, saved or live, or an ancestor's. */
#include "jit-process.h"

#include <stdio.h>
#include <stdlib.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>
#include <perf/event.h>

#include "cache-blob.h"
#include "debug.h"
#include "dso.h"
#include "dso-perf-map.h"
#include "hashmap-long.h"
#include "machine.h"
#include "map.h"
#include "maps.h"
#include "mutex.h"
#include "perf-map-saved.h"
#include "thread.h"

#define MAX_ANCESTORS 64

struct jit_processes {
	/* perf top resolves addresses in more than one thread. */
	struct mutex lock;
	struct hashmap by_pid;
	/* Also those whose pid has passed on: their symbols are still in use. */
	struct list_head all;
	struct saved_maps saved;
	/* Samples come in runs. */
	struct jit_process *last_found;
};

static struct jit_processes *machine__jit_processes(struct machine *machine)
{
	struct jit_processes *processes = machine->jit_processes;

	if (processes)
		return processes;

	processes = zalloc(sizeof(*processes));
	if (processes) {
		mutex_init(&processes->lock);
		hashmap__init(&processes->by_pid, long_hash, long_equal, /*ctx=*/NULL);
		INIT_LIST_HEAD(&processes->all);
		saved_maps__read(&processes->saved, machine);
	}
	machine->jit_processes = processes;
	return processes;
}

static void jit_process__open_saved(struct jit_process *process)
{
	const struct saved_process *saved = process->saved;
	struct perf_map_file *file;
	char path[PATH_MAX];

	if (saved->map_id[0] && cache_blob__find(saved->map_id, path))
		process->copy = perf_map__new_copy(saved->pid, path, saved->batches,
						   saved->nr_batches);

	/* The live file can add what was written later, if it is this process's. */
	if (saved->refusal && saved->info.start_time)
		return;
	process->live = perf_map__new(saved->pid);
	if (!process->live)
		return;

	file = perf_map__file(process->live);
	if (process->copy)
		file->version = saved->version;
	if (saved->info.start_time) {
		struct proc_info now;

		if (proc_info__read(&now, saved->pid) && now.start_time != saved->info.start_time) {
			perf_map__delete(process->live);
			process->live = NULL;
			return;
		}
		file->site.info = saved->info;
		file->site.info.nspid = saved->pid;
		file->site.is_known = true;
		file->site.is_pinned = true;
		perf_map_site__refresh(&file->site);
	}
}

/* For a process that is older than the recording. */
static pid_t jit_process__unseen_parent(const struct jit_process *process, struct machine *machine)
{
	struct proc_info info;

	if (process->saved)
		return process->saved->parent;
	if (machine->is_live && proc_info__read(&info, process->pid))
		return proc_info__memory_parent(&info);
	return 0;
}

static struct jit_process *jit_process__new(struct machine *machine, pid_t pid, u64 time)
{
	struct jit_processes *processes = machine->jit_processes;
	struct jit_process *process = zalloc(sizeof(*process));
	bool pid_is_others;
	char name[32];

	if (!process)
		return NULL;

	snprintf(name, sizeof(name), PERF_MAP_FORMAT, pid);
	process->pid = pid;
	process->dso = machine__findnew_dso(machine, name);
	if (!process->dso || hashmap__set(&processes->by_pid, pid, process, NULL, NULL)) {
		dso__put(process->dso);
		free(process);
		return NULL;
	}
	list_add_tail(&process->node, &processes->all);

	process->saved = saved_maps__find(&processes->saved, pid, time, &pid_is_others);
	if (process->saved)
		jit_process__open_saved(process);
	else if (!pid_is_others)
		process->live = dso__findnew_perf_map(process->dso);

	/* perf top can outlive any number of processes. */
	if (process->live && machine->is_live)
		perf_map__file(process->live)->never_hold = true;
	return process;
}

static struct jit_process *__jit_process__findnew(struct machine *machine, pid_t pid, u64 time,
						  int max_ancestors)
{
	struct jit_process *process;
	pid_t parent;

	if (hashmap__find(&machine->jit_processes->by_pid, pid, &process))
		return process;

	process = jit_process__new(machine, pid, time);
	parent = process && max_ancestors ? jit_process__unseen_parent(process, machine) : 0;
	if (parent) {
		process->fork_time = process->saved ? process->saved->since : 0;
		process->parent = __jit_process__findnew(machine, parent, process->fork_time,
							 max_ancestors - 1);
	}
	return process;
}

struct jit_process *jit_process__findnew(struct machine *machine, pid_t pid)
{
	struct jit_processes *processes = machine__jit_processes(machine);
	struct jit_process *process;

	if (!processes)
		return NULL;

	mutex_lock(&processes->lock);
	process = processes->last_found;
	if (!process || process->pid != pid)
		process = __jit_process__findnew(machine, pid, machine->sample_time, MAX_ANCESTORS);
	processes->last_found = process;
	mutex_unlock(&processes->lock);
	return process;
}

static bool jit_process__inherited(const struct jit_process *process, u64 addr)
{
	return process->parent &&
	       (!process->inherited.nr || address_ranges__cover(&process->inherited, addr, 1));
}

/* It had a map while it was recorded, but there is no copy of that. */
static bool jit_process__lacks_copy(const struct jit_process *process)
{
	const struct saved_process *saved = process->saved;

	return saved && !process->copy && (saved->map_id[0] || saved->refusal || !saved->parent);
}

static struct perf_map_hit jit_process__find_own(struct jit_process *process, u64 addr, u64 time,
						 bool from_live)
{
	struct perf_map_hit hit = {};

	if (process->live && (from_live || jit_process__lacks_copy(process)))
		return perf_map__find(process->live, addr, time);
	if (!process->copy || from_live)
		return hit;

	/* A line from before an exec holds only if the new program never lists the address. */
	hit = perf_map__find(process->copy, addr, time);
	if (hit.sym && hit.seen_at <= process->exec_time && process->exec_time <= time)
		hit.sym = perf_map__find_next(process->copy, addr, time) ?: hit.sym;
	return hit;
}

/* Can an ancestor's line name private memory that was copied at @fork_time? */
static bool holds_for_fork(const struct perf_map_hit *hit, const struct jit_process *ancestor,
			   u64 fork_time)
{
	/* The fork may have come before the change or after it. */
	if (hit->is_changing)
		return false;

	/* A later line is about later code, unless the whole map was written late. */
	return !hit->is_late || ancestor->saved->batches[0].absent_at >= fork_time;
}

/* Returns whether a map covers @addr, even if with a line that cannot be trusted. */
static bool jit_process__walk(struct jit_process *process, u64 addr, u64 time, bool is_shared,
			      bool from_live, struct perf_map_hit *best, struct jit_process **owner)
{
	bool is_covered = false;

	for (int depth = 0; depth <= MAX_ANCESTORS; depth++) {
		struct perf_map_hit hit = jit_process__find_own(process, addr, time, from_live);

		is_covered |= !!hit.sym;
		if (hit.sym && depth && !is_shared && !holds_for_fork(&hit, process, time))
			break;

		/* Until a process wrote its line, it may have run what it inherited. */
		if (hit.sym && (!best->sym || !hit.is_late)) {
			*best = hit;
			*owner = process;
		}
		if ((hit.sym && !hit.is_late) || !jit_process__inherited(process, addr))
			break;

		if (!is_shared)
			time = min(time, process->fork_time);
		process = process->parent;
	}
	return is_covered;
}

struct perf_map_hit jit_process__find(struct jit_process *process, u64 addr, u64 time,
				      bool is_shared, struct jit_process **owner)
{
	struct perf_map_hit hit = {};

	/* A live file may be that of a later process with the same pid. */
	if ((!process->saved && !process->parent) ||
	    !jit_process__walk(process, addr, time, is_shared, /*from_live=*/false, &hit, owner))
		jit_process__walk(process, addr, time, is_shared, /*from_live=*/true, &hit, owner);
	return hit;
}

bool jit_process__is_copy_missing(const struct jit_process *process, struct machine *machine)
{
	return machine->jit_processes->saved.is_missing ||
	       (process->saved && process->saved->map_id[0] && !process->copy);
}

static int add_if_jit(struct map *map, void *ranges)
{
	if (map__kind(map) != MAP_KIND__JIT &&
	    !map_kind__is_jit_like(dso__long_name(map__dso(map)), map__prot(map), map__flags(map)))
		return 0;
	return address_ranges__add(ranges, map__start(map), map__end(map));
}

void jit_processes__fork(struct machine *machine, const struct perf_record_fork *event,
			 struct thread *parent, u64 time)
{
	struct jit_processes *processes = machine->jit_processes;
	struct jit_process *child = NULL;
	struct address_ranges code = {};

	/* A new thread, or a synthesized event. */
	if (event->pid == event->ppid || (event->header.misc & PERF_RECORD_MISC_FORK_EXEC))
		return;

	maps__for_each_map(thread__maps(parent), add_if_jit, &code);
	if (code.nr)
		processes = machine__jit_processes(machine);

	if (processes) {
		mutex_lock(&processes->lock);
		hashmap__delete(&processes->by_pid, (pid_t)event->pid, NULL, NULL);
		processes->last_found = NULL;
		if (code.nr)
			child = jit_process__new(machine, event->pid, time);
		if (child) {
			child->parent = __jit_process__findnew(machine, event->ppid, time,
							       MAX_ANCESTORS);
			child->fork_time = time;
			child->inherited = code;
		}
		mutex_unlock(&processes->lock);
	}
	if (!child)
		address_ranges__exit(&code);
}

void jit_processes__exec(struct machine *machine, pid_t pid, u64 time)
{
	struct jit_processes *processes = machine__jit_processes(machine);
	const struct saved_process *saved;
	struct jit_process *process;
	bool pid_is_others;

	if (!processes)
		return;

	mutex_lock(&processes->lock);
	saved = saved_maps__find(&processes->saved, pid, time, &pid_is_others);
	/* Made later, it would not know of the exec. */
	if (!hashmap__find(&processes->by_pid, pid, &process))
		process = saved ? jit_process__new(machine, pid, time) : NULL;
	if (process) {
		process->exec_time = time == PERF_MAP_LATEST ? 0 : time;
		process->parent = NULL;
		address_ranges__exit(&process->inherited);
	}
	mutex_unlock(&processes->lock);
}

int jit_processes__for_each(struct machine *machine,
			    int (*cb)(struct jit_process *process, void *arg), void *arg)
{
	struct jit_processes *processes = machine->jit_processes;
	struct jit_process *process;
	int ret = 0;

	if (!processes)
		return 0;

	mutex_lock(&processes->lock);
	list_for_each_entry(process, &processes->all, node) {
		ret = cb(process, arg);
		if (ret)
			break;
	}
	mutex_unlock(&processes->lock);
	return ret;
}

void jit_processes__delete(struct machine *machine)
{
	struct jit_processes *processes = machine->jit_processes;
	struct jit_process *process, *next;

	if (!processes)
		return;

	list_for_each_entry_safe(process, next, &processes->all, node) {
		if (process->live != dso__perf_map(process->dso))
			perf_map__delete(process->live);
		perf_map__delete(process->copy);
		dso__put(process->dso);
		address_ranges__exit(&process->inherited);
		free(process);
	}
	hashmap__clear(&processes->by_pid);
	saved_maps__exit(&processes->saved);
	mutex_destroy(&processes->lock);
	zfree(&machine->jit_processes);
}
