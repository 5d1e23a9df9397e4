/* SPDX-License-Identifier: GPL-2.0 */
/* The names of JIT code, as the rest of perf sees them. process.h has the state behind them. */
#ifndef __PERF_JIT_REPORT_NAMES_H
#define __PERF_JIT_REPORT_NAMES_H

#include <stdbool.h>
#include <sys/types.h>
#include <perf/event.h>

struct addr_location;
struct dso;
struct jit_process;
struct machine;
struct map;
struct maps;
struct perf_sample;
struct perf_session;
struct thread;

struct jit_names *jit_names__new(struct machine *machine);
void jit_names__delete(struct jit_names *names);
void jit_process__put(struct jit_process *process);

/* Call these before the session's events, for each EVENT_UPDATE, and for FINISHED_INIT. */
void jit_names__begin(struct perf_session *session);
void jit_names__event(struct perf_session *session, const union perf_event *event);
void jit_names__finished_init(struct perf_session *session);

/* For the events of a recording. */
void jit_process__fork(struct thread *child, struct thread *parent,
		       const struct perf_record_fork *event, u64 time);
void jit_process__exec(struct thread *thread, u64 time);
/* Call before @map is inserted. */
void jit_process__mmap(struct thread *thread, struct map *map,
		       const struct perf_record_mmap2 *event, u64 time);

/*
 * For an address that is in JIT code, or that its file has no symbol for: set @al->sym and
 * @al->doubt as of @time. With a name, @al->map and @al->addr become those of the name's dso.
 */
void addr_location__find_jit_symbol(struct addr_location *al, u64 time);

/* The name of @addr in @map of process @pid. The symbol lasts as long as the machine. */
struct symbol *maps__find_jit_symbol(struct maps *maps, pid_t pid, struct map *map, u64 addr,
				     u64 time);

/* A tool that shows doubt calls this for each sample, before any filter. */
void machine__count_jit_sample(struct machine *machine, const struct perf_sample *sample);

/* A JIT function can have a dso of its own. Are these two one dso to the user? */
bool dso__is_same_object(const struct dso *a, const struct dso *b);
/* Tells apart functions that had one address in turn. The maps can be NULL. */
int map__cmp_jit_function(const struct map *a, const struct map *b);

/** struct jit_sources - What perf has to name the code of a process with. */
struct jit_sources {
	/** @has_own: It has a listing. @has_any: It or an ancestor has. */
	bool has_own, has_any;
	/** @source: That of the first listing that exists, or else of an unreadable one. */
	int source;
	/** @is_unreadable: The process has announced a listing that cannot be read. */
	bool is_unreadable;
	/** @why_unreadable: The reason, or NULL if it is not known. */
	const char *why_unreadable;
	/** @refusal: Why its listing was not read, or NULL. */
	const char *refusal;
	/** @fault: Why the recording lacks its names, or NULL. */
	const char *fault;
};

struct jit_sources thread__jit_sources(struct thread *thread, u64 time);

#endif /* __PERF_JIT_REPORT_NAMES_H */
