// SPDX-License-Identifier: GPL-2.0
/* Jitdumps in perf report and perf top: the files that the markers of a process lead to. */
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <linux/string.h>
#include <linux/time64.h>

#include "debug.h"
#include "dump.h"
#include "env.h"
#include "jit/source-table.h"
#include "jit/report/process.h"
#include "jit/report/remedy.h"
#include "machine.h"
#include "namespaces.h"
#include "perf-map/finder.h"
#include "symbol.h"
#include "thread.h"

/* A JVM tells its agent of code a moment after that has begun to run. */
#define JAVA_DELAY_NS	(100 * NSEC_PER_MSEC)
/* The clocks of a dump and of the samples are not compared more exactly than this. */
#define CLOCK_ERROR_NS	(100 * NSEC_PER_USEC)

static void dump_reader__clear(struct dump_reader *reader)
{
	close_fd(&reader->fd);
	dump_content__exit(&reader->content);
	jit_timeline__exit(&reader->lines);
}

static void dump_reader__put(struct dump_reader *reader)
{
	if (!reader || !refcount_dec_and_test(&reader->refcnt))
		return;

	dump_reader__clear(reader);
	free(reader->marker);
	free(reader);
}

/* A listing's priv is its marker. Functions point at readers, so jit_names keeps those. */
static void delete_readers(struct jit_names *names)
{
	struct dump_reader *reader, *next;

	for (reader = names->shared[JIT_SOURCE__jitdump]; reader; reader = next) {
		next = reader->next;
		dump_reader__put(reader);
	}
}

static void delete_marker(void *marker)
{
	if (marker)
		dump_reader__put(((struct dump_marker *)marker)->reader);
	free(marker);
}

static pid_t jit_process__nspid(const struct jit_process *process)
{
	struct thread *thread = machine__find_thread(process->names->machine, process->pid,
						     process->pid);
	struct nsinfo *nsi = thread ? thread__nsinfo(thread) : NULL;
	pid_t nspid = nsi ? nsinfo__nstgid(nsi) : process->pid;

	thread__put(thread);
	return nspid;
}

static void discover(struct jit_process *process, const struct perf_record_mmap2 *event, u64 time)
{
	struct dump_marker *marker = event ? dump_marker__new(event, time) : NULL;
	struct jit_listing *listing = NULL;
	size_t nr_others = 0;

	for (struct jit_listing *pos = process->listings; marker && pos; pos = pos->next) {
		nr_others += pos->source == JIT_SOURCE__jitdump && pos->key != marker->ino &&
			     pos->is_guess == marker->is_guess;
	}
	if (marker && dump_marker__fits(marker, nr_others))
		listing = jit_process__add_listing(process, JIT_SOURCE__jitdump, marker->ino);

	/* A runtime that maps the file again may have begun it anew. */
	if (!listing || (listing->priv && !time)) {
		free(marker);
		return;
	}
	marker->likely_nspid = jit_process__nspid(process);
	delete_marker(listing->priv);
	listing->priv = marker;
	listing->is_guess = marker->is_guess;
	listing->delete_priv = delete_marker;
}

static struct dump_reader *listing__new_reader(struct jit_listing *listing)
{
	struct jit_names *names = listing->process->names;
	const struct perf_env *env = names->machine->env;
	const struct dump_marker *marker = listing->priv;
	struct dump_marker *copy = memdup(marker, sizeof(*marker) + strlen(marker->name) + 1);
	struct dump_reader *reader = copy ? malloc(sizeof(*reader)) : NULL;

	if (!reader) {
		free(copy);
		return NULL;
	}

	*reader = (struct dump_reader){
		.refcnt = REFCOUNT_INIT(2), .next = names->shared[JIT_SOURCE__jitdump],
		.marker = copy, .is_live = names->machine->is_live, .fd = -1,
	};
	if (listing->saved) {
		reader->id = listing->saved->info.id;
		reader->clock = listing->saved->info.clock;
		reader->is_quiet = listing->saved->info.remark[0];
	} else if (env && env->clock.enabled && env->clock.clockid == CLOCK_MONOTONIC) {
		reader->clock = STAMP_CLOCK_SAME;
	}
	return names->shared[JIT_SOURCE__jitdump] = reader;
}

/* Forked workers all have the marker of one file, so they share its reader. */
static void *listing__reader(struct jit_listing *listing)
{
	struct dump_reader *reader = listing->process->names->shared[JIT_SOURCE__jitdump];
	struct dump_marker *marker = listing->priv;

	if (!marker || marker->reader)
		return marker ? marker->reader : NULL;

	for (; reader; reader = reader->next) {
		/* perf top cannot keep the lines of all the processes that have come and gone. */
		if (reader->is_live && refcount_read(&reader->refcnt) == 1) {
			dump_reader__clear(reader);
			continue;
		}
		if (reader->marker->ino != marker->ino ||
		    strcmp(reader->marker->name, marker->name))
			continue;
		if (reader->marker->mapped_at == marker->mapped_at) {
			refcount_inc(&reader->refcnt);
			return marker->reader = reader;
		}
		if (!listing->saved && reader->lines.nr && !reader->last_time && !reader->is_live)
			pr_warning_once("A jitdump was begun anew: samples from before that may have the names of later code.\n");
	}
	return marker->reader = listing__new_reader(listing);
}

static bool listing__exists(struct jit_listing *listing, const char **refusal __maybe_unused)
{
	struct dump_reader *reader = listing__reader(listing);

	if (reader)
		dump_reader__update(reader);
	return reader && reader->has_file;
}

/* May other processes list their code in the dump too? */
static bool listing__is_shared(const struct jit_listing *listing)
{
	const struct dump_marker *marker = listing->priv;
	const struct dump_content *content = &marker->reader->content;

	if (content->is_shared)
		return true;
	if (listing->saved && listing->saved->info.exists)
		return listing->saved->info.is_shared;
	return dump_marker__may_be_inherited(marker, content->header.pid, /*nspid=*/0);
}

static struct jit_hit listing__find(struct jit_listing *listing, const struct jit_query *query)
{
	struct dump_reader *reader = listing__reader(listing);

	if (!reader)
		return (struct jit_hit){};

	dump_reader__update(reader);
	return jit_timeline__find_timed(&reader->lines, query, &reader->clock, reader->cut_at,
					listing__is_shared(listing));
}

static bool listing__has_changed(struct jit_listing *listing)
{
	return listing->saved->info.exists && !listing->saved->info.is_gone;
}

static u64 grace(const char *name)
{
	return jit_name__is_java(name) ? JAVA_DELAY_NS : CLOCK_ERROR_NS;
}

/* A writer that buffers its dump loses the end if it is killed, but flushes each line of a map. */
#define ADD_MAP(runtime, text)						\
	REMEDY(runtime, COMPLETE, text, .source = JIT_SOURCE__jitdump,	\
	       .unless_listed = BIT(JIT_SOURCE__perf_map))

static const struct jit_remedy remedies[] = {
	REMEDY(".NET", PRECOMPILED,
	       "Start it with DOTNET_PerfMapEnabled=1 and DOTNET_PerfMapStubGranularity=2",
	       .unless_listed = BIT(JIT_SOURCE__jitdump)),
	/* Bun does not start with an option that it does not know. */
	REMEDY("Bun", ENABLE, "Start it with BUN_JSC_useJITDump=1",
	       .known_by = "useJITDump", .unless_given = "BUN_JSC_useJITDump"),
	REMEDY("Bun", ENABLE, "Start it with BUN_JSC_logJITCodeForPerf=1",
	       .known_by = "logJITCodeForPerf", .unless_given = "BUN_JSC_logJITCodeForPerf"),
	REMEDY("Julia", ENABLE, "Start Julia with ENABLE_JITPROFILING=1",
	       .unless_given = "ENABLE_JITPROFILING=1"),
	REMEDY("PostgreSQL", ENABLE, "Set jit_profiling_support=on in PostgreSQL, and connect anew",
	       .unless_given = "jit_profiling_support=on"),
	ADD_MAP("Node", "Start node with --perf-basic-prof too"),
	ADD_MAP("Deno", "Start deno with --v8-flags=--perf-prof,--perf-basic-prof"),
	ADD_MAP("Erlang", "Start erl with +JPperf true"),
	ADD_MAP("CPython", "If Python runs with -X perf_jit, use -X perf instead"),
	ADD_MAP(NULL, "If the runtime buffers its jitdump, have it write a perf map too"),
	REMEDY(NULL, KEEP, "Keep the file until the report, or give a copy of it with --symfs",
	       .source = JIT_SOURCE__jitdump),
	{}
};

const struct jit_reporter jitdump__reporter = {
	.claims = mmap_event__is_dump_marker,
	.discover = discover,
	.exists = listing__exists,
	.find = listing__find,
	.has_changed = listing__has_changed,
	.warn = dump__warn,
	.exit = delete_readers,
	.remedies = remedies,
	.grace = grace,
	.demangle = jit_name__demangle_java,
	.open = listing__reader,
	.read_details = dump_reader__details,
	.read_code = dump_reader__code,
};
