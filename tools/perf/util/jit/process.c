// SPDX-License-Identifier: GPL-2.0
/* Whose names a process's code has: its own or an ancestor's, saved or in /tmp. */
#include "process.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/refcount.h>
#include <linux/zalloc.h>
#include <perf/event.h>

#include "address-ranges.h"
#include "debug.h"
#include "dso.h"
#include "dump/file.h"
#include "dump/function.h"
#include "dump/lookup.h"
#include "lookup.h"
#include "machine.h"
#include "map.h"
#include "maps.h"
#include "names.h"
#include "perf-map/dso-reader.h"
#include "perf-map/file.h"
#include "perf-map/reader.h"
#include "settled.h"
#include "thread.h"

#define MAX_ANCESTORS 64
/* So many samples pass before /tmp is asked again for the map of a program with no JIT. */
#define SAMPLES_A_CHECK 1024

/* Its address space and its children hold the references. */
struct jit_process {
	refcount_t refcnt;
	pid_t pid;
	/* One at which it had that pid, or 0 until an event with a time has come. */
	u64 time;
	/* Of the exec that made it, or 0. */
	u64 exec_time;
	/* The recording shows the fork or the exec that made it. */
	bool has_origin;
	/* What could be JIT code in the memory that the exec ended. */
	struct address_ranges before_exec;
	/* JIT memory that was mapped again, from remapped_at on. */
	struct address_ranges remapped;
	u64 remapped_at;
	/* For thread__may_have_perf_map(). */
	unsigned int nr_checks;
	bool may_have_map;
	struct jit_dumps dumps;

	/* Whose memory it has a copy of, since fork_time. */
	struct jit_process *parent;
	u64 fork_time;
	/* What could be JIT code in that memory. Empty if the fork was not seen. */
	struct address_ranges inherited;

	/* The rest is from jit_process__find_sources(). The sources last as long as the machine. */

	/* Its /tmp/perf-PID.map. */
	struct dso *dso;
	/* Either can be NULL. */
	struct saved_process *saved;
	struct perf_map_reader *live;
	bool is_live_shared;
	/* How many processes the recording had told of by then. In a pipe, more can come. */
	u64 nr_saved;
};

/* Returns NULL, with nothing to unlock, if the machine has no names. */
static struct jit_names *maps__lock_names(struct maps *maps)
	NO_THREAD_SAFETY_ANALYSIS
{
	struct jit_names *names = maps__machine(maps)->jit_names;

	if (names)
		mutex_lock(&names->lock);
	return names;
}

static void jit_names__unlock(struct jit_names *names)
	NO_THREAD_SAFETY_ANALYSIS
{
	mutex_unlock(&names->lock);
}

static struct jit_process *jit_process__new(pid_t pid, u64 time)
{
	struct jit_process *process = zalloc(sizeof(*process));

	if (process) {
		refcount_set(&process->refcnt, 1);
		process->pid = pid;
		process->time = time;
	}
	return process;
}

void jit_process__put(struct jit_process *process)
{
	while (process && refcount_dec_and_test(&process->refcnt)) {
		struct jit_process *parent = process->parent;

		dso__put(process->dso);
		jit_dumps__exit(&process->dumps);
		address_ranges__exit(&process->inherited);
		address_ranges__exit(&process->before_exec);
		address_ranges__exit(&process->remapped);
		free(process);
		process = parent;
	}
}

/* No event tells of the parent of a process that is older than the recording. */
static void jit_process__find_parent(struct jit_process *process, struct machine *machine)
{
	struct proc_info info;
	pid_t parent = 0;

	if (process->saved) {
		parent = process->saved->facts.parent;
		process->fork_time = process->saved->facts.since;
	} else if (machine->is_live && proc_info__read(&info, process->pid)) {
		parent = proc_info__memory_parent(&info);
	}
	if (parent)
		process->parent = jit_process__new(parent, process->fork_time);
}

/* Returns false with no memory. */
static bool jit_process__find_sources(struct jit_process *process, struct jit_names *names)
{
	struct saved_names *saved = jit_names__saved(names);
	bool pid_is_others;

	if (process->dso && (process->saved || process->nr_saved == saved->nr_processes))
		return true;

	if (!process->dso)
		process->dso = machine__findnew_jit_dso(names->machine, process->pid);
	if (!process->dso)
		return false;

	process->nr_saved = saved->nr_processes;
	process->saved = saved_names__find(saved, process->pid, process->time, &pid_is_others);
	process->is_live_shared = false;
	if (process->saved)
		process->live = saved_process__live(process->saved);
	else
		process->live = pid_is_others ? NULL : dso__findnew_perf_map(process->dso);

	/* perf top can outlive any number of processes, so it cannot hold their files open. */
	if (process->live && names->machine->is_live)
		perf_map_reader__file(process->live)->never_hold = true;

	if (!process->has_origin && !process->parent)
		jit_process__find_parent(process, names->machine);
	return true;
}

static struct jit_process *maps__findnew_jit_process(struct maps *maps, pid_t pid, u64 time)
{
	if (!maps__jit_process(maps))
		maps__set_jit_process(maps, jit_process__new(pid, time));
	else if (!maps__jit_process(maps)->time)
		maps__jit_process(maps)->time = time;
	return maps__jit_process(maps);
}

static u64 jit_names__time(struct jit_names *names, u64 time)
{
	return time == TIME_LATEST && jit_names__saved(names)->has_clock ? names->clock : time;
}

static struct perf_map_reader *jit_process__live(struct jit_process *process,
						 struct jit_names *names)
{
	/* Under perf top, a process can replace its link at any time. */
	if (process->live && !process->is_live_shared && !names->machine->is_live)
		process->live = jit_names__share(names, process->live);
	process->is_live_shared = true;
	return process->live;
}

static bool jit_process__has_map(struct jit_process *process, struct jit_names *names)
{
	if (process->saved && process->saved->facts.has_map)
		return true;
	return process->live && perf_map_reader__load(jit_process__live(process, names)) >= 0;
}

static struct dump_question jit_process__dump_question(const struct jit_process *process,
						       struct jit_names *names, u64 sample_time)
{
	return (struct dump_question){
		.names = names, .pid = process->pid, .dso = process->dso,
		.pid_time = process->time, .sample_time = sample_time,
	};
}

struct jit_sources thread__jit_sources(struct thread *thread, u64 time)
{
	struct jit_names *names = maps__lock_names(thread__maps(thread));
	struct jit_sources sources = {};
	struct jit_process *process;

	if (!names)
		return sources;

	time = jit_names__time(names, time);
	process = maps__findnew_jit_process(thread__maps(thread), thread__pid(thread), time);
	for (int depth = 0; depth <= MAX_ANCESTORS && process; depth++, process = process->parent) {
		struct dump_question question;

		if (!jit_process__find_sources(process, names))
			break;

		question = jit_process__dump_question(process, names, time);
		jit_dumps__describe(&process->dumps, &question, &sources);
		sources.has_map |= sources.has_dump || jit_process__has_map(process, names);
		if (process->saved && !sources.fault)
			sources.fault = saved_names__fault(&names->saved, process->saved, time);
		if (depth)
			continue;

		sources.has_own_map = sources.has_map;
		if (process->saved && process->saved->facts.refusal[0])
			sources.refusal = process->saved->facts.refusal;
		else if (!sources.has_map && process->live)
			sources.refusal = perf_map_reader__file(process->live)->site.refusal;
	}
	if (!sources.has_map && !sources.fault)
		sources.fault = names->saved.missing;
	jit_names__unlock(names);
	return sources;
}

static bool jit_process__may_be_saved(const struct jit_process *process, struct jit_names *names)
{
	bool is_others;

	return process->parent ||
	       saved_names__find(jit_names__saved(names), process->pid, process->time, &is_others);
}

bool thread__may_have_perf_map(struct thread *thread, u64 time)
{
	struct jit_names *names = maps__lock_names(thread__maps(thread));
	struct jit_process *process;
	char path[32];
	bool may;

	if (!names)
		return false;

	/* jit_names__time() would read ahead, but a clock is no use before its first record. */
	if (time == TIME_LATEST && names->clock)
		time = names->clock;
	process = maps__findnew_jit_process(thread__maps(thread), thread__pid(thread), time);
	may = process && (process->may_have_map ||
			  (names->has_met_records && jit_process__may_be_saved(process, names)));
	if (!may && process && !(process->nr_checks++ % SAMPLES_A_CHECK)) {
		snprintf(path, sizeof(path), PERF_MAP_FORMAT, process->pid);
		may = !access(path, F_OK);
		process->may_have_map = may;
	}
	jit_names__unlock(names);
	return may;
}

struct query {
	struct jit_names *names;
	u64 addr, sample_time;
	/* In shared memory, an ancestor's later code is its children's too. */
	bool is_shared;
	bool is_in_object;
	bool from_live;
};

static struct jit_hit jit_process__find_live(struct jit_process *process, const struct query *query)
{
	struct perf_map_reader *live = jit_process__live(process, query->names);
	const struct perf_map_file *file = live ? perf_map_reader__file(live) : NULL;
	enum jit_doubt doubt = JIT_DOUBT__NONE;
	struct perf_map_hit hit = {};

	if (live)
		hit = perf_map_reader__find(live, query->addr);
	/* For a recording, the process that has the pid now may be a later one. */
	if (hit.sym && query->names->machine->is_live &&
	    perf_map_site__is_left_over(&file->site, &file->version.mtime))
		doubt = JIT_DOUBT__LEFT_OVER;
	else if (hit.has_rival)
		doubt = JIT_DOUBT__UNTIMED;

	return (struct jit_hit){
		.sym = hit.sym, .seen_at = TIME_LATEST, .has_rival = hit.has_rival, .doubt = doubt,
	};
}

/* Has the process written to its file in /tmp since the recording ended? */
static bool jit_process__has_written_since(struct jit_process *process, struct jit_names *names)
{
	const struct jit_text *last = jit_evidence__last_text(&process->saved->names);
	struct perf_map_reader *live = jit_process__live(process, names);
	const struct perf_map_version *now;

	if (process->saved->facts.is_gone || !live || perf_map_reader__load(live) <= 0)
		return false;

	now = &perf_map_reader__file(live)->version;
	if (!last)
		return !process->saved->names.lines.nr;
	return now->size != last->size || timespec__to_ns(&now->mtime) != last->mtime;
}

/* For an address that the recording has no line for. */
static struct jit_hit jit_process__find_unsaved(struct jit_process *process,
						const struct query *query)
{
	struct jit_hit hit = jit_process__find_live(process, query);
	const struct jit_text *last;

	if (!hit.sym || !process->saved)
		return hit;

	/* An old file that the process leaves alone may also have been made for it in advance. */
	last = jit_evidence__last_text(&process->saved->names);
	if (jit_process__has_written_since(process, query->names))
		hit.doubt = JIT_DOUBT__LATE;
	else if (process->saved->facts.has_left_over && last && last->changed_at)
		hit.sym = NULL;
	else if (process->saved->facts.has_left_over)
		hit.doubt = JIT_DOUBT__LEFT_OVER;
	return hit;
}

struct own_question {
	struct jit_question question;
	struct jit_process *process;
	const struct query *query;
};

static bool find_later(const struct jit_question *question, struct jit_hit *hit)
{
	const struct own_question *own = container_of(question, struct own_question, question);

	if (!jit_process__has_written_since(own->process, own->query->names))
		return false;

	*hit = jit_process__find_live(own->process, own->query);
	return true;
}

/* @hit has a line that may be from before the process's exec. */
static struct jit_hit jit_process__weigh_exec(struct jit_process *process, struct jit_hit hit,
					      u64 addr)
{
	/* If the old program had no code there, it has listed the new one's, as a script may. */
	bool was_used = address_ranges__cover(&process->before_exec, addr, 1);
	struct jit_hit next;

	if (hit.seen_at > process->exec_time) {
		hit.doubt = hit.doubt ?: was_used ? JIT_DOUBT__REMAPPED : JIT_DOUBT__NONE;
		return hit;
	}

	next = jit_timeline__find_next(&process->saved->names.lines, JIT_SPAN_ALL, addr,
				       process->exec_time);
	if (next.sym) {
		hit.sym = next.sym;
		hit.doubt = JIT_DOUBT__LATE;
	} else if (was_used) {
		hit = (struct jit_hit){ .is_lost = true };
	}
	return hit;
}

static struct jit_hit jit_process__find_own(struct jit_process *process, const struct query *query,
					    u64 time)
{
	struct saved_process *saved = process->saved;
	struct own_question own = {
		{ query->addr, time, !query->is_shared, process->fork_time, find_later,
		  query->is_in_object },
		process, query,
	};
	struct jit_hit hit = {};

	if (saved && saved->facts.refusal[0])
		return jit_process__find_live(process, query);
	if (query->from_live)
		return jit_process__find_unsaved(process, query);
	if (!saved)
		return hit;

	if (saved->facts.remark[0] && !saved->has_remarked) {
		pr_warning(PERF_MAP_FORMAT ": %s\n", process->pid, saved->facts.remark);
		saved->has_remarked = true;
		if (saved->live)
			perf_map_reader__hush(saved->live);
	}

	if (saved_names__fault(&query->names->saved, saved, query->sample_time)) {
		hit = jit_process__find_live(process, query);
		hit.is_lost = !hit.sym;
		return hit;
	}

	hit = jit_evidence__find(&saved->names, &own.question);
	if (hit.sym && hit.absent_at < process->exec_time && process->exec_time <= time)
		hit = jit_process__weigh_exec(process, hit, query->addr);
	return hit;
}

/* Has the perf map gone on to other code where the jitdump did not? A snapshot lists all anew. */
static bool supersedes(const struct jit_hit *listed, const struct jit_hit *dumped,
		       const struct saved_process *saved)
{
	const struct jit_text *text = saved ? jit_evidence__last_text(&saved->names) : NULL;

	return listed->sym && !listed->is_late && text && (text->flags & JIT_TEXT__IS_APPENDED) &&
	       dumped->seen_at != TIME_LATEST &&
	       listed->absent_at > dumped->seen_at + 2 * JIT_TEXT_DELAY_NS;
}

/* A jitdump has exact times and source lines, so the perf map names only what it does not. */
static struct jit_hit jit_process__find_either(struct jit_process *process,
					       const struct query *query, u64 time)
{
	struct dump_question question = jit_process__dump_question(process, query->names,
								   query->sample_time);
	struct jit_hit dumped, listed;

	question.addr = query->addr;
	question.time = time;
	question.is_private = !query->is_shared;
	question.from_file = query->from_live;
	dumped = jit_dumps__find(&process->dumps, &question);
	if (dumped.sym && !dumped.doubt && !(process->saved && process->saved->facts.has_map))
		return dumped;

	listed = jit_process__find_own(process, query, time);
	listed.is_lost |= !listed.sym && dumped.is_lost;
	if (!dumped.sym || supersedes(&listed, &dumped, process->saved))
		return listed;
	return dumped.doubt && listed.sym && !listed.doubt ? listed : dumped;
}

/* Can an ancestor's line name private memory that was copied at @fork_time? */
static bool holds_for_fork(const struct jit_hit *hit, const struct jit_process *ancestor,
			   u64 fork_time)
{
	if (hit->function)
		return !hit->is_late;

	/* The address was being reused during the fork, so the child may have either code. */
	if (hit->has_rival && !hit->is_late && hit->seen_at != TIME_LATEST &&
	    hit->doubt == JIT_DOUBT__REUSED)
		return false;

	/* A later line is about later code, unless the whole map was written late. */
	return !hit->is_late || ancestor->saved->facts.map_absent_at >= fork_time;
}

static bool jit_process__inherited(const struct jit_process *process, u64 addr)
{
	return process->parent &&
	       (!process->inherited.nr || address_ranges__cover(&process->inherited, addr, 1));
}

/* Returns whether a map covers the address, even if with a line that cannot be trusted. */
static bool jit_process__walk(struct jit_process *process, const struct query *query,
			      struct jit_hit *best, struct jit_process **owner)
{
	u64 time = query->sample_time;
	bool is_covered = false;

	for (int depth = 0; depth <= MAX_ANCESTORS; depth++) {
		struct jit_hit hit;

		if (!jit_process__find_sources(process, query->names))
			break;

		hit = jit_process__find_either(process, query, time);
		is_covered |= hit.sym || hit.is_lost;
		if (hit.sym && depth && !query->is_shared && !holds_for_fork(&hit, process, time))
			break;

		/* Until a process wrote its line, it may have run what it inherited. */
		if (hit.sym && (!best->sym || !hit.is_late)) {
			*best = hit;
			*owner = process;
		}
		if ((hit.sym && !hit.is_late) || hit.is_lost ||
		    !jit_process__inherited(process, query->addr))
			break;

		if (!query->is_shared)
			time = min(time, process->fork_time);
		process = process->parent;
	}
	return is_covered;
}

/* Can only a later line of its own perf map change what @addr is called? */
static bool jit_process__goes_by_lines(const struct jit_process *process, const struct query *query)
{
	return process && process->saved && query->names->ahead && !process->dumps.nr &&
	       !(process->remapped_at && address_ranges__cover(&process->remapped, query->addr, 1));
}

static struct jit_hit __jit_process__find(struct jit_process *process, struct query query,
					  struct dso **dso)
{
	struct jit_process *owner = process;
	const struct saved_process *source;
	struct jit_hit hit = {};

	if (!process)
		return hit;

	/* The recording comes first, as a file may be that of a later process with the pid. */
	query.from_live = !query.names->saved.nr_processes;
	if (query.from_live || !jit_process__walk(process, &query, &hit, &owner)) {
		query.from_live = true;
		jit_process__walk(process, &query, &hit, &owner);
	}

	/*
	 * The event for new memory is the same as for an mprotect(). A JIT that protects its
	 * code does so while it adds to its map, so only one that has stopped is in doubt.
	 */
	source = hit.function ? hit.function->saved : owner->saved;
	if (hit.sym && !hit.doubt && source && process->remapped_at <= query.sample_time &&
	    address_ranges__cover(&process->remapped, query.addr, 1) &&
	    jit_evidence__is_still_since(&source->names, process->remapped_at))
		hit.doubt = JIT_DOUBT__REMAPPED;

	if (hit.sym && !hit.doubt && !query.from_live && owner == process &&
	    jit_process__goes_by_lines(process, &query))
		settled_names__add(&query.names->settled, process->saved, query.addr,
				   query.sample_time, &hit);

	if (hit.sym && dso__symtab_type(owner->dso) != DSO_BINARY_TYPE__JAVA_JIT)
		dso__set_symtab_type(owner->dso, DSO_BINARY_TYPE__JAVA_JIT);
	if (hit.sym || !*dso) {
		dso__put(*dso);
		*dso = dso__get(hit.sym && hit.function ? hit.function->dso : owner->dso);
	}
	return hit;
}

struct jit_hit jit_process__find(struct maps *maps, pid_t pid, struct map *map, u64 addr, u64 time,
				 struct dso **dso)
{
	struct query query = {
		.names = maps__lock_names(maps),
		.addr = addr,
		.is_shared = map__flags(map) & MAP_SHARED,
		.is_in_object = !map__is_jit(map),
	};
	struct jit_process *process;
	struct jit_hit hit = {};
	int map_pid;

	*dso = NULL;
	if (!query.names)
		return hit;

	jit_names__saved(query.names);
	query.sample_time = jit_names__time(query.names, time);
	process = maps__findnew_jit_process(maps, pid, query.sample_time);
	if (map__kind(map) == MAP_KIND__JIT && jit_process__goes_by_lines(process, &query))
		hit.sym = settled_names__find(query.names->settled, process->saved, addr,
					      query.sample_time, process->exec_time);
	if (hit.sym)
		*dso = dso__get(process->dso);
	else
		hit = __jit_process__find(process, query, dso);

	/* perf inject can leave out a fork, but then names the child's map for the ancestor. */
	if (process && !hit.sym && !process->parent &&
	    perf_pid_map_tid(dso__long_name(map__dso(map)), &map_pid) && map_pid != pid) {
		process = jit_process__new(map_pid, query.sample_time);
		query.is_shared = true;
		hit = __jit_process__find(process, query, dso);
		jit_process__put(process);
	}
	jit_names__unlock(query.names);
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
	struct jit_process *process = NULL;
	struct address_ranges code = {};
	struct jit_names *names;

	/* A new thread, or a synthesized event. */
	if (event->pid == event->ppid || (event->header.misc & PERF_RECORD_MISC_FORK_EXEC))
		return;

	maps__for_each_map(thread__maps(parent), add_if_jit, &code);
	names = code.nr ? maps__lock_names(thread__maps(parent)) : NULL;
	if (names) {
		time = jit_names__time(names, time);
		process = jit_process__new(event->pid, time);
		if (process) {
			process->parent = maps__findnew_jit_process(thread__maps(parent),
								    event->ppid, time);
			if (process->parent)
				refcount_inc(&process->parent->refcnt);
			process->has_origin = true;
			process->fork_time = time;
			process->inherited = code;
		}
		maps__set_jit_process(thread__maps(child), process);
		jit_names__unlock(names);
	}
	if (!process)
		address_ranges__exit(&code);
}

void jit_process__mmap(struct thread *thread, struct map *map, u64 time)
{
	struct jit_process *process;
	struct jit_names *names;
	struct map *old;
	bool is_again;

	if (!time || time == TIME_LATEST)
		return;

	map__set_mapped_at(map, time);
	if (!map_kind__may_be_jit(map__kind(map)))
		return;

	/* An event covers the whole VMA, so one for memory that has only grown is larger. */
	old = maps__find(thread__maps(thread), map__start(map));
	is_again = old && map_kind__may_be_jit(map__kind(old)) && map__end(map) <= map__end(old) &&
		   !((map__flags(map) & MAP_SHARED) && RC_CHK_EQUAL(map__dso(map), map__dso(old)));
	map__put(old);

	names = is_again ? maps__lock_names(thread__maps(thread)) : NULL;
	if (!names)
		return;

	process = maps__findnew_jit_process(thread__maps(thread), thread__pid(thread), time);
	if (process) {
		process->remapped_at = process->remapped_at ?: time;
		address_ranges__add(&process->remapped, map__start(map), map__end(map));
	}
	jit_names__unlock(names);
}

void jit_process__note_dump(struct thread *thread, const struct perf_record_mmap2 *event, u64 time)
{
	struct dump_marker *marker = dump_marker__new(event, time == TIME_LATEST ? 0 : time);
	struct jit_names *names = marker ? maps__lock_names(thread__maps(thread)) : NULL;
	struct jit_process *process = NULL;

	if (names)
		process = maps__findnew_jit_process(thread__maps(thread), thread__pid(thread),
						    marker->mapped_at);
	if (process) {
		process->may_have_map = true;
		jit_dumps__add(&process->dumps, marker);
	} else {
		free(marker);
	}
	if (names)
		jit_names__unlock(names);
}

void jit_process__exec(struct thread *thread, u64 time)
{
	struct address_ranges code = {};
	struct jit_process *process;
	struct jit_names *names;

	if (!maps__machine(thread__maps(thread))->jit_names)
		return;

	maps__for_each_map(thread__maps(thread), add_if_jit, &code);
	names = maps__lock_names(thread__maps(thread));

	/* Make it now: one that the first sample made would not know of the exec. */
	process = jit_process__new(thread__pid(thread), time);
	if (process) {
		process->has_origin = true;
		process->exec_time = time == TIME_LATEST ? 0 : time;
		process->before_exec = code;
	} else {
		address_ranges__exit(&code);
	}
	maps__set_jit_process(thread__maps(thread), process);
	jit_names__unlock(names);
}
