/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_TIMELINE_H
#define __PERF_JIT_TIMELINE_H

#include <stdint.h>

#include "addr_location.h"
#include "perf-map/ranges.h"

struct jit_generation;
struct jit_listing;

/*
 * A perf map has no times of its own. perf record polls it, and dates each poll by the
 * newest event in its rings. So all times are of the recording's clock, whichever that is.
 *
 *	the JIT		writes "old"		writes "new", for the same address
 *			    |			    |
 *	polls	    --+-----|-----+-----------+-----|-----+-----------+-->  time
 *		      absent_at	  seen_at     absent_at	  seen_at
 *
 *	a sample   "old"|	 "old"	      |   "new"	  |   "new"
 *	gets	 is_late|		      | has_rival |
 *
 * A line counts from the last poll at which it was absent, since code can run as soon as
 * its line is written. Until the line was seen, the old code may still have run.
 * If a line has a time of its own, absent_at and seen_at are both that time.
 */

/* How many earlier lines at an address are compared with the name that was found. */
#define MAX_RIVALS 8

/** struct jit_line - A name for a range of addresses, and when it was given. */
struct jit_line {
	/** @order: Its number among all lines of its listing, of which few may be here. */
	u64 order;
	u64 start, size;
	/** @absent_at: The line was not there yet at this time. 0 if the first poll found it. */
	u64 absent_at;
	/** @seen_at: Time of the newest sample when perf first read the line, or TIME_LATEST. */
	u64 seen_at;
	/** @name: As the JIT wrote it, with no NUL. Empty if it was gone before it was read. */
	const char *name;
	size_t name_len;
	/** @sym: Made when the line is first hit. */
	struct symbol *sym;
};

/** struct jit_timeline - The lines of one listing, by address and time. Starts zeroed. */
struct jit_timeline {
	/** @lines: The first @ranges.nr are in order, and are the entries of @ranges. */
	struct jit_line **lines;
	size_t nr, allocated;
	struct perf_map_ranges ranges;
};

/** enum jit_sequel - What a later generation calls an address, if that is not the same name. */
enum jit_sequel {
	JIT_SEQUEL__NONE,
	/** @JIT_SEQUEL__TAKEN: The hit has that later name. */
	JIT_SEQUEL__TAKEN,
	/** @JIT_SEQUEL__OTHER: It has another name, but the hit keeps its own. */
	JIT_SEQUEL__OTHER,
	/** @JIT_SEQUEL__FREED: It has none, though it lists all code. */
	JIT_SEQUEL__FREED,
};

/**
 * struct jit_hit - The name that an address had, and what was found out on the way to it.
 *
 * jit_hit__doubt() judges by these findings whether the name is sure.
 */
struct jit_hit {
	/** @sym: NULL if the address has no name. */
	struct symbol *sym;
	/** @line, @timeline: NULL unless the name is from a timeline. */
	const struct jit_line *line;
	struct jit_timeline *timeline;
	/** @order, @absent_at, @seen_at: Those of the line. */
	u64 order, absent_at, seen_at;
	/** @time: That of the query. @is_late: The line was written after @time. */
	u64 time;
	bool is_late;
	/** @has_rival: The address may still have had an earlier name at @time. */
	bool has_rival;
	/** @is_lost: The address had a line whose name is not known. */
	bool is_lost;

	/* The timeline leaves the rest to its callers. */

	/** @listing: Where the name is from. @is_live: Not from the recording, but as it is now. */
	struct jit_listing *listing;
	bool is_live;
	/** @gen: Of the line, if a poll has dated it. */
	const struct jit_generation *gen;
	enum jit_sequel sequel;
	/** @has_times: The line has a time of its own, which may be up to @grace ns late. */
	bool has_times;
	u64 grace;
	/** @has_no_history: The listing omits code that comes and goes between two polls. */
	bool has_no_history;
	/** @is_unpolled: With @has_no_history, no later poll read the sampled process's list. */
	bool is_unpolled;
	/** @unpolled_for: How long the process's hits have all had @is_unpolled. */
	u64 unpolled_for;
	/** @is_open: The recording ends with @gen, whose writer may have had more lines to come. */
	bool is_open;
	/** @is_outdated: @gen is a snapshot, and the JIT is known to have gone on compiling. */
	bool is_outdated;
	/** @is_behind: Lines often come late, and the next one here has another name. */
	bool is_behind;
	/** @is_cut: The listing breaks off between the line and @time. */
	bool is_cut;
	/** @is_contested: Another process may have put other code there. */
	bool is_contested;
	/** @is_left_over: The listing is older than its process. */
	bool is_left_over;
	/** @is_remapped: The memory was mapped anew after the line was written. */
	bool is_remapped;
	/** @may_predate_file: A file is mapped at the address, maybe since after the line. */
	bool may_predate_file;
	/** @is_precompiled: The line is about code in a file, which is the same at any time. */
	bool is_precompiled;
};

/** struct jit_span - The lines whose order is in [@from, @to). */
struct jit_span {
	u64 from, to;
};

#define JIT_SPAN_ALL ((struct jit_span){ 0, UINT64_MAX })

/* Lines can come in any order, and between lookups. The name is copied. Returns 0 or -ENOMEM. */
int jit_timeline__add(struct jit_timeline *timeline, const struct jit_line *line);
void jit_timeline__exit(struct jit_timeline *timeline);
/* perf_map_ranges__prune() for its lines. @move is told the old and new index of each. */
void jit_timeline__prune(struct jit_timeline *timeline, u64 now,
			 void (*move)(void *arg, u32 from, u32 to), void *arg);

struct jit_hit jit_timeline__find(struct jit_timeline *timeline, struct jit_span span, u64 addr,
				  u64 time);
/* The first name that @addr was given after @time. */
struct jit_hit jit_timeline__find_next(struct jit_timeline *timeline, struct jit_span span,
				       u64 addr, u64 time);
/* Has @addr another name than @sym's, with one of the two lines seen after @time? */
bool jit_timeline__has_other(struct jit_timeline *timeline, struct jit_span span, u64 addr,
			     u64 time, const struct symbol *sym);

#endif /* __PERF_JIT_TIMELINE_H */
