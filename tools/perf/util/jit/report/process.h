/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_REPORT_PROCESS_H
#define __PERF_JIT_REPORT_PROCESS_H

#include <linux/refcount.h>

#include "address-ranges.h"
#include "hashmap.h"
#include "jit/saved.h"
#include "mutex.h"
#include "names.h"
#include "reporter.h"
#include "strbuf.h"

/** struct jit_names - What a machine keeps for all its JITs. NULL if there was no memory. */
struct jit_names {
	/** @lock: Guards all this and each jit_process: perf top has two threads look up names. */
	struct mutex lock;
	struct machine *machine;
	/** @ahead: The session, if its records can be read ahead rather than as they come. */
	struct perf_session *ahead;
	/** @is_past_init: FINISHED_INIT has come. @has_tail_mmaps: Synthesized mmaps followed. */
	bool is_past_init, has_tail_mmaps;
	struct saved_names saved;
	bool has_read_saved;
	/** @has_met_records: The events so far have told of some listing. */
	bool has_met_records;
	/** @clock: Stands in for the time of a sample that has none. */
	u64 clock;
	/** @shared: The state of each source. */
	void *shared[JIT_SOURCE__NR];
	/** @functions: Each struct jit_function. @nr_in_use: How many the last cleanup left. */
	struct hashmap functions;
	size_t nr_in_use;
	struct name_cache *cache;
};

/**
 * struct jit_process - The listings and the ancestry of one address space.
 *
 * An exec makes a new one. Its struct maps and its children hold the references.
 */
struct jit_process {
	refcount_t refcnt;
	struct jit_names *names;
	pid_t pid;
	/** @time: Any time at which it had @pid, or 0 until an event with a time has come. */
	u64 time;
	/** @has_origin: The recording shows the fork or the exec that made it. */
	bool has_origin;
	/** @exec_time: Of that exec, or 0. @before_exec: The memory that may have had JIT code. */
	u64 exec_time;
	struct address_ranges before_exec;
	/** @knows_before_exec: False if only --tail-synthesize has told of @before_exec. */
	bool knows_before_exec;
	/** @parent: Whose memory it has a copy of, since @fork_time. */
	struct jit_process *parent;
	u64 fork_time;
	/** @fork_stamp: As in struct listing_info. With one, @fork_time is 0. */
	u64 fork_stamp;
	/** @inherited: What may be JIT code in that copy. Empty if the fork was not seen. */
	struct address_ranges inherited;
	/** @remaps, @remap_times: Each time that JIT memory was mapped again. */
	struct perf_map_ranges remaps;
	u64 *remap_times;
	size_t allocated;
	/** @unpolled_since: The time of the first sample whose name no poll has confirmed, or 0. */
	u64 unpolled_since;
	/** @shared_since: The time of a descendant's first sample in code they may share, or 0. */
	u64 shared_since;
	/** @may_have_listing, @nr_checks: For jit_process__may_have_listing(). */
	bool may_have_listing;
	unsigned int nr_checks;
	/** @nr_files: In perf top, it grows when the code of a file is mapped. */
	unsigned int nr_files;

	/** @listings: Those whose lines have times come first. */
	struct jit_listing *listings;
	/** @dso: It shows as "[JIT] tid PID". NULL until jit_process__discover(). */
	struct dso *dso;
	/** @nr_saved: The recording's nr_listings at that call. In a pipe, more can come. */
	u64 nr_saved;
	/** @pid_is_others: The recording knows the pid, but only as that of another process. */
	bool pid_is_others;
};

/**
 * struct jit_function - A line that has been hit, with a symbol and a dso of its own.
 *
 * perf remembers source lines and inlines by dso and address, and a JIT puts several functions
 * at one address. So a line with details needs its own dso, named like that of its process.
 * In perf top every line gets one: the dso's references tell when the symbol can be freed.
 */
struct jit_function {
	/** @timeline, @order: Its line, as in struct jit_hit. With @pid, its key. */
	struct jit_timeline *timeline;
	u64 order;
	struct symbol *sym;
	struct dso *dso;
	/** @pid, @time: A process that had the function, and when. */
	pid_t pid;
	u64 time;
	/** @saved: NULL unless the line is from the recording. @handle: From @reporter->open(). */
	const struct jit_reporter *reporter;
	struct saved_listing *saved;
	void *handle;
	/** @details: As bytes. @table: Parsed, once that is needed. @delete_table frees it. */
	struct strbuf details;
	struct source_table *table;
	void (*delete_table)(struct source_table *table);
	/** @is_pinned: A disassembly refers to its symbol, and holds no reference to its dso. */
	bool is_pinned;
};

void jit_functions__init(struct jit_names *names);
void jit_functions__exit(struct jit_names *names);

/* A new symbol with the range of @like, and a name that is demangled and safe to print. */
struct symbol *jit_function__new_symbol(const struct jit_function *function, const char *name,
					const struct symbol *like);

/* The caller of the rest holds the lock of the names. They return NULL or false with no memory. */

/* The first call reads the whole recording, so make none for a program with no JIT code. */
struct saved_names *jit_names__saved(struct jit_names *names) EXCLUSIVE_LOCKS_REQUIRED(names->lock);
/* @time, or for a sample that has none, that of the latest clock record. */
u64 jit_names__time(struct jit_names *names, u64 time) EXCLUSIVE_LOCKS_REQUIRED(names->lock);

struct jit_process *jit_process__new(struct jit_names *names, pid_t pid, u64 time);
struct jit_process *maps__findnew_jit_process(struct maps *maps, pid_t pid, u64 time);
/* For sources. Returns the existing listing, if @process has one with this @key. */
struct jit_listing *jit_process__add_listing(struct jit_process *process, int source, u64 key);
/* Bring the listings and the parent of @process up to date. */
bool jit_process__discover(struct jit_process *process, struct jit_names *names)
	EXCLUSIVE_LOCKS_REQUIRED(names->lock);
/* A cheap test, for code that has a file but no symbol: most programs have no listing. */
bool jit_process__may_have_listing(struct jit_process *process, struct jit_names *names)
	EXCLUSIVE_LOCKS_REQUIRED(names->lock);
/* When the JIT memory at @addr was first mapped again, or TIME_LATEST. */
u64 jit_process__remapped_at(struct jit_process *process, u64 addr);
/* The best name in the listings of @process, once they are discovered. Ancestors are not asked. */
struct jit_hit jit_process__ask(struct jit_process *process, const struct jit_query *query);

/* In perf top, the function lasts only while its dso is referred to. */
struct jit_function *jit_functions__findnew(const struct jit_hit *hit, u64 time);

/* Remember @hit, which is sure, if it is of a kind that holds until the next line. */
void name_cache__add(struct jit_process *process, const struct jit_query *query,
		     const struct jit_hit *hit);
/* Returns a sure name from @process's own listing, or NULL if it takes a search. */
struct symbol *name_cache__find(struct jit_process *process, const struct jit_query *query);

#endif /* __PERF_JIT_REPORT_PROCESS_H */
