// SPDX-License-Identifier: GPL-2.0
/* Ask each listing of a process for a name, and rank the answers. */
#include "process.h"
#include "symbol.h"

static bool listing__has_changed(struct jit_listing *listing)
{
	return listing->reporter->has_changed && listing->reporter->has_changed(listing);
}

static struct jit_hit listing__adopt(struct jit_listing *listing, struct jit_hit hit)
{
	hit.listing = listing;
	hit.has_no_history = listing->reporter->has_no_history;
	/* A grace is in ns, so it is only for a line with its own time: polls may count rounds. */
	if (hit.sym && hit.is_late && listing->reporter->grace && hit.absent_at == hit.seen_at)
		hit.grace = listing->reporter->grace(hit.sym->name);
	return hit;
}

static struct jit_hit listing__find_live(struct jit_listing *listing, const struct jit_query *query)
{
	struct jit_hit hit = listing->reporter->find(listing, query);

	hit.is_live = true;
	return listing__adopt(listing, hit);
}

/* For an address that the recording has no line for, though it has the listing. */
static struct jit_hit listing__find_unsaved(struct jit_listing *listing,
					    const struct jit_query *query)
{
	const struct jit_generation *last = jit_evidence__last_gen(&listing->saved->evidence);
	struct jit_hit hit = listing__find_live(listing, query);

	if (!hit.sym || hit.seen_at != TIME_LATEST)
		return hit;

	/*
	 * In a file that is older than the process, the old lines are another's if the process
	 * has written to it. If not, the file may have been made for it in advance.
	 */
	if (listing__has_changed(listing))
		hit.sequel = JIT_SEQUEL__TAKEN;
	else if (listing->saved->info.has_left_over && last && last->changed_at)
		hit.sym = NULL;
	else
		hit.is_left_over |= listing->saved->info.has_left_over;
	return hit;
}

/* @hit has a line that may be from before the exec of its process. */
static struct jit_hit listing__weigh_exec(struct jit_listing *listing, struct jit_hit hit, u64 addr)
{
	struct jit_process *process = listing->process;
	/* If the old program had no JIT memory here, it wrote the line for the new one. */
	bool was_used = address_ranges__cover(&process->before_exec, addr, 1);
	struct jit_hit next;

	if (hit.seen_at > process->exec_time) {
		hit.is_remapped = was_used && process->knows_before_exec;
		return hit;
	}

	next = jit_timeline__find_next(&listing->saved->evidence.lines, JIT_SPAN_ALL, addr,
				       process->exec_time);
	if (next.sym) {
		hit.sym = next.sym;
		hit.line = next.line;
		hit.order = next.order;
		hit.sequel = JIT_SEQUEL__TAKEN;
	} else if (was_used) {
		/* The line is about code of the old program, which had JIT memory here. */
		hit = (struct jit_hit){ .is_lost = true };
	}
	return hit;
}

static struct jit_hit listing__find_polled(struct jit_listing *listing,
					   const struct jit_query *query)
{
	struct jit_hit hit = jit_evidence__find(&listing->saved->evidence, query);
	u64 exec_time = listing->process->exec_time, cut_at = listing->saved->info.cut_at;

	hit.is_unpolled = cut_at && cut_at < query->time;
	if (hit.is_open && !listing->saved->info.is_gone && listing__has_changed(listing))
		hit = jit_hit__revise(hit, listing__find_live(listing, query));
	if (query->pass == JIT_PASS__COUNT)
		jit_evidence__count(&listing->saved->evidence, &hit);
	if (hit.sym && hit.absent_at < exec_time && exec_time <= query->time)
		hit = listing__weigh_exec(listing, hit, query->addr);
	return listing__adopt(listing, hit);
}

static struct jit_hit listing__find_timed(struct jit_listing *listing,
					  const struct jit_query *query)
{
	const struct listing_info *info = &listing->saved->info;
	struct jit_hit live, hit = jit_timeline__find_timed(&listing->saved->evidence.lines, query,
							    &info->clock, info->cut_at,
							    info->is_shared);

	hit = listing__adopt(listing, hit);
	/* With no time for the fork, any line may be for code that only a sibling has. */
	hit.is_contested |= info->is_shared && query->is_private && !info->since &&
			    !info->start_time;
	/* What was listed after an exec is the next program's, which has begun the file anew. */
	if (hit.absent_at > info->until && jit_hit__doubt(&hit) == JIT_DOUBT__LATE)
		return (struct jit_hit){};
	if (!hit.is_cut || jit_hit__doubt(&hit) != JIT_DOUBT__CUT)
		return hit;

	/* What was in the runtime's buffer when the recording ended may be in the file by now. */
	live = listing__find_live(listing, query);
	return live.sym && !jit_hit__doubt(&live) ? live : hit;
}

static struct jit_hit listing__find(struct jit_listing *listing, const struct jit_query *query)
{
	struct saved_listing *saved = listing->saved;
	struct jit_hit hit = {};

	/* A listing with no key goes by the pid, and may be a later process's: ask it last. */
	if (!saved && !listing->key && query->pass != JIT_PASS__LIVE)
		return hit;
	if (!saved || saved->info.refusal[0])
		return listing__find_live(listing, query);

	if (saved->info.remark[0] && !saved->has_warned) {
		listing->reporter->warn(saved->info.pid, saved->info.remark);
		saved->has_warned = true;
	}
	if (saved_names__fault(&listing->process->names->saved, saved, query->sample_time)) {
		hit = listing__find_live(listing, query);
		hit.is_lost |= !hit.sym;
		return hit;
	}

	if (query->pass == JIT_PASS__LIVE)
		return listing__find_unsaved(listing, query);
	return jit_source(listing->source).has_times ? listing__find_timed(listing, query) :
						       listing__find_polled(listing, query);
}

/* Did @polled list new code at the address well after the line of @timed, which missed it? */
static bool supersedes(const struct jit_hit *polled, const struct jit_hit *timed)
{
	const struct saved_listing *saved = polled->listing->saved;
	const struct jit_generation *gen = saved ? jit_evidence__last_gen(&saved->evidence) : NULL;

	/* A snapshot proves nothing here, as it lists old code anew. */
	return !polled->is_late && gen && (gen->flags & JIT_GEN__IS_APPENDED) &&
	       timed->seen_at != TIME_LATEST &&
	       polled->absent_at > timed->seen_at + 2 * JIT_GEN_DELAY_NS;
}

/* Is @hit a better answer than @best, which is from an earlier listing of the process? */
static bool jit_hit__outranks(const struct jit_hit *hit, const struct jit_hit *best)
{
	if (!hit->sym || !best->sym)
		return hit->sym;

	/* Lines with times are exact and have details, so they yield only for a reason. */
	if (best->has_times && !hit->has_times)
		return supersedes(hit, best) || (jit_hit__doubt(best) && !jit_hit__doubt(hit));

	/* Whole stacks need the lines that have frame rules, so those yield only if in doubt. */
	if (hit->listing->reporter->has_frame_rules != best->listing->reporter->has_frame_rules) {
		bool is_sure = !jit_hit__doubt(hit);

		if (is_sure != !jit_hit__doubt(best))
			return is_sure;
		return hit->listing->reporter->has_frame_rules;
	}

	/* The last to list the address before the sample knows best, or else the first after. */
	if (hit->is_late != best->is_late)
		return best->is_late;
	return hit->is_late ? hit->absent_at < best->absent_at : hit->absent_at >= best->absent_at;
}

struct jit_hit jit_process__ask(struct jit_process *process, const struct jit_query *query)
{
	struct jit_hit best = {};

	for (struct jit_listing *listing = process->listings; listing; listing = listing->next) {
		struct jit_hit hit;

		/* With no times and no saved lines, it cannot outrank a sure name: skip it. */
		if (best.sym && !jit_source(listing->source).has_times &&
		    !(listing->saved && listing->saved->info.exists) && !jit_hit__doubt(&best))
			continue;

		hit = listing__find(listing, query);
		if (jit_hit__outranks(&hit, &best))
			best = hit;
		best.is_lost |= !best.sym && hit.is_lost;
	}
	return best;
}
