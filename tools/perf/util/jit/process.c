// SPDX-License-Identifier: GPL-2.0
/* Which perf map names a process's code: its own, saved or live, or an ancestor's. */
#include "process.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>
#include <perf/event.h>

#include "dso.h"
#include "lookup.h"
#include "machine.h"
#include "map.h"
#include "maps.h"
#include "mutex.h"
#include "perf-map/dso-reader.h"
#include "saved.h"
#include "thread.h"

#define MAX_ANCESTORS 64

struct jit_names {
	/* Guards @saved and each maps' jit_process: perf top looks up names in two threads. */
	struct mutex lock;
	struct saved_maps saved;
	bool has_read_saved;
};

struct jit_names *jit_names__new(void)
{
	struct jit_names *names = zalloc(sizeof(*names));

	if (names)
		mutex_init(&names->lock);
	return names;
}

void jit_names__delete(struct jit_names *names)
{
	if (names) {
		saved_maps__exit(&names->saved);
		mutex_destroy(&names->lock);
	}
	free(names);
}

/* Returns false, with nothing to unlock, if the machine has no names. */
static bool machine__lock_names(struct machine *machine)
	NO_THREAD_SAFETY_ANALYSIS
{
	struct jit_names *names = machine->jit_names;

	if (!names)
		return false;

	mutex_lock(&names->lock);
	/* Not in jit_names__new(): a machine is made before its recording's header is read. */
	if (!names->has_read_saved)
		saved_maps__read(&names->saved, machine);
	names->has_read_saved = true;
	return true;
}

static void machine__unlock_names(struct machine *machine)
	NO_THREAD_SAFETY_ANALYSIS
{
	mutex_unlock(&machine->jit_names->lock);
}

int machine__with_saved_maps(struct machine *machine,
			     int (*cb)(const struct saved_maps *maps, void *arg), void *arg)
{
	int ret = 0;

	if (machine__lock_names(machine)) {
		ret = cb(&machine->jit_names->saved, arg);
		machine__unlock_names(machine);
	}
	return ret;
}

void jit_process__put(struct jit_process *process)
{
	while (process && refcount_dec_and_test(&process->refcnt)) {
		struct jit_process *parent = process->parent;

		dso__put(process->dso);
		address_ranges__exit(&process->inherited);
		free(process);
		process = parent;
	}
}

/* No event tells of the parent of a process that is older than the recording. */
static pid_t unseen_parent(const struct jit_process *process, struct machine *machine, pid_t pid)
{
	struct proc_info info;

	if (process->saved)
		return process->saved->parent;
	if (machine->is_live && proc_info__read(&info, pid))
		return proc_info__memory_parent(&info);
	return 0;
}

/* The process that had @pid at @time, with up to @nr_ancestors of those that no event told of. */
static struct jit_process *jit_process__new(struct machine *machine, pid_t pid, u64 time,
					    int nr_ancestors)
{
	struct jit_process *process = zalloc(sizeof(*process));
	bool pid_is_others;
	pid_t parent;

	if (process)
		process->dso = machine__findnew_jit_dso(machine, pid);
	if (!process || !process->dso) {
		free(process);
		return NULL;
	}
	refcount_set(&process->refcnt, 1);

	process->saved = saved_maps__find(&machine->jit_names->saved, pid, time, &pid_is_others);
	if (process->saved) {
		process->copy = process->saved->copy;
		process->live = process->saved->live;
	} else if (!pid_is_others) {
		process->live = dso__findnew_perf_map(process->dso);
	}

	/* perf top can outlive any number of processes, so it cannot hold their files open. */
	if (process->live && machine->is_live)
		perf_map_reader__file(process->live)->never_hold = true;

	parent = nr_ancestors ? unseen_parent(process, machine, pid) : 0;
	if (parent) {
		process->fork_time = process->saved ? process->saved->since : 0;
		process->parent = jit_process__new(machine, parent, process->fork_time,
						   nr_ancestors - 1);
	}
	return process;
}

static struct jit_process *maps__findnew_jit_process(struct maps *maps, pid_t pid, u64 time)
{
	if (!maps__jit_process(maps))
		maps__set_jit_process(maps, jit_process__new(maps__machine(maps), pid, time,
							     MAX_ANCESTORS));
	return maps__jit_process(maps);
}

const struct jit_process *thread__jit_process(struct thread *thread, u64 time)
{
	struct maps *maps = thread__maps(thread);
	struct jit_process *process = NULL;

	if (machine__lock_names(maps__machine(maps))) {
		process = maps__findnew_jit_process(maps, thread__pid(thread), time);
		machine__unlock_names(maps__machine(maps));
	}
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
		return perf_map_reader__find(process->live, addr, time);
	if (!process->copy || from_live)
		return hit;

	/* A line from before an exec holds only if the new program never lists the address. */
	hit = perf_map_reader__find(process->copy, addr, time);
	if (hit.sym && hit.seen_at <= process->exec_time && process->exec_time <= time)
		hit.sym = perf_map_reader__find_next(process->copy, addr, time) ?: hit.sym;
	return hit;
}

/* Can an ancestor's line name private memory that was copied at @fork_time? */
static bool holds_for_fork(const struct perf_map_hit *hit, const struct jit_process *ancestor,
			   u64 fork_time)
{
	/* The address was being reused during the fork, so the child may have either code. */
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

/* In memory that @is_shared, an ancestor's later code is this process's too. */
static struct perf_map_hit __jit_process__find(struct jit_process *process, u64 addr, u64 time,
					       bool is_shared, struct dso **dso)
{
	struct jit_process *owner = process;
	struct perf_map_hit hit = {};

	if (!process)
		return hit;

	/* Saved copies come first, as a live file may be that of a later process with the pid. */
	if ((!process->saved && !process->parent) ||
	    !jit_process__walk(process, addr, time, is_shared, /*from_live=*/false, &hit, &owner))
		jit_process__walk(process, addr, time, is_shared, /*from_live=*/true, &hit, &owner);

	if (hit.sym && dso__symtab_type(owner->dso) != DSO_BINARY_TYPE__JAVA_JIT)
		dso__set_symtab_type(owner->dso, DSO_BINARY_TYPE__JAVA_JIT);
	if (hit.sym || !*dso) {
		dso__put(*dso);
		*dso = dso__get(owner->dso);
	}
	return hit;
}

struct perf_map_hit jit_process__find(struct maps *maps, pid_t pid, struct map *map, u64 addr,
				      u64 time, struct dso **dso)
{
	struct machine *machine = maps__machine(maps);
	struct perf_map_hit hit = {};
	struct jit_process *process;
	int map_pid;

	*dso = NULL;
	if (!machine__lock_names(machine))
		return hit;

	process = maps__findnew_jit_process(maps, pid, time);
	hit = __jit_process__find(process, addr, time, map__flags(map) & MAP_SHARED, dso);

	/* perf inject can leave out a fork, but then names the child's map for the ancestor. */
	if (process && !hit.sym && !process->parent &&
	    perf_pid_map_tid(dso__long_name(map__dso(map)), &map_pid) && map_pid != pid) {
		process = jit_process__new(machine, map_pid, time, MAX_ANCESTORS);
		hit = __jit_process__find(process, addr, time, /*is_shared=*/true, dso);
		jit_process__put(process);
	}
	machine__unlock_names(machine);
	return hit;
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
	struct machine *machine = maps__machine(thread__maps(parent));
	struct jit_process *process = NULL;
	struct address_ranges code = {};

	/* A new thread, or a synthesized event. */
	if (event->pid == event->ppid || (event->header.misc & PERF_RECORD_MISC_FORK_EXEC))
		return;

	maps__for_each_map(thread__maps(parent), add_if_jit, &code);
	if (code.nr && machine__lock_names(machine)) {
		process = jit_process__new(machine, event->pid, time, /*nr_ancestors=*/0);
		if (process) {
			process->parent = maps__findnew_jit_process(thread__maps(parent),
								    event->ppid, time);
			if (process->parent)
				refcount_inc(&process->parent->refcnt);
			process->fork_time = time;
			process->inherited = code;
		}
		maps__set_jit_process(thread__maps(child), process);
		machine__unlock_names(machine);
	}
	if (!process)
		address_ranges__exit(&code);
}

void jit_process__exec(struct thread *thread, u64 time)
{
	struct machine *machine = maps__machine(thread__maps(thread));
	struct jit_process *process = NULL;
	bool pid_is_others;

	if (!machine__lock_names(machine))
		return;

	/*
	 * Only a saved map has times to compare with the exec's. Make its process
	 * now: one that the first sample made would not know of the exec.
	 */
	if (saved_maps__find(&machine->jit_names->saved, thread__pid(thread), time, &pid_is_others))
		process = jit_process__new(machine, thread__pid(thread), time, /*nr_ancestors=*/0);
	if (process && time != TIME_LATEST)
		process->exec_time = time;
	maps__set_jit_process(thread__maps(thread), process);
	machine__unlock_names(machine);
}
