/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_PERF_MAP_READER_H
#define __PERF_PERF_MAP_READER_H

#include <stdbool.h>
#include <sys/types.h>
#include <linux/rbtree.h>
#include <linux/types.h>

#include "addr_location.h"

struct perf_map_reader;
struct perf_map_file;
struct symbol;

/*
 * The model of time. A perf map has no times of its own. perf record looks at it
 * again and again, and dates each look by the newest event in its rings. So all
 * times are those of the recording's clock, whichever that is.
 *
 *	the JIT		writes "old"		writes "new", for the same address
 *			    |			    |
 *	looks	    --+-----|-----+-----------+-----|-----+-----------+-->  time
 *		      absent_at	  seen_at     absent_at	  seen_at
 *		      '- batch 0 -'	      '- batch 1 -'
 *
 *	a sample   "old"|	 "old"	      |   "new"	  |   "new"
 *	gets	 is_late|		      |is_changing|
 *
 * A line counts from the last look at which it was absent, since code can run as
 * soon as its line is written. Until it was seen, the old code may still have run.
 * A map that nobody followed has no batches: all its lines count, and the last wins.
 */

/** struct perf_map_batch - Lines that appeared between two looks at a map. */
struct perf_map_batch {
	/** @absent_at: They were not there yet at this time. */
	u64 absent_at;
	/** @seen_at: Every sample that was taken before they were seen is no later. */
	u64 seen_at;
	/** @offset: Where they begin. They end where the next batch begins. */
	u64 offset;
};

/** struct perf_map_hit - The name that an address had. */
struct perf_map_hit {
	/** @sym: NULL if it has none. It lasts as long as the perf_map. */
	struct symbol *sym;
	/** @seen_at: That of its line's batch, or TIME_LATEST if there are no times. */
	u64 seen_at;
	/** @is_late: The line was written after the time that was asked for. */
	u64 is_late:1;
	/** @is_guess: The address had several names, and nothing tells which was current. */
	u64 is_guess:1;
	/** @is_changing: It had another name before, and the time is that of the change. */
	u64 is_changing:1;
};

/* The map that process @pid writes, kept up to date as it changes. */
struct perf_map_reader *perf_map_reader__new(pid_t pid);
/* A copy of that map at @path. @batches, in order of time, must outlive it. */
struct perf_map_reader *perf_map_reader__new_copy(pid_t pid, const char *path,
						  const struct perf_map_batch *batches,
						  size_t nr_batches);
void perf_map_reader__delete(struct perf_map_reader *map);

/* Set up before the first lookup, and read after it. */
struct perf_map_file *perf_map_reader__file(struct perf_map_reader *map);

/* Returns the number of entries, or -1 if there is no file. */
int perf_map_reader__load(struct perf_map_reader *map);
struct perf_map_hit perf_map_reader__find(struct perf_map_reader *map, u64 addr, u64 time);
/* The first name that @addr was given after @time. */
struct symbol *perf_map_reader__find_next(struct perf_map_reader *map, u64 addr, u64 time);

typedef void (*perf_map_hit_fn)(const struct symbol *sym, u64 offset, void *arg);

/* Each symbol that has been made, with the offset of its line. */
void perf_map_reader__visit_hits(struct perf_map_reader *map, perf_map_hit_fn cb, void *arg);
/* Symbols are made when they are hit. This makes them all, and they stay the map's. */
void perf_map_reader__insert_symbols(struct perf_map_reader *map, struct rb_root_cached *symbols);

#endif /* __PERF_PERF_MAP_READER_H */
