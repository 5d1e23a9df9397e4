// SPDX-License-Identifier: GPL-2.0
/* Choose the best of a listing's lines for an address, and note what speaks against it. */
#include "evidence.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>

#include "bisect.h"
#include "symbol.h"
#include "util.h"

/* A file is behind its JIT if more than one sample in this many has no line in time. */
#define STRAY_ONE_IN 200

int jit_evidence__add_gen(struct jit_evidence *evidence, const struct jit_generation *gen)
{
	size_t nr = evidence->nr_gens;

	if (nr && evidence->gens[nr - 1].first_order > gen->first_order)
		return -EINVAL;

	if (nr && evidence->gens[nr - 1].first_order == gen->first_order)
		nr--;
	if (realloc_array_as_needed(evidence->gens, evidence->allocated, nr, NULL))
		return -ENOMEM;

	if (nr && (evidence->gens[nr - 1].flags & ~gen->flags & JIT_GEN__IS_INHERITED))
		evidence->own_from = gen->first_order;
	evidence->gens[nr] = *gen;
	evidence->nr_gens = nr + 1;
	return 0;
}

void jit_evidence__exit(struct jit_evidence *evidence)
{
	jit_timeline__exit(&evidence->lines);
	free(evidence->gens);
	*evidence = (struct jit_evidence){};
}

static bool is_snapshot(const struct jit_generation *gen)
{
	return !(gen->flags & JIT_GEN__IS_APPENDED);
}

/*
 * The lines that can name code while @gen is current. A snapshot replaces all earlier lines,
 * and so does a new file. If the writer only emptied its file, the earlier lines still hold.
 */
static struct jit_span evidence__span(const struct jit_evidence *evidence,
				      const struct jit_generation *gen)
{
	u64 file_from = gen->first_order >= evidence->own_from ? evidence->own_from : 0;

	return (struct jit_span){
		.from = is_snapshot(gen) ? gen->first_order : file_from,
		.to = gen == jit_evidence__last_gen(evidence) ? UINT64_MAX : gen[1].first_order,
	};
}

static bool is_same_name(const struct symbol *a, const struct symbol *b)
{
	return a && b && !strcmp(a->name, b->name);
}

/* What @gen says, with no regard to later generations. */
static struct jit_hit evidence__find_in(struct jit_evidence *evidence,
					const struct jit_generation *gen,
					const struct jit_query *query)
{
	struct jit_span span = evidence__span(evidence, gen);
	struct jit_timeline *lines = &evidence->lines;
	struct jit_hit other, hit = jit_timeline__find(lines, span, query->addr, query->time);

	/* Writers of one file may each have other code here. Prefer a line from before the fork. */
	if (hit.sym && gen->shared_at && query->is_private &&
	    jit_timeline__has_other(lines, span, query->addr, gen->shared_at, hit.sym)) {
		other = jit_timeline__find(lines, span, query->addr, query->forked_at);
		if (query->forked_at && other.sym && other.seen_at <= query->forked_at)
			hit = other;
		hit.is_contested = true;
	}

	/* A writer that flushes whole lines seems unbuffered, but for samples before a line. */
	if (hit.sym && evidence->nr_late * STRAY_ONE_IN > evidence->nr_samples) {
		other = jit_timeline__find_next(lines, span, query->addr, query->time);
		hit.is_behind = other.sym && !is_same_name(other.sym, hit.sym);
	}
	hit.gen = gen;
	return hit;
}

/* Between @hit, from the generation before the sample, if any, and @later, from the one after. */
static struct jit_hit choose(struct jit_hit hit, struct jit_hit later, bool is_later_snapshot)
{
	bool was_snapshot = hit.gen && is_snapshot(hit.gen);

	if (is_same_name(hit.sym, later.sym))
		return hit;

	if (later.sym && (was_snapshot || !hit.sym)) {
		later.is_late = !hit.sym;
		later.sequel = JIT_SEQUEL__TAKEN;
		return later;
	}

	if (later.sym)
		hit.sequel = JIT_SEQUEL__OTHER;
	else if (was_snapshot && is_later_snapshot)
		hit.sequel = JIT_SEQUEL__FREED;
	hit.is_lost |= !hit.sym && later.is_lost;
	return hit;
}

struct jit_hit jit_hit__revise(struct jit_hit hit, struct jit_hit later)
{
	hit.is_open = false;
	if (!(hit.gen->flags & JIT_GEN__IS_UNFLUSHED))
		return choose(hit, later, /*is_later_snapshot=*/true);

	/* The file now has the lines that were in the buffer, and maybe many later ones. */
	later.gen = hit.gen;
	hit.has_rival |= later.has_rival;
	return later.sym && !is_same_name(hit.sym, later.sym) ? later : hit;
}

/*
 * Has the JIT compiled code since @snapshot? That takes proof, as the file of a JIT that
 * has finished compiling cannot be told from a snapshot.
 */
static bool evidence__is_outdated(const struct jit_evidence *evidence,
				  const struct jit_generation *snapshot)
{
	u64 nr_ahead = evidence->nr_late + (snapshot->changed_at ? 0 : evidence->nr_unlisted);

	return (snapshot->flags & JIT_GEN__IS_REWRITTEN) ||
	       nr_ahead * STRAY_ONE_IN > evidence->nr_samples;
}

static struct jit_hit evidence__find(struct jit_evidence *evidence, const struct jit_query *query)
{
	const struct jit_generation *gens = evidence->gens, *gen, *next;
	size_t nr_begun = bisect(i, 0, evidence->nr_gens, gens[i].absent_at < (query->time ?: 1));
	struct jit_hit hit = {};
	struct jit_span span;

	/* A snapshot shows some moment before its end was seen, maybe one after the sample. */
	if (nr_begun > 1 && is_snapshot(&gens[nr_begun - 1]) &&
	    query->time <= gens[nr_begun - 1].changed_at)
		nr_begun--;

	if (nr_begun) {
		gen = &gens[nr_begun - 1];
		hit = evidence__find_in(evidence, gen, query);
		if (query->time <= gen->changed_at && !hit.is_lost && (hit.sym || is_snapshot(gen)))
			return hit;

		if (nr_begun == evidence->nr_gens) {
			hit.is_open = (gen->flags & JIT_GEN__IS_UNFLUSHED) || is_snapshot(gen);
			hit.is_outdated = is_snapshot(gen) && evidence__is_outdated(evidence, gen);
			return hit;
		}
	}

	/*
	 * If the next snapshot has no line here, this code was freed. A line in an even later
	 * one names other code.
	 */
	next = &gens[nr_begun];
	span = is_snapshot(next) ? evidence__span(evidence, next) :
				   (struct jit_span){ next->first_order, UINT64_MAX };
	return choose(hit, jit_timeline__find(&evidence->lines, span, query->addr, query->time),
		      is_snapshot(next));
}

struct jit_hit jit_evidence__find(struct jit_evidence *evidence, const struct jit_query *query)
{
	struct jit_span own = { evidence->own_from, UINT64_MAX };
	struct jit_hit hit;

	if (evidence->nr_gens)
		hit = evidence__find(evidence, query);
	else
		hit = jit_timeline__find(&evidence->lines, JIT_SPAN_ALL, query->addr, query->time);

	/* Other generations list other code here, so the file in /tmp must not be asked either. */
	if (!hit.sym && evidence->nr_gens > 1)
		hit.is_lost |= !!jit_timeline__find(&evidence->lines, own, query->addr,
						    query->time).sym;
	return hit;
}

/* The unit of the start time in /proc/PID/stat. */
#define START_TIME_TICK_NS (10 * NSEC_PER_MSEC)

struct jit_hit jit_timeline__find_timed(struct jit_timeline *lines, const struct jit_query *query,
					const struct stamp_clock *clock, u64 cut_at,
					bool is_shared)
{
	/* A child may have listed its own code in its parent's file, after the fork. */
	u64 time = is_shared ? query->sample_time : query->time;
	bool needs_fork = query->fork_stamp && (!time || (is_shared && query->is_private));
	u64 before_fork = needs_fork && stamp_clock__is_monotonic(clock) ?
			  stamp_clock__time(clock, query->fork_stamp) : 0;
	struct jit_hit hit;

	if (!time && before_fork)
		time = stamp_clock__time(clock, query->fork_stamp + START_TIME_TICK_NS);
	hit = jit_timeline__find(lines, JIT_SPAN_ALL, query->addr, time);
	/* The next line at the address is for other code, so it cannot supply a lost name. */
	if (hit.is_lost)
		hit = (struct jit_hit){ .time = time, .is_lost = true };
	hit.has_times = true;
	hit.is_cut = cut_at && hit.absent_at <= cut_at && cut_at < time;
	hit.is_contested = hit.sym && is_shared && query->is_private &&
			   jit_timeline__has_other(lines, JIT_SPAN_ALL, query->addr, /*time=*/0,
						   hit.sym);
	/* A line that is not known to predate the fork may be for code that the child lacks. */
	hit.is_contested |= hit.sym && needs_fork && hit.absent_at >= before_fork;
	return hit;
}

void jit_evidence__count(struct jit_evidence *evidence, const struct jit_hit *hit)
{
	evidence->nr_samples++;
	evidence->nr_late += hit->is_late && jit_hit__doubt(hit) == JIT_DOUBT__LATE;
	evidence->nr_unlisted += !hit->sym;
}
