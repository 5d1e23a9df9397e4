// SPDX-License-Identifier: GPL-2.0
/* Name an address in JIT code, from the listings of its process or else of its ancestors. */
#include <string.h>
#include <linux/kernel.h>
#include <uapi/linux/mman.h> /* To get things like MAP_HUGETLB even on older libc headers */

#include "dso.h"
#include "machine.h"
#include "map.h"
#include "maps.h"
#include "process.h"
#include "sample.h"
#include "thread.h"
#include "vdso.h"

#define MAX_ANCESTORS 64

/* Can an ancestor's line name private memory that was copied at @fork_time? */
static bool holds_for_fork(const struct jit_hit *hit, u64 fork_time)
{
	/* Reject a line from after the fork, unless the listing was still empty then. */
	if (hit->is_late)
		return !hit->has_times && hit->listing->saved->info.absent_at >= fork_time;

	/* If the address was being reused during the fork, the child may have either code. */
	return hit->has_times || !hit->has_rival || hit->seen_at == TIME_LATEST ||
	       jit_hit__doubt(hit) != JIT_DOUBT__REUSED;
}

/* Has @heir, or a process between it and the ancestor, a complete listing in place of @listing? */
static bool is_superseded(const struct jit_listing *listing, const struct jit_process *heir)
{
	for (; heir != listing->process; heir = heir->parent) {
		for (struct jit_listing *pos = heir->listings; pos; pos = pos->next) {
			if (pos->source == listing->source && pos->reporter->is_complete &&
			    pos->reporter->is_complete(pos))
				return true;
		}
	}
	return false;
}

static bool jit_process__may_inherit(const struct jit_process *process, u64 addr)
{
	return process->parent &&
	       (!process->inherited.nr || address_ranges__cover(&process->inherited, addr, 1));
}

/* Returns whether a listing covers the address, even if with a line that cannot be used. */
static bool find_in_family(struct jit_names *names, struct jit_process *process,
			   struct jit_query query, struct jit_hit *best)
	EXCLUSIVE_LOCKS_REQUIRED(names->lock)
{
	const struct jit_process *heir = process;
	bool is_covered = false;

	for (int depth = 0; depth <= MAX_ANCESTORS && jit_process__discover(process, names);
	     depth++) {
		struct jit_hit hit;

		query.forked_at = process->fork_time;
		if (!depth)
			query.fork_stamp = process->fork_stamp;
		hit = jit_process__ask(process, &query);
		is_covered |= hit.sym || hit.is_lost;
		if (hit.sym && depth && query.is_private &&
		    (!holds_for_fork(&hit, query.time) || is_superseded(hit.listing, heir)))
			break;

		/* An ancestor's polls do not show what a child has done to the code. */
		hit.is_unpolled |= depth && hit.has_no_history && hit.gen;
		/* Until a process wrote its line, it may have run the code that it inherited. */
		if (hit.sym && (!best->sym || !hit.is_late))
			*best = hit;
		if ((hit.sym && !hit.is_late) || hit.is_lost ||
		    !jit_process__may_inherit(process, query.addr))
			break;

		/* In shared memory, an ancestor's later code is its children's too. */
		if (query.is_private) {
			query.time = min(query.time, process->fork_time);
			query.fork_stamp = process->fork_stamp;
		}
		process = process->parent;
	}
	return is_covered;
}

/*
 * The kernel sends the same event for new memory as for an mprotect(). A JIT that protects its
 * code does so while it adds lines, so only a remap after the last line counts.
 */
static bool was_remapped(struct jit_process *process, const struct jit_hit *hit,
			 const struct jit_query *query)
{
	const struct saved_listing *saved = hit->listing->saved;
	const struct jit_generation *last = saved ? jit_evidence__last_gen(&saved->evidence) : NULL;
	u64 time = last ? jit_process__remapped_at(process, query->addr) : TIME_LATEST;

	return time != TIME_LATEST && time <= query->sample_time &&
	       last->changed_at + 2 * JIT_GEN_DELAY_NS < time;
}

static void mark_parent_shared(const struct jit_process *child, struct machine *machine, u64 time)
{
	struct jit_process *parent = child->parent;
	struct thread *thread = NULL;
	pid_t pid = parent->pid;

	/* With no fork recorded, @parent is a stand-in made from a pid. Find the real one. */
	if (!child->has_origin && !machine->is_live) {
		thread = machine__find_thread(machine, pid, pid);
		parent = !thread || thread__pid(thread) != pid ? NULL :
			 maps__findnew_jit_process(thread__maps(thread), pid, time);
	}
	if (parent && (!parent->shared_since || time < parent->shared_since))
		parent->shared_since = time;
	thread__put(thread);
}

/*
 * Mark the ancestors that may share the code of @query with @process, as it can change their code
 * from now on. Returns whether an ancestor or a descendant can change that of @process.
 */
static bool mark_shared_code(struct jit_names *names, struct jit_process *process,
			     const struct jit_query *query)
	EXCLUSIVE_LOCKS_REQUIRED(names->lock)
{
	bool is_shared = process->shared_since && process->shared_since <= query->sample_time;

	for (int depth = 0; depth < MAX_ANCESTORS && jit_process__discover(process, names) &&
	     jit_process__may_inherit(process, query->addr); depth++) {
		mark_parent_shared(process, names->machine, query->sample_time);
		process = process->parent;
		is_shared = true;
	}
	return is_shared;
}

/* A process is not polled while it sleeps, so count from its first sample after the last poll. */
static u64 jit_process__unpolled_for(struct jit_process *process, u64 sample_time)
{
	if (!process->unpolled_since || sample_time < process->unpolled_since)
		process->unpolled_since = sample_time;
	return sample_time - process->unpolled_since;
}

/* A line may be about JIT code whose place the file of @map has taken. */
static void weigh_for_file(struct jit_hit *hit, struct map *map)
{
	bool is_untimed = hit->seen_at == TIME_LATEST;

	/* An undated line must not name code in a file that is merely missing. */
	if (is_untimed ? map__content(map) == FILE_CONTENT__MISSING :
			 hit->seen_at < map__mapped_at(map)) {
		hit->sym = NULL;
		return;
	}

	/* .NET lists the code in a PE file when it is asked to, and that code does not change. */
	hit->is_precompiled = hit->has_times && dso__content(map__dso(map)) == FILE_CONTENT__PE &&
			      memmem(hit->line->name, hit->line->name_len, "[PreJIT]",
				     strlen("[PreJIT]"));
	/* Nothing tells the order of two things that are both older than the recording. */
	hit->may_predate_file = !hit->is_precompiled &&
		(is_untimed || ((!hit->absent_at || hit->has_times) && !map__mapped_at(map)));
}

/** struct jit_name - The answer to a lookup. It holds a reference to @dso, which can be NULL. */
struct jit_name {
	struct symbol *sym;
	struct dso *dso;
	enum jit_doubt doubt;
};

/* With no name, the dso is that of @process. */
static struct jit_name jit_process__name(struct jit_process *process, struct jit_names *names,
					 struct map *map, const struct jit_query *query)
	EXCLUSIVE_LOCKS_REQUIRED(names->lock)
{
	bool is_anonymous = map__kind(map) == MAP_KIND__JIT;
	struct jit_name name = { .sym = is_anonymous ? name_cache__find(process, query) : NULL };
	struct jit_query live = *query;
	struct jit_function *function;
	struct jit_hit hit = {};

	if (name.sym)
		return (struct jit_name){ .sym = name.sym, .dso = dso__get(process->dso) };

	/* The recording comes first, as a file may be that of a later process with the pid. */
	live.pass = JIT_PASS__LIVE;
	if (!(names->saved.nr_listings && find_in_family(names, process, *query, &hit)) &&
	    query->pass != JIT_PASS__COUNT)
		find_in_family(names, process, live, &hit);
	/* A list in a process's own memory misses what its relatives do to shared code. */
	if (hit.has_no_history && !query->is_private)
		hit.is_contested |= mark_shared_code(names, process, query);
	if (hit.sym && !map__is_jit(map))
		weigh_for_file(&hit, map);
	if (!hit.sym)
		return (struct jit_name){ .dso = dso__get(process->dso) };

	if (hit.is_unpolled)
		hit.unpolled_for = jit_process__unpolled_for(process, query->sample_time);
	else if (hit.has_no_history)
		process->unpolled_since = 0;
	hit.is_remapped |= was_remapped(process, &hit, query);
	name = (struct jit_name){ hit.sym, hit.listing->process->dso, jit_hit__doubt(&hit) };
	/* See struct jit_function for why these lines need a dso of their own. */
	if (query->pass != JIT_PASS__COUNT &&
	    (hit.listing->reporter->read_details || names->machine->is_live)) {
		function = jit_functions__findnew(&hit, query->time);
		name.sym = function ? function->sym : NULL;
		name.dso = function ? function->dso : name.dso;
	} else if (is_anonymous && !name.doubt && !hit.listing->reporter->read_details) {
		name_cache__add(process, query, &hit);
	}

	if (dso__symtab_type(name.dso) != DSO_BINARY_TYPE__JAVA_JIT)
		dso__set_symtab_type(name.dso, DSO_BINARY_TYPE__JAVA_JIT);
	name.dso = dso__get(name.dso);
	return name;
}

static struct jit_name find_name(struct maps *maps, pid_t pid, struct map *map, u64 addr, u64 time,
				 enum jit_pass pass)
{
	struct jit_query query = {
		.addr = addr, .is_private = !(map__flags(map) & MAP_SHARED), .pass = pass,
	};
	struct jit_names *names = maps__machine(maps)->jit_names;
	struct jit_name name = {}, inherited;
	struct jit_process *process;
	int map_pid;

	if (!names)
		return name;

	mutex_lock(&names->lock);
	/* jit_names__time() can read the whole recording, which code in a file must not cause. */
	if (map__is_jit(map))
		time = jit_names__time(names, time);
	else if (time == TIME_LATEST && names->clock)
		time = names->clock;
	process = maps__findnew_jit_process(maps, pid, time);
	if (!process || !(map__is_jit(map) || jit_process__may_have_listing(process, names)))
		goto out;

	jit_names__saved(names);
	query.sample_time = jit_names__time(names, time);
	query.time = query.sample_time;
	name = jit_process__name(process, names, map, &query);

	/* perf inject can leave out a fork. The child's map is then named for the ancestor. */
	if (name.sym || process->parent || names->machine->is_live ||
	    !perf_pid_map_tid(dso__long_name(map__dso(map)), &map_pid) || map_pid == pid)
		goto out;

	process = jit_process__new(names, map_pid, query.sample_time);
	if (process) {
		query.is_private = false;
		inherited = jit_process__name(process, names, map, &query);
		dso__put(inherited.sym ? name.dso : inherited.dso);
		name = inherited.sym ? inherited : name;
	}
	jit_process__put(process);
out:
	mutex_unlock(&names->lock);
	return name;
}

void addr_location__find_jit_symbol(struct addr_location *al, u64 time)
{
	u64 ip = map__unmap_ip(al->map, al->addr);
	bool is_jit = map__is_jit(al->map);
	struct dso *dso = map__dso(al->map);
	struct jit_name name;

	if (!is_jit && (dso__kernel(dso) || dso__is_vdso(dso) || !(map__prot(al->map) & PROT_EXEC)))
		return;

	name = find_name(thread__maps(al->thread), thread__pid(al->thread), al->map, ip, time,
			 JIT_PASS__SAVED);

	/* An unlisted address keeps its file's name, but perf has never shown one on hugetlbfs. */
	if ((name.sym || (is_jit && map_kind__is_file(map__kind(al->map)) &&
			  (map__flags(al->map) & MAP_HUGETLB))) &&
	    addr_location__move_to(al, name.dso, ip) && name.sym) {
		al->sym = name.sym;
		al->doubt = name.doubt;
	}
	dso__put(name.dso);
}

struct symbol *maps__find_jit_symbol(struct maps *maps, pid_t pid, struct map *map, u64 addr,
				     u64 time)
{
	struct jit_name name = find_name(maps, pid, map, addr, time, JIT_PASS__SAVED);
	struct jit_names *names = maps__machine(maps)->jit_names;

	if (name.sym && dso__jit_function(name.dso)) {
		mutex_lock(&names->lock);
		dso__jit_function(name.dso)->is_pinned = true;
		mutex_unlock(&names->lock);
	}
	dso__put(name.dso);
	return name.sym;
}

void machine__count_jit_sample(struct machine *machine, const struct perf_sample *sample)
{
	struct thread *thread;
	struct map *map;

	/* An ordinary program pays for no lookup. */
	if (!machine->jit_names || !machine->jit_names->has_met_records ||
	    sample->cpumode != PERF_RECORD_MISC_USER)
		return;

	thread = machine__find_thread(machine, sample->pid, sample->tid);
	map = thread ? maps__find(thread__maps(thread), sample->ip) : NULL;
	if (map && map__is_jit(map))
		dso__put(find_name(thread__maps(thread), thread__pid(thread), map, sample->ip,
				   sample->time, JIT_PASS__COUNT).dso);
	map__put(map);
	thread__put(thread);
}

static void jit_sources__add(struct jit_sources *sources, struct jit_listing *listing, bool is_own,
			     u64 time)
{
	const struct saved_listing *saved = listing->saved;
	const char *refusal = NULL;

	if (saved && !sources->fault)
		sources->fault = saved_names__fault(&listing->process->names->saved, saved, time);

	/* To ask a source means to read a file, so stop at the first that has a listing. */
	if (!sources->has_any &&
	    ((saved && saved->info.exists) || listing->reporter->exists(listing, &refusal))) {
		sources->has_any = true;
		sources->has_own = is_own;
		sources->source = listing->source;
	} else if (!sources->has_any && listing->key && !listing->is_guess) {
		sources->is_unreadable = true;
		sources->why_unreadable = saved && saved->info.refusal[0] ? saved->info.refusal :
									    refusal;
		sources->source = listing->source;
	}
	if (is_own && !listing->key)
		sources->refusal = saved && saved->info.refusal[0] ? saved->info.refusal : refusal;
}

struct jit_sources thread__jit_sources(struct thread *thread, u64 time)
{
	struct jit_names *names = maps__machine(thread__maps(thread))->jit_names;
	struct jit_sources sources = {};
	struct jit_process *process;

	if (!names)
		return sources;

	mutex_lock(&names->lock);
	time = jit_names__time(names, time);
	process = maps__findnew_jit_process(thread__maps(thread), thread__pid(thread), time);
	for (int depth = 0; depth <= MAX_ANCESTORS && process &&
	     jit_process__discover(process, names); depth++, process = process->parent) {
		for (struct jit_listing *pos = process->listings; pos; pos = pos->next)
			jit_sources__add(&sources, pos, /*is_own=*/!depth, time);
	}
	if (!sources.has_any && !sources.fault)
		sources.fault = names->saved.missing;
	mutex_unlock(&names->lock);
	return sources;
}
