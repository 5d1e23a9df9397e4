// SPDX-License-Identifier: GPL-2.0
/* Tell the user why samples have no name, or one that may be wrong, and what to do. */
#include "note.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>

#include "addr_location.h"
#include "debug.h"
#include "intlist.h"
#include "kept-files/missing.h"
#include "kept-files/table.h"
#include "machine.h"
#include "map.h"
#include "maps.h"
#include "moved-text/marks.h"
#include "mutex.h"
#include "process.h"
#include "runtimes.h"
#include "strbuf.h"
#include "symbol_conf.h"
#include "thread.h"
#include "ui/ui.h"

/* Smaller shares than these are not worth a message. */
#define MIN_UNNAMED_PERCENT	2
#define MIN_DOUBTED_PERCENT	0.1
#define MAX_NOTES		4
#define MIN_LIVE_SAMPLES	200

/* The first are those of enum jit_doubt. */
enum cause {
	CAUSE_NO_MAP = JIT_DOUBT__NR,
	CAUSE_MAP_REFUSED,
	CAUSE_NOT_IN_MAP,
	CAUSE_NO_DUMP,
	CAUSE_NOT_IN_DUMP,
	CAUSE_NOT_SAVED,
	CAUSE_MOVED_TEXT,
	CAUSE_NO_MAP_OR_MOVED,
	CAUSE_PE_FILE,
	NR_CAUSES,
};

static const struct {
	/* For the sort key and the field of perf script. */
	const char *word;
	/* A detail, if there is one, follows it. */
	const char *cause;
	/* NULL if it depends on the runtime. */
	const char *remedy;
} texts[NR_CAUSES] = {
	[JIT_DOUBT__NONE] = { .word = "-" },
	[JIT_DOUBT__REUSED] = {
		"reused", "their addresses got other names between two looks at the perf map",
		"Give perf record a free CPU or -r, or the JIT more room for its code",
	},
	[JIT_DOUBT__UNTIMED] = {
		"untimed", "their addresses had several names, and the last is shown",
		"perf record tells them apart if it can follow the map and save it",
	},
	[JIT_DOUBT__BUFFERED] = {
		"buffered", "it buffers its lines, so they do not tell when code was replaced",
		"Have it flush each line, or give it room so that it reuses no address",
	},
	[JIT_DOUBT__SHARED] = {
		"shared", "several processes list their own code at these addresses in one file",
		"Have each process write a perf map of its own",
	},
	[JIT_DOUBT__LATE] = {
		"late", "they were listed later, when other code may have had their addresses",
		NULL,
	},
	[JIT_DOUBT__STALE] = {
		"stale", "they are from a snapshot of its code that is older than the samples",
		NULL,
	},
	[JIT_DOUBT__REMAPPED] = {
		"remapped", "their memory was mapped or protected anew since they were listed",
		"Have the runtime list the code that it puts into new memory",
	},
	[JIT_DOUBT__LEFT_OVER] = {
		"leftover", "its perf map is older than it is, and may be an earlier process's",
		"If so, remove the file. If not, touch it once the process has started",
	},
	[JIT_DOUBT__IN_FILE] = {
		"file", "they are in a file, which may have taken the place of the listed code",
		"perf record can tell if it starts the program and saves its perf map",
	},
	[JIT_DOUBT__CUT] = {
		"cut", "its jitdump breaks off before the samples, and may lack later code",
		"If the runtime buffers it, keep the file and report when the process has exited",
	},
	[CAUSE_NO_MAP] = { .cause = "there is no perf map in /tmp" },
	[CAUSE_MAP_REFUSED] = {
		.cause = "its perf map was refused:\n  ",
		.remedy = "Give the process a regular file that its user owns",
	},
	[CAUSE_NOT_IN_MAP] = { .cause = "the addresses are not in its perf map" },
	[CAUSE_NO_DUMP] = {
		.cause = "the recording has no names from its jitdump, and that cannot be read",
		.remedy = "Keep the file until the report, or give a copy of it with --symfs",
	},
	[CAUSE_NOT_IN_DUMP] = { .cause = "the addresses are not in its jitdump" },
	[CAUSE_NOT_SAVED] = {
		.cause = "the recording lacks their names:\n  ",
		.remedy = "The process's perf map still gives them, if it is in /tmp",
	},
	[CAUSE_NO_MAP_OR_MOVED] = {
		.cause = "there is no perf map, and recovery as moved text was denied:\n  ",
		.remedy = "Have a JIT write a perf map. For moved text, attach with perf record -p",
	},
	[CAUSE_MOVED_TEXT] = {
		.cause = "recovery was denied:\n  ",
		.remedy =
			"Record as root or as its user, and keep its files or give them with --symfs",
	},
	[CAUSE_PE_FILE] = {
		.cause = "perf has no symbols for them, and no perf map lists the code",
	},
};

struct note {
	pid_t pid;
	int cause;
	const char *detail, *remedy;
	char comm[16];
	u64 nr_samples;
};

struct jit_notes {
	u64 nr_samples;
	/* Guards the notes, which are by pid and cause. */
	struct mutex lock;
	struct intlist *notes;
	struct missing_files files;
	struct broken_stacks stacks;
	bool has_shown, has_met_jit;
	/* Of the last sample, whose chain is unwound next. */
	bool is_filtered;
};

const char *jit_doubt__name(u8 doubt)
{
	return texts[doubt].word;
}

void jit_notes__start(struct machine *machine)
{
	machine->jit_notes = zalloc(sizeof(*machine->jit_notes));
	if (machine->jit_notes)
		machine->jit_notes->notes = intlist__new(NULL);
	if (machine->jit_notes && machine->jit_notes->notes)
		mutex_init(&machine->jit_notes->lock);
	else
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
		return sources.has_dump ? CAUSE_NOT_IN_DUMP : CAUSE_NOT_IN_MAP;
	if (sources.lacks_dump)
		return CAUSE_NO_DUMP;

	*detail = moved_text_refusal__str(refusal);
	return *detail ? CAUSE_NO_MAP_OR_MOVED : CAUSE_NO_MAP;
}

static const char *find_remedy(struct thread *thread, int cause)
{
	struct jit_runtime runtime = maps__jit_runtime(thread__maps(thread));

	return texts[cause].remedy ?: cause == CAUSE_NO_MAP ? runtime.enable :
	       cause == CAUSE_NOT_IN_MAP ? runtime.complete :
	       cause == CAUSE_NOT_IN_DUMP ? runtime.complete_dump :
	       cause == CAUSE_PE_FILE ? runtime.precompiled : runtime.refresh;
}

void thread__printable_comm(struct thread *thread, char *comm, size_t size)
{
	printable_name(comm, thread__comm_str(thread), size);
}

static struct note *note__new(struct thread *thread, int cause, const char *detail)
{
	struct note *note = zalloc(sizeof(*note));

	if (!note)
		return NULL;

	note->pid = thread__pid(thread);
	note->cause = cause;
	note->detail = detail;
	note->remedy = find_remedy(thread, cause);
	thread__printable_comm(thread, note->comm, sizeof(note->comm));
	return note;
}

void jit_notes__count(struct machine *machine, struct addr_location *al, u64 time,
		      enum jit_naming naming)
{
	struct jit_notes *notes = machine->jit_notes;
	const char *detail = NULL;
	int cause = al->doubt;
	struct int_node *node;

	if (!notes)
		return;

	WRITE_ONCE(notes->nr_samples, notes->nr_samples + 1);
	notes->has_met_jit |= naming != JIT_NAMING__NOT_JIT;
	notes->is_filtered = al->filtered;
	if (al->filtered)
		return;

	if (naming == JIT_NAMING__UNNAMED)
		cause = find_cause(al, time, &detail);
	else if (al->map && !al->sym && map__is_pe(al->map))
		cause = CAUSE_PE_FILE;

	/* With no perf map to show that there is a JIT, a private file is more likely a library. */
	if (cause == CAUSE_NO_MAP && map_kind__is_file(map__kind(al->map)) &&
	    map__kind(al->map) != MAP_KIND__WRITABLE_FILE)
		cause = 0;

	if (!cause && al->map && !al->sym) {
		mutex_lock(&notes->lock);
		missing_files__count(&notes->files, machine, al->map, time);
		mutex_unlock(&notes->lock);
	}
	if (!cause)
		return;

	mutex_lock(&notes->lock);
	node = intlist__findnew(notes->notes, (long)thread__pid(al->thread) * NR_CAUSES + cause);
	if (node && !node->priv)
		node->priv = note__new(al->thread, cause, detail);
	if (node && node->priv)
		((struct note *)node->priv)->nr_samples++;
	else if (node)
		intlist__remove(notes->notes, node);
	mutex_unlock(&notes->lock);
}

void jit_notes__count_stack(struct thread *thread, enum stack_break cause)
{
	struct jit_notes *notes = maps__machine(thread__maps(thread))->jit_notes;

	if (notes && !notes->is_filtered) {
		mutex_lock(&notes->lock);
		broken_stacks__add(&notes->stacks, thread, cause);
		mutex_unlock(&notes->lock);
	}
}

void jit_notes__count_chain(struct machine *machine, struct addr_location *al,
			    const struct perf_sample *sample)
{
	/* A program with no JIT pays for no lookup. */
	if (machine->jit_notes && machine->jit_notes->has_met_jit && symbol_conf.use_callchain &&
	    broken_stacks__check(&machine->jit_notes->stacks, sample, al->thread))
		jit_notes__count_stack(al->thread, STACK_BREAK__NO_FRAME_POINTER);
}

static int note__cmp(const void *a, const void *b)
{
	const struct note *left = a, *right = b;

	if (left->nr_samples != right->nr_samples)
		return left->nr_samples < right->nr_samples ? 1 : -1;
	return left->pid - right->pid ?: left->cause - right->cause;
}

static bool note__is_doubt(const struct note *note)
{
	return note->cause < JIT_DOUBT__NR;
}

/* All names in doubt are one figure, with the cause that most of them have. */
static void format_doubts(const struct note *sorted, size_t nr, double percent, struct strbuf *out)
{
	const struct note *first = NULL;
	u64 sum = 0;

	for (size_t i = 0; i < nr; i++) {
		if (note__is_doubt(&sorted[i])) {
			first = first ?: &sorted[i];
			sum += sorted[i].nr_samples;
		}
	}
	if (sum * percent < MIN_DOUBTED_PERCENT)
		return;

	strbuf_addf(out,
		    "%.1f%% of the samples have JIT names that may be wrong, %s %s (pid %d):\n",
		    sum * percent, sum == first->nr_samples ? "in" : "as in", first->comm,
		    first->pid);
	strbuf_addf(out, "  %s.\n  %s.\n", texts[first->cause].cause, first->remedy);
	strbuf_addstr(out,
		      "  The sort key and the perf script field 'doubt' show which they are.\n");
}

static void format_unnamed(const struct note *sorted, size_t nr, double percent, struct strbuf *out)
{
	u64 sum = 0, nr_left_out = 0;
	size_t nr_notes = 0;

	for (size_t i = 0; i < nr; i++)
		sum += note__is_doubt(&sorted[i]) ? 0 : sorted[i].nr_samples;

	for (const struct note *note = sorted; note < sorted + nr; note++) {
		if (note__is_doubt(note) || sum * percent < MIN_UNNAMED_PERCENT)
			continue;

		if (nr_notes++ >= MAX_NOTES) {
			nr_left_out += note->nr_samples;
			continue;
		}
		strbuf_addf(out, "%.1f%% of the samples are in %s of %s (pid %d) with no name:\n",
			    note->nr_samples * percent, note->cause == CAUSE_PE_FILE ? "PE files" :
			    note->cause == CAUSE_MOVED_TEXT ? "moved text" : "JIT code",
			    note->comm, note->pid);
		strbuf_addf(out, "  %s%s.\n  %s.\n", texts[note->cause].cause, note->detail ?: "",
			    note->remedy);
	}
	if (nr_left_out)
		strbuf_addf(out, "%.1f%% more are in %zu other cases like these.\n",
			    nr_left_out * percent, nr_notes - MAX_NOTES);
}

static void jit_notes__print(struct jit_notes *notes)
{
	struct strbuf text = STRBUF_INIT;
	struct int_node *node;
	struct broken_stacks stacks;
	struct note *sorted;
	size_t nr = 0;

	mutex_lock(&notes->lock);
	missing_files__format(&notes->files, READ_ONCE(notes->nr_samples), &text);
	sorted = calloc(intlist__nr_entries(notes->notes) + 1, sizeof(*sorted));
	intlist__for_each_entry(node, notes->notes) {
		if (sorted)
			sorted[nr++] = *(struct note *)node->priv;
	}
	stacks = notes->stacks;
	mutex_unlock(&notes->lock);

	if (nr) {
		double percent = 100.0 / READ_ONCE(notes->nr_samples);

		qsort(sorted, nr, sizeof(*sorted), note__cmp);
		format_doubts(sorted, nr, percent, &text);
		format_unnamed(sorted, nr, percent, &text);
	}
	broken_stacks__format(&stacks, READ_ONCE(notes->nr_samples), &text);
	if (text.len) {
		/* stdout is buffered, and in a terminal its last lines would bury the note. */
		fflush(stdout);
		ui__warning("%s", text.buf);
		notes->has_shown = true;
	}
	strbuf_release(&text);
	free(sorted);
}

void jit_notes__show(struct machine *machine)
{
	struct jit_notes *notes = machine->jit_notes;

	/* With --stdio, each screen clears the last from a terminal. */
	if (notes && READ_ONCE(notes->nr_samples) >= MIN_LIVE_SAMPLES &&
	    (!notes->has_shown || (use_browser <= 0 && isatty(STDOUT_FILENO))))
		jit_notes__print(notes);
}

void jit_notes__stop(struct machine *machine)
{
	struct jit_notes *notes = machine->jit_notes;
	struct int_node *node;

	if (!notes)
		return;

	intlist__for_each_entry(node, notes->notes)
		free(node->priv);
	intlist__delete(notes->notes);
	missing_files__exit(&notes->files);
	mutex_destroy(&notes->lock);
	zfree(&machine->jit_notes);
}

void jit_notes__finish(struct machine *machine)
{
	if (machine->jit_notes)
		jit_notes__print(machine->jit_notes);
	jit_notes__stop(machine);
}
