/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_EVIDENCE_H
#define __PERF_JIT_EVIDENCE_H

#include <linux/time64.h>

#include "timeline.h"

/*
 * What a line proves depends on how its file is written. A text is what the file holds
 * until it is written anew. For an address that has the names A and B in turn:
 *
 *				     A			  B		    = sure
 *	appended at once	-----|====================|========>	    ? in doubt
 *
 *				flush with A	  flush	     flush with B
 *	buffered		-----|==============|?????????????|=====>   B dates from the
 *								    flush before
 *				  text: A      text: A	       text: B
 *	snapshots		?????|============|???????????????|?????>   the fresher one wins
 *
 * In a text that several processes write to, a line may be about another's memory.
 */

enum {
	/* If not, it is a snapshot: it lists all the code of one moment. */
	JIT_TEXT__IS_APPENDED	= 1 << 0,
	/* Its latest lines came in blocks. With IS_UNFLUSHED, more are still in the buffer. */
	JIT_TEXT__IS_BUFFERED	= 1 << 1,
	JIT_TEXT__IS_UNFLUSHED	= 1 << 2,
	/* The file had another text before. */
	JIT_TEXT__IS_REWRITTEN	= 1 << 3,
	/* The file is an ancestor's, which the process had open. */
	JIT_TEXT__IS_INHERITED	= 1 << 4,
};

/* In a pipe, a text's changed_at can be so far behind. */
#define JIT_TEXT_DELAY_NS (10 * NSEC_PER_MSEC)

/** struct jit_text - What a perf map held, from one time that it was written anew to the next. */
struct jit_text {
	/** @first_order: Its lines are those from this one up to the next text's. */
	u64 first_order;
	u32 flags;
	/** @absent_at: That of its first lines. @changed_at: The seen_at of its last. */
	u64 absent_at, changed_at;
	/** @shared_at: Another process has been writing to it since then, or 0. */
	u64 shared_at;
	/** @size, @mtime: Of the file as last seen, in bytes and nanoseconds. */
	u64 size, mtime;
};

/** struct jit_evidence - All that a recording has of one process's perf map. Starts zeroed. */
struct jit_evidence {
	struct jit_timeline lines;
	/** @texts: In order. With none, all lines count as appended at once. */
	struct jit_text *texts;
	size_t nr_texts, allocated;
	/** @own_from: The first_order from which it has a file of its own. */
	u64 own_from;
	/** @nr_asked: Lookups so far. @nr_late, @nr_unlisted: Those that ran ahead of the map. */
	u64 nr_asked, nr_late, nr_unlisted;
};

/** struct jit_question - Which name did an address have? */
struct jit_question {
	u64 addr, time;
	/** @is_private: Other processes can have other code there. @forked_at: Or 0. */
	bool is_private;
	u64 forked_at;
	/** @find_later: Optional. Has the file changed since the recording? Then it sets @hit. */
	bool (*find_later)(const struct jit_question *question, struct jit_hit *hit);
	/** @is_in_object: It is in an ELF or PE file, whose code a map need not list. */
	bool is_in_object;
};

/* It replaces the last text if that has the same first_order. Returns 0, or a negative errno. */
int jit_evidence__add_text(struct jit_evidence *evidence, const struct jit_text *text);
void jit_evidence__exit(struct jit_evidence *evidence);

static inline const struct jit_text *jit_evidence__last_text(const struct jit_evidence *evidence)
{
	return evidence->nr_texts ? &evidence->texts[evidence->nr_texts - 1] : NULL;
}

/* The best name, with its doubt. Lookups come in the order of time, and teach the later ones. */
struct jit_hit jit_evidence__find(struct jit_evidence *evidence,
				  const struct jit_question *question);
/* Has the map been as it is since well before @time? */
bool jit_evidence__is_still_since(const struct jit_evidence *evidence, u64 time);

#endif /* __PERF_JIT_EVIDENCE_H */
