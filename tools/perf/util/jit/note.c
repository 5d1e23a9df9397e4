// SPDX-License-Identifier: GPL-2.0
/* Tell the user why JIT code or moved text shows as raw addresses, and what to do. */
#include "note.h"

#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>

#include "addr_location.h"
#include "debug.h"
#include "intlist.h"
#include "machine.h"
#include "map.h"
#include "moved-text/marks.h"
#include "process.h"
#include "strbuf.h"
#include "thread.h"

/* Fewer raw addresses than this are not worth a message. */
#define MIN_PERCENT	2
#define MAX_NOTES	4

enum cause {
	CAUSE_NO_MAP,
	CAUSE_MAP_REFUSED,
	CAUSE_NOT_IN_MAP,
	CAUSE_NOT_SAVED,
	CAUSE_MOVED_TEXT,
	CAUSE_NO_MAP_OR_MOVED,
	/* These have a name. */
	CAUSE_GUESSED,
	NR_CAUSES,
};

struct note {
	pid_t pid;
	enum cause cause;
	const char *detail;
	char comm[16];
	u64 nr_samples;
};

struct jit_notes {
	u64 nr_samples;
	/* By pid and cause. */
	struct intlist *notes;
};

void jit_notes__start(struct machine *machine)
{
	machine->jit_notes = zalloc(sizeof(*machine->jit_notes));
	if (machine->jit_notes)
		machine->jit_notes->notes = intlist__new(NULL);
	if (machine->jit_notes && !machine->jit_notes->notes)
		zfree(&machine->jit_notes);
}

static enum cause find_cause(struct addr_location *al, u64 time, const char **detail)
{
	enum moved_text_refusal refusal = moved_text_refusal__from_flags(map__flags(al->map));
	struct jit_sources sources = thread__jit_sources(al->thread, time);

	/* With these two, a JIT may just have taken the place of an unloaded library. */
	if (refusal != MOVED_TEXT__UNCONFIRMED && refusal != MOVED_TEXT__DIFFERS)
		*detail = moved_text_refusal__str(refusal);
	if (*detail)
		return CAUSE_MOVED_TEXT;

	*detail = sources.refusal ?: sources.fault;
	if (*detail)
		return sources.refusal ? CAUSE_MAP_REFUSED : CAUSE_NOT_SAVED;
	if (sources.has_map)
		return CAUSE_NOT_IN_MAP;

	*detail = moved_text_refusal__str(refusal);
	return *detail ? CAUSE_NO_MAP_OR_MOVED : CAUSE_NO_MAP;
}

void jit_notes__count(struct machine *machine, struct addr_location *al, u64 time,
		      enum jit_naming naming)
{
	struct jit_notes *notes = machine->jit_notes;
	enum cause cause = CAUSE_GUESSED;
	const char *detail = NULL;
	struct int_node *node;
	struct note *note;

	if (!notes)
		return;

	notes->nr_samples++;
	if (naming == JIT_NAMING__NOT_JIT || naming == JIT_NAMING__NAMED || al->filtered)
		return;

	if (naming == JIT_NAMING__UNNAMED)
		cause = find_cause(al, time, &detail);

	/* With no perf map to show that there is a JIT, a private file is more likely a library. */
	if (cause == CAUSE_NO_MAP && map_kind__is_file(map__kind(al->map)) &&
	    map__kind(al->map) != MAP_KIND__WRITABLE_FILE)
		return;

	node = intlist__findnew(notes->notes, (long)thread__pid(al->thread) * NR_CAUSES + cause);
	if (!node)
		return;

	note = node->priv;
	if (!note) {
		note = zalloc(sizeof(*note));
		if (!note) {
			intlist__remove(notes->notes, node);
			return;
		}
		node->priv = note;
		*note = (struct note){ thread__pid(al->thread), cause, detail, "", 0 };
		scnprintf(note->comm, sizeof(note->comm), "%s", thread__comm_str(al->thread));
		for (char *c = note->comm; *c; c++) {
			if ((u8)*c < ' ' || *c == 0x7f)
				*c = '?';
		}
	}
	note->nr_samples++;
}

static const struct {
	/* The detail, if there is one, follows it. */
	const char *cause;
	const char *remedy;
} texts[NR_CAUSES] = {
	[CAUSE_NO_MAP] = {
		"with no name:\n  there is no perf map in /tmp",
		"Have the runtime write one, as node --perf-basic-prof does",
	},
	[CAUSE_MAP_REFUSED] = {
		"with no name:\n  its perf map was refused:\n  ",
		"Give the process a regular file that its user owns",
	},
	[CAUSE_NOT_IN_MAP] = {
		"with no name:\n  the addresses are not in its perf map",
		"Have the runtime list all its code, or write the map again",
	},
	[CAUSE_NOT_SAVED] = {
		"with no name:\n  the recording lacks their names:\n  ",
		"The process's perf map still gives them, if it is in /tmp",
	},
	[CAUSE_NO_MAP_OR_MOVED] = {
		"with no name:\n  there is no perf map, and recovery as moved text was denied:\n  ",
		"Have a JIT write a perf map. For moved text, attach with perf record -p",
	},
	[CAUSE_MOVED_TEXT] = {
		"with no name:\n  recovery was denied:\n  ",
		"Record as root or as its user, and keep its files or give them with --symfs",
	},
	[CAUSE_GUESSED] = {
		"at addresses\n  that had several names. The last is shown, and may be wrong",
		"perf record tells them apart if it can follow the map and save it",
	},
};

static void note__format(const struct note *note, u64 total, struct strbuf *out)
{
	strbuf_addf(out, "%.1f%% of the samples are in %s of %s (pid %d) %s%s.\n  %s.\n",
		    100.0 * note->nr_samples / total,
		    note->cause == CAUSE_MOVED_TEXT ? "moved text" : "JIT code",
		    note->comm, note->pid, texts[note->cause].cause, note->detail ?: "",
		    texts[note->cause].remedy);
}

static int note__cmp(const void *a, const void *b)
{
	const struct note *left = *(struct note * const *)a, *right = *(struct note * const *)b;

	if (left->nr_samples != right->nr_samples)
		return left->nr_samples < right->nr_samples ? 1 : -1;
	return left->pid - right->pid ?: (int)left->cause - (int)right->cause;
}

static void jit_notes__format(struct jit_notes *notes, struct note **sorted, struct strbuf *out)
{
	u64 nr_unnamed = 0, nr_left_out = 0;
	size_t nr = 0, nr_shown = 0;
	struct int_node *node;

	intlist__for_each_entry(node, notes->notes) {
		sorted[nr] = node->priv;
		if (sorted[nr]->cause != CAUSE_GUESSED)
			nr_unnamed += sorted[nr]->nr_samples;
		nr++;
	}
	qsort(sorted, nr, sizeof(*sorted), note__cmp);

	for (size_t i = 0; i < nr; i++) {
		/* A name that may be wrong is always worth a message. */
		if (sorted[i]->cause != CAUSE_GUESSED &&
		    nr_unnamed * 100 < notes->nr_samples * MIN_PERCENT)
			continue;

		if (nr_shown++ < MAX_NOTES)
			note__format(sorted[i], notes->nr_samples, out);
		else
			nr_left_out += sorted[i]->nr_samples;
	}
	if (nr_left_out)
		strbuf_addf(out, "%.1f%% more are in %zu other cases like these.\n",
			    100.0 * nr_left_out / notes->nr_samples, nr_shown - MAX_NOTES);
}

void jit_notes__finish(struct machine *machine)
{
	struct jit_notes *notes = machine->jit_notes;
	struct strbuf text = STRBUF_INIT;
	struct int_node *node;
	struct note **sorted;

	if (!notes)
		return;

	sorted = calloc(intlist__nr_entries(notes->notes) + 1, sizeof(*sorted));
	if (sorted)
		jit_notes__format(notes, sorted, &text);
	if (text.len) {
		/* stdout is buffered, and in a terminal its last lines would bury the note. */
		fflush(stdout);
		ui__warning("%s", text.buf);
	}
	strbuf_release(&text);
	free(sorted);

	intlist__for_each_entry(node, notes->notes)
		free(node->priv);
	intlist__delete(notes->notes);
	zfree(&machine->jit_notes);
}
