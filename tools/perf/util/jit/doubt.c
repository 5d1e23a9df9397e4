// SPDX-License-Identifier: GPL-2.0
/* Say how sure a JIT name is. No other code decides that. */
#include "evidence.h"

/* Polls are closer together than this, unless perf record is held up. */
#define MAX_POLL_GAP_NS (20 * NSEC_PER_MSEC)

/* Did the line come so long after the sample that it may be about other code? */
static bool jit_hit__is_overdue(const struct jit_hit *hit)
{
	if (hit->has_times)
		return hit->is_late && hit->absent_at - hit->time > hit->grace;
	/* A buffer delays lines, but loses none. */
	if (!hit->gen || (hit->gen->flags & JIT_GEN__IS_BUFFERED))
		return false;
	/* A log lists all code, so only a line that was written after the sample is suspect. */
	if ((hit->gen->flags & JIT_GEN__IS_APPENDED) && (hit->is_late || !hit->has_no_history))
		return hit->is_late;
	/* A snapshot or a list with no history omits code that came and went in a long gap. */
	return hit->seen_at != TIME_LATEST && hit->seen_at > hit->time &&
	       hit->seen_at - hit->time > MAX_POLL_GAP_NS;
}

/* The strongest finding comes first. */
enum jit_doubt jit_hit__doubt(const struct jit_hit *hit)
{
	u32 flags = hit->gen ? hit->gen->flags : 0;
	bool can_be_late = !hit->is_precompiled;
	bool is_overdue = can_be_late && jit_hit__is_overdue(hit);

	if (!hit->sym)
		return JIT_DOUBT__NONE;

	if ((hit->sequel == JIT_SEQUEL__TAKEN && can_be_late) || (hit->has_times && is_overdue))
		return JIT_DOUBT__LATE;
	if (hit->sequel == JIT_SEQUEL__OTHER)
		return JIT_DOUBT__REUSED;
	if (hit->sequel == JIT_SEQUEL__FREED)
		return JIT_DOUBT__STALE;
	if (hit->is_left_over)
		return JIT_DOUBT__LEFT_OVER;
	if (hit->is_contested)
		return JIT_DOUBT__SHARED;
	if (hit->is_lost && can_be_late)
		return JIT_DOUBT__LATE;

	if (hit->has_rival && (flags & JIT_GEN__IS_BUFFERED))
		return JIT_DOUBT__BUFFERED;
	if (hit->has_rival)
		return hit->seen_at == TIME_LATEST ? JIT_DOUBT__UNTIMED : JIT_DOUBT__REUSED;
	if (is_overdue)
		return JIT_DOUBT__LATE;

	if (hit->is_behind || (hit->is_open && (flags & JIT_GEN__IS_UNFLUSHED)))
		return JIT_DOUBT__BUFFERED;
	if ((hit->is_open && hit->is_outdated) || hit->unpolled_for > MAX_POLL_GAP_NS)
		return JIT_DOUBT__STALE;
	if (hit->is_cut)
		return JIT_DOUBT__CUT;
	if (hit->is_remapped)
		return JIT_DOUBT__REMAPPED;
	if (hit->may_predate_file)
		return JIT_DOUBT__IN_FILE;
	/* Even a short gap is a doubt, as the samples' clock can stand still or count rounds. */
	if (hit->has_no_history && hit->gen && can_be_late &&
	    (hit->time <= hit->seen_at || hit->is_unpolled))
		return JIT_DOUBT__UNSEEN;
	return JIT_DOUBT__NONE;
}
