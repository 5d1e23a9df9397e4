/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_EVIDENCE_H
#define __PERF_JIT_EVIDENCE_H

#include "listing.h"
#include "timeline.h"

/*
 * What a line that a poll has dated proves depends on how its file is written. For an address
 * that has the names A and B in turn:
 *
 *				     A			  B		    = sure
 *	appended at once	-----|====================|========>	    ? in doubt
 *
 *				flush with A	  flush	     flush with B
 *	buffered		-----|==============|?????????????|=====>   B dates from the
 *								    flush before
 *				  has A        has A		has B
 *	snapshots		?????|============|???????????????|?????>   the fresher one wins
 *
 * In a file that several processes write to, a line may be about another's memory.
 */

/** struct jit_evidence - All that a recording has of one listing. Starts zeroed. */
struct jit_evidence {
	struct jit_timeline lines;
	/** @gens: In order. With none, all lines count as appended at once. */
	struct jit_generation *gens;
	size_t nr_gens, allocated;
	/** @own_from: The first_order from which the process has a file of its own. */
	u64 own_from;
	/** @nr_samples: So far. Of those, @nr_late got their line late, and @nr_unlisted none. */
	u64 nr_samples, nr_late, nr_unlisted;
};

/** enum jit_pass - Which lines may answer a query. */
enum jit_pass {
	/** @JIT_PASS__SAVED: Those of the recording, as far as it has them. */
	JIT_PASS__SAVED,
	/** @JIT_PASS__COUNT: The same, and jit_evidence__count() is told the result. */
	JIT_PASS__COUNT,
	/** @JIT_PASS__LIVE: Those that the listings have now. */
	JIT_PASS__LIVE,
};

/** struct jit_query - Which name did an address have? */
struct jit_query {
	/** @time: @sample_time, or for an ancestor's listing, when the memory was forked off. */
	u64 addr, time, sample_time;
	/** @forked_at: Of the process whose listing is asked, or 0. */
	u64 forked_at;
	/** @fork_stamp: As in struct listing_info. For an ancestor, it replaces a @time of 0. */
	u64 fork_stamp;
	/** @is_private: Other processes can have other code at @addr. */
	bool is_private;
	enum jit_pass pass;
};

/** enum jit_doubt - Why a name may be wrong. */
enum jit_doubt {
	JIT_DOUBT__NONE,
	/** @JIT_DOUBT__REUSED: The address had several names around the time of the sample. */
	JIT_DOUBT__REUSED,
	/** @JIT_DOUBT__UNTIMED: The address had several names, and there are no times at all. */
	JIT_DOUBT__UNTIMED,
	/** @JIT_DOUBT__BUFFERED: The line of other code may have waited in a buffer. */
	JIT_DOUBT__BUFFERED,
	/** @JIT_DOUBT__SHARED: The line may be that of another process that writes to the file. */
	JIT_DOUBT__SHARED,
	/** @JIT_DOUBT__LATE: The name was given after the sample, maybe to other code. */
	JIT_DOUBT__LATE,
	/** @JIT_DOUBT__STALE: The name is from a snapshot or a poll well before the sample. */
	JIT_DOUBT__STALE,
	/** @JIT_DOUBT__REMAPPED: The memory was mapped anew since the name was given. */
	JIT_DOUBT__REMAPPED,
	/** @JIT_DOUBT__LEFT_OVER: The listing is older than the process. */
	JIT_DOUBT__LEFT_OVER,
	/** @JIT_DOUBT__IN_FILE: A file is mapped there, maybe since after the name was given. */
	JIT_DOUBT__IN_FILE,
	/** @JIT_DOUBT__CUT: The listing ends before the sample, and may lack later code. */
	JIT_DOUBT__CUT,
	/** @JIT_DOUBT__UNSEEN: The sample is before the code's first poll, or after the last. */
	JIT_DOUBT__UNSEEN,
	JIT_DOUBT__NR,
};

/* @gen replaces the last generation if that has the same first_order. Returns 0 or -errno. */
int jit_evidence__add_gen(struct jit_evidence *evidence, const struct jit_generation *gen);
void jit_evidence__exit(struct jit_evidence *evidence);

static inline const struct jit_generation *jit_evidence__last_gen(const struct jit_evidence *ev)
{
	return ev->nr_gens ? &ev->gens[ev->nr_gens - 1] : NULL;
}

/* The best name among lines that polls have dated. */
struct jit_hit jit_evidence__find(struct jit_evidence *evidence, const struct jit_query *query);
/* For a @hit that is_open: the best name, given that the file has changed and now says @later. */
struct jit_hit jit_hit__revise(struct jit_hit hit, struct jit_hit later);
/* The best name among lines with times of their own. See struct listing_info for the last three. */
struct jit_hit jit_timeline__find_timed(struct jit_timeline *lines, const struct jit_query *query,
					const struct stamp_clock *clock, u64 cut_at,
					bool is_shared);
enum jit_doubt jit_hit__doubt(const struct jit_hit *hit);

/*
 * Count @hit, which is for a sample's own address. Each sample of the recording is counted once
 * and in order, whether it is shown or not. So no filter changes what is found for a sample.
 */
void jit_evidence__count(struct jit_evidence *evidence, const struct jit_hit *hit);

#endif /* __PERF_JIT_EVIDENCE_H */
