// SPDX-License-Identifier: GPL-2.0
/* Weigh the lines of a perf map: which name is the best, and is it sure? */
#include "evidence.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>

#include "symbol.h"
#include "util.h"

/* A stray address proves nothing. More than one in so many shows a map that is behind. */
#define STRAY_ONE_IN 200
/* Looks are closer together than this, unless perf record is held up. */
#define MAX_LOOK_GAP_NS (20 * NSEC_PER_MSEC)

int jit_evidence__add_text(struct jit_evidence *evidence, const struct jit_text *text)
{
	size_t nr = evidence->nr_texts;

	if (nr && evidence->texts[nr - 1].first_order > text->first_order)
		return -EINVAL;

	if (nr && evidence->texts[nr - 1].first_order == text->first_order)
		nr--;
	if (realloc_array_as_needed(evidence->texts, evidence->allocated, nr, NULL))
		return -ENOMEM;

	if (nr && (evidence->texts[nr - 1].flags & ~text->flags & JIT_TEXT__IS_INHERITED))
		evidence->own_from = text->first_order;
	evidence->texts[nr] = *text;
	evidence->nr_texts = nr + 1;
	return 0;
}

void jit_evidence__exit(struct jit_evidence *evidence)
{
	jit_timeline__exit(&evidence->lines);
	free(evidence->texts);
	*evidence = (struct jit_evidence){};
}

bool jit_evidence__is_still_since(const struct jit_evidence *evidence, u64 time)
{
	const struct jit_text *last = jit_evidence__last_text(evidence);

	return last && last->changed_at + 2 * JIT_TEXT_DELAY_NS < time;
}

static bool text__is_snapshot(const struct jit_text *text)
{
	return !(text->flags & JIT_TEXT__IS_APPENDED);
}

/* How many texts had begun by @time? */
static size_t evidence__nr_begun(const struct jit_evidence *evidence, u64 time)
{
	size_t low = 0, high = evidence->nr_texts;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (evidence->texts[middle].absent_at < (time ?: 1))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* A snapshot ends all earlier names, and so does another file. Those of an emptied file go on. */
static struct jit_span evidence__span(const struct jit_evidence *evidence,
				      const struct jit_text *text)
{
	u64 file_from = text->first_order >= evidence->own_from ? evidence->own_from : 0;

	return (struct jit_span){
		.from = text__is_snapshot(text) ? text->first_order : file_from,
		.to = text + 1 < evidence->texts + evidence->nr_texts ? text[1].first_order :
									UINT64_MAX,
	};
}

static bool is_same_name(const struct symbol *a, const struct symbol *b)
{
	return a && b && !strcmp(a->name, b->name);
}

static enum jit_doubt doubt_of_line(const struct jit_hit *hit, const struct jit_text *text,
				    u64 time)
{
	bool is_buffered = text && (text->flags & JIT_TEXT__IS_BUFFERED);

	if (hit->is_lost)
		return JIT_DOUBT__LATE;
	if (hit->has_rival && hit->seen_at == TIME_LATEST)
		return JIT_DOUBT__UNTIMED;
	if (hit->has_rival)
		return is_buffered ? JIT_DOUBT__BUFFERED : JIT_DOUBT__REUSED;
	/* A buffer delays lines, but loses none. */
	if (!text || is_buffered)
		return JIT_DOUBT__NONE;
	/* A snapshot takes a moment to write, and to be seen. */
	if (text__is_snapshot(text))
		return hit->seen_at != TIME_LATEST && hit->seen_at > time &&
		       hit->seen_at - time > MAX_LOOK_GAP_NS ? JIT_DOUBT__LATE : JIT_DOUBT__NONE;
	return hit->is_late ? JIT_DOUBT__LATE : JIT_DOUBT__NONE;
}

/* Several processes put their own code at the same free addresses, and list it in one file. */
static void evidence__weigh_shared(struct jit_evidence *evidence, struct jit_span span,
				   const struct jit_text *text, const struct jit_question *question,
				   struct jit_hit *hit)
{
	struct jit_hit inherited;

	if (!jit_timeline__has_other(&evidence->lines, span, question->addr, text->shared_at,
				     hit->sym))
		return;

	if (question->forked_at) {
		inherited = jit_timeline__find(&evidence->lines, span, question->addr,
					       question->forked_at);
		if (inherited.sym && inherited.seen_at <= question->forked_at)
			*hit = inherited;
	}
	hit->doubt = JIT_DOUBT__SHARED;
}

/* What @text says by itself. */
static struct jit_hit evidence__find_in(struct jit_evidence *evidence, const struct jit_text *text,
					const struct jit_question *question)
{
	struct jit_span span = evidence__span(evidence, text);
	struct jit_hit hit = jit_timeline__find(&evidence->lines, span, question->addr,
						question->time);
	struct symbol *next;

	if (!hit.sym)
		return hit;

	hit.doubt = doubt_of_line(&hit, text, question->time);
	if (text->shared_at && question->is_private)
		evidence__weigh_shared(evidence, span, text, question, &hit);

	/* Some buffers are flushed by whole lines. Only code that runs unlisted gives them away. */
	if (!hit.doubt && evidence->nr_late * STRAY_ONE_IN > evidence->nr_asked) {
		next = jit_timeline__find_next(&evidence->lines, span, question->addr,
					       question->time).sym;
		if (next && !is_same_name(next, hit.sym))
			hit.doubt = JIT_DOUBT__BUFFERED;
	}
	return hit;
}

/* @hit is from @text, which was last written before the time in question. @fresh is from after. */
static struct jit_hit weigh_fresh(struct jit_hit hit, const struct jit_text *text,
				  struct jit_hit fresh, bool is_fresh_snapshot)
{
	if (is_same_name(hit.sym, fresh.sym))
		return hit;

	if (fresh.sym && (text__is_snapshot(text) || !hit.sym)) {
		fresh.is_late = !hit.sym;
		fresh.doubt = JIT_DOUBT__LATE;
		return fresh;
	}

	if (hit.sym && fresh.sym)
		hit.doubt = JIT_DOUBT__REUSED;
	else if (hit.sym && text__is_snapshot(text) && is_fresh_snapshot)
		hit.doubt = JIT_DOUBT__STALE;
	hit.is_lost |= !hit.sym && fresh.is_lost;
	return hit;
}

/* A quiet JIT that has closed its file looks like a snapshot, so it takes more to doubt one. */
static bool evidence__is_behind(const struct jit_evidence *evidence, const struct jit_text *text)
{
	u64 nr_ahead = evidence->nr_late + (text->changed_at ? 0 : evidence->nr_unlisted);

	return (text->flags & JIT_TEXT__IS_REWRITTEN) ||
	       nr_ahead * STRAY_ONE_IN > evidence->nr_asked;
}

/* The recording has nothing after @text, whose writer may not have told all. */
static struct jit_hit evidence__weigh_last(struct jit_evidence *evidence, struct jit_hit hit,
					   const struct jit_text *text,
					   const struct jit_question *question)
{
	bool is_unflushed = text->flags & JIT_TEXT__IS_UNFLUSHED;
	struct jit_hit later;

	if (!is_unflushed && !text__is_snapshot(text))
		return hit;

	if (question->find_later && question->find_later(question, &later)) {
		if (!is_unflushed)
			return weigh_fresh(hit, text, later, /*is_fresh_snapshot=*/true);

		/* The file now has what was in the buffer, and maybe much more. */
		later.doubt = later.has_rival ? JIT_DOUBT__BUFFERED : JIT_DOUBT__NONE;
		return later.sym && !is_same_name(hit.sym, later.sym) ? later : hit;
	}

	if (hit.sym && !hit.doubt && is_unflushed)
		hit.doubt = JIT_DOUBT__BUFFERED;
	else if (hit.sym && !hit.doubt && evidence__is_behind(evidence, text))
		hit.doubt = JIT_DOUBT__STALE;
	return hit;
}

static struct jit_hit evidence__find(struct jit_evidence *evidence,
				     const struct jit_question *question)
{
	static const struct jit_text no_text = { .flags = JIT_TEXT__IS_APPENDED };
	size_t nr_begun = evidence__nr_begun(evidence, question->time);
	const struct jit_text *text = &no_text, *next;
	struct jit_hit hit = {}, fresh;
	struct jit_span span;

	if (!evidence->nr_texts) {
		hit = jit_timeline__find(&evidence->lines, JIT_SPAN_ALL, question->addr,
					 question->time);
		if (hit.sym)
			hit.doubt = doubt_of_line(&hit, /*text=*/NULL, question->time);
		return hit;
	}

	/* All of a new snapshot dates from some moment before it was seen, maybe a later one. */
	if (nr_begun > 1 && text__is_snapshot(&evidence->texts[nr_begun - 1]) &&
	    question->time <= evidence->texts[nr_begun - 1].changed_at)
		nr_begun--;

	if (nr_begun) {
		text = &evidence->texts[nr_begun - 1];
		hit = evidence__find_in(evidence, text, question);
		if (question->time <= text->changed_at && !hit.is_lost &&
		    (hit.sym || text__is_snapshot(text)))
			return hit;
	}
	if (nr_begun == evidence->nr_texts)
		return evidence__weigh_last(evidence, hit, text, question);

	/* Code that the next snapshot lacks is not what any later one has at its address. */
	next = &evidence->texts[nr_begun];
	span = (struct jit_span){ next->first_order, UINT64_MAX };
	if (text__is_snapshot(next))
		span = evidence__span(evidence, next);
	fresh = jit_timeline__find(&evidence->lines, span, question->addr, question->time);
	return weigh_fresh(hit, text, fresh, text__is_snapshot(next));
}

struct jit_hit jit_evidence__find(struct jit_evidence *evidence,
				  const struct jit_question *question)
{
	struct jit_span own = { evidence->own_from, UINT64_MAX };
	struct jit_hit hit = evidence__find(evidence, question);

	/* Its lines are known to be about other code, and so are those in the file. */
	if (!hit.sym && evidence->nr_texts > 1)
		hit.is_lost |= !!jit_timeline__find(&evidence->lines, own, question->addr,
						    question->time).sym;

	if (!hit.sym && question->is_in_object)
		return hit;

	evidence->nr_asked++;
	evidence->nr_late += hit.is_late && hit.doubt == JIT_DOUBT__LATE;
	evidence->nr_unlisted += !hit.sym;
	return hit;
}
