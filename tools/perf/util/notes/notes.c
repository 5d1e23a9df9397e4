// SPDX-License-Identifier: GPL-2.0
/* Tell the user why samples have no name, or one that may be wrong, and what to do. */
#include "notes.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/mman.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>

#include "addr_location.h"
#include "debug.h"
#include "dso.h"
#include "intlist.h"
#include "jit/evidence.h"
#include "jit/report/names.h"
#include "kept-files/table.h"
#include "machine.h"
#include "map.h"
#include "maps.h"
#include "moved-text/marks.h"
#include "strbuf.h"
#include "thread.h"
#include "ui/helpline.h"
#include "ui/ui.h"
#include "util.h"

#define MAX_NOTES		3
#define MIN_UNNAMED_PERCENT	2
#define MIN_UNNAMED_SAMPLES	5
/* Wrong names that no note covers stay under this share of the samples. */
#define MAX_WRONG_PERCENT	0.5
#define MIN_LIVE_SAMPLES	200

/* Why a sample has no name. The numbers go on from enum jit_doubt, to share a table. */
enum cause {
	CAUSE_NO_MAP = JIT_DOUBT__NR,
	CAUSE_MAP_REFUSED,
	CAUSE_UNLISTED,
	CAUSE_UNREADABLE,
	CAUSE_NOT_READ,
	CAUSE_NOT_SAVED,
	CAUSE_MOVED_TEXT,
	CAUSE_MOVED_EARLIER,
	CAUSE_NO_MAP_OR_MOVED,
	CAUSE_PE_FILE,
	NR_CAUSES,
};

static const struct {
	/* For the sort key and the field of perf script. */
	const char *word;
	/* The note's detail, if it has one, is printed after this. */
	const char *cause;
	/* NULL if it depends on the runtime. */
	const char *remedy;
} messages[NR_CAUSES] = {
	[JIT_DOUBT__NONE] = { .word = "-" },
	[JIT_DOUBT__REUSED] = {
		"reused", "their addresses got other names between two polls",
		"Give perf record a free CPU, or the JIT more room for its code",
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
		"shared", "other processes may share its list or its memory, and have code there",
		"Give each process a list of its own, and private memory for its code",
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
		"If so, remove the file. If it was made in advance, touch it",
	},
	[JIT_DOUBT__IN_FILE] = {
		"file", "they are in a file, which may have taken the place of the listed code",
		"perf record can tell if it starts the program and saves its perf map",
	},
	[JIT_DOUBT__CUT] = {
		"cut", "its jitdump breaks off before the samples, and may lack later code",
		NULL,
	},
	[JIT_DOUBT__UNSEEN] = {
		"unseen", "they came before the first poll that saw their code, or after the last",
		NULL,
	},
	[CAUSE_NO_MAP] = { .cause = "there is no perf map in /tmp" },
	[CAUSE_MAP_REFUSED] = {
		.cause = "its perf map was refused:\n  ",
		.remedy = "Give the process a regular file that its user owns",
	},
	[CAUSE_UNLISTED] = { .cause = "the addresses are not in its " },
	[CAUSE_UNREADABLE] = { .cause = "the recording has no names from its " },
	[CAUSE_NOT_READ] = { .cause = "perf could not read its " },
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
	[CAUSE_MOVED_EARLIER] = {
		.cause = "it was moved before the recording began, which does not tell from where",
		.remedy = "Record with this version of perf, and leave core.recover-moved-text on",
	},
	[CAUSE_PE_FILE] = {
		.cause = "perf has no symbols for them, and no perf map lists the code",
	},
};

const char *jit_doubt__name(u8 doubt)
{
	return messages[doubt].word;
}

static enum remedy_kind cause__remedy_kind(int cause)
{
	switch (cause) {
	case CAUSE_NO_MAP:
		return REMEDY__ENABLE;
	case CAUSE_UNLISTED:
	case JIT_DOUBT__CUT:
		return REMEDY__COMPLETE;
	case CAUSE_UNREADABLE:
	case CAUSE_NOT_READ:
		return REMEDY__KEEP;
	case CAUSE_PE_FILE:
		return REMEDY__PRECOMPILED;
	default:
		return REMEDY__REFRESH;
	}
}

const char *note__remedy(struct note *note)
{
	/* This can read a large file, so it waits until a note is shown. */
	if (note->needs_remedy)
		note->remedy = runtime_facts__remedy(&note->facts, note->remedy_kind, note->source);
	/* With no way to get that listing, another will do. */
	if (note->needs_remedy && !note->remedy && note->remedy_kind == REMEDY__KEEP)
		note->remedy = runtime_facts__remedy(&note->facts, REMEDY__ENABLE, note->source);
	note->needs_remedy = false;
	return note->remedy;
}

void note__add_remedy(struct note *note, struct strbuf *out)
{
	if (note__remedy(note))
		strbuf_addf(out, "  %s.\n", note->remedy);
}

/* All names in doubt are one figure, with the commonest cause. */
static void format_doubts(struct note **notes, size_t nr, struct strbuf *out)
{
	double percent = 0, at_risk = 0;

	for (size_t i = 0; i < nr; i++) {
		/*
		 * A jitdump that is turned on in a running process lists its older code late. Such
		 * a name, like an unseen one, is wrong only if the code was replaced in the gap.
		 */
		bool is_likely = notes[i]->cause == JIT_DOUBT__UNSEEN ||
				 (notes[i]->cause == JIT_DOUBT__LATE &&
				  jit_source(notes[i]->source).has_times);

		percent += notes[i]->percent;
		at_risk += notes[i]->percent / (is_likely ? 10 : 1);
	}
	if (at_risk < MAX_WRONG_PERCENT)
		return;

	strbuf_addf(out,
		    "%.1f%% of the samples have JIT names that may be wrong, %s %s (pid %d):\n",
		    percent, nr > 1 || notes[0]->nr_others ? "as in" : "in", notes[0]->name,
		    notes[0]->pid);
	strbuf_addf(out, "  %s.\n", messages[notes[0]->cause].cause);
	note__add_remedy(notes[0], out);
	strbuf_addstr(out,
		      "  The sort key and the perf script field 'doubt' show which they are.\n");
}

static void format_unnamed(struct note **notes, size_t nr, struct strbuf *out)
{
	for (size_t i = 0; i < nr && i < MAX_NOTES; i++) {
		struct note *note = notes[i];
		int cause = note->cause;

		if (note->percent < MIN_UNNAMED_PERCENT || note->nr_in_all < MIN_UNNAMED_SAMPLES)
			break;

		strbuf_addf(out, "%.1f%% of the samples are in %s of %s (pid %d)", note->percent,
			    cause == CAUSE_PE_FILE ? "PE files" :
			    cause == CAUSE_MOVED_TEXT || cause == CAUSE_MOVED_EARLIER ?
			    "moved text" : "JIT code", note->name, note->pid);
		if (note->nr_others)
			strbuf_addf(out, " and %zu more", note->nr_others);
		strbuf_addf(out, " with no name:\n  %s", messages[cause].cause);
		if (cause == CAUSE_NOT_READ)
			strbuf_addf(out, "%s: ", jit_source(note->source).noun);
		strbuf_addf(out, "%s%s.\n", note->detail ?: "",
			    cause == CAUSE_UNREADABLE ? ", and that cannot be read" : "");
		note__add_remedy(note, out);
	}
}

static const struct note_kind doubted = { .rank = 1, .format = format_doubts };
static const struct note_kind unnamed = { .rank = 2, .format = format_unnamed };

struct note *jit_notes__new_note(struct jit_notes *notes, const struct note *like, const char *name)
{
	size_t size = strlen(name) + 1;
	struct note *note = NULL;

	if (!realloc_array_as_needed(notes->all, notes->allocated, notes->nr, NULL))
		note = malloc(sizeof(*note) + size);
	if (note) {
		*note = *like;
		note->name = (char *)(note + 1);
		printable_name(note->name, name, size);
		notes->all[notes->nr++] = note;
	}
	return note;
}

static struct note *new_process_note(struct jit_notes *notes, struct thread *thread,
				     struct map *code, struct note like)
{
	struct maps *maps = thread__maps(thread);
	struct thread *leader = thread__main_thread(maps__machine(maps), thread);
	struct dso *program = maps__program(maps);
	const char *slash = program ? strrchr(dso__long_name(program), '/') : NULL;
	const char *name = slash ? slash + 1 : thread__comm_str(leader ?: thread);
	struct note *note;

	like.pid = thread__pid(thread);
	if (like.needs_remedy)
		like.facts = runtime_facts__gather(maps, code);

	mutex_lock(&notes->lock);
	note = jit_notes__new_note(notes, &like, name ?: "a program");
	mutex_unlock(&notes->lock);
	if (!note)
		runtime_facts__exit(&like.facts);
	dso__put(program);
	thread__put(leader);
	return note;
}

void jit_notes__add(struct jit_notes *notes, struct thread *thread, struct map *code,
		    struct note like)
{
	struct int_node *node = intlist__findnew(notes->by_pid, thread__pid(thread));
	struct note *note = node ? node->priv : NULL;

	if (code)
		like.memory = (map__flags(code) & MAP_SHARED) | (map__prot(code) & PROT_WRITE);
	while (note && (note->kind != like.kind || note->cause != like.cause ||
			note->source != like.source || note->memory != like.memory))
		note = note->next;

	if (node && !note) {
		like.next = node->priv;
		note = new_process_note(notes, thread, code, like);
		node->priv = note ?: like.next;
	}
	mutex_lock(&notes->lock);
	if (note)
		note->nr_samples++;
	mutex_unlock(&notes->lock);
}

/* Is there code of an object file at @addr, mapped from @min_pgoff or later? */
static bool has_text_at(struct maps *maps, u64 addr, u64 min_pgoff)
{
	struct map *map = maps__find(maps, addr);
	bool ret = map && map__kind(map) == MAP_KIND__FILE && (map__prot(map) & PROT_EXEC) &&
		   dso__long_name(map__dso(map))[0] == '/' && map__pgoff(map) >= min_pgoff &&
		   map__content(map) == FILE_CONTENT__OBJECT;

	map__put(map);
	return ret;
}

/*
 * A perf that does not look for moved text records it like JIT code. But only moved text
 * begins where a file's code ends, ends where the rest of it begins, or leaves the process
 * with no code of its program.
 */
static bool was_moved_earlier(struct jit_notes *notes, struct thread *thread, struct map *map)
{
	unsigned long key = map__start(map) + thread__pid(thread);
	struct maps *maps = thread__maps(thread);
	struct int_node *node;
	struct dso *program;

	/* V8 maps some of its file once more, next to its JIT code. But that is writable. */
	if (map__mapped_at(map) || (map__prot(map) & PROT_WRITE))
		return false;

	node = intlist__find(notes->by_map, key);
	if (node)
		return node->priv;

	node = intlist__findnew(notes->by_map, key);
	program = maps__program(maps);
	if (node && (!program || has_text_at(maps, map__start(map) - 1, /*min_pgoff=*/0) ||
		     has_text_at(maps, map__end(map), /*min_pgoff=*/1)))
		node->priv = node;
	dso__put(program);
	return node && node->priv;
}

/* For an address in JIT memory that has no name. It may set the detail and source of @note. */
static int find_cause(struct jit_notes *notes, struct addr_location *al, u64 time,
		      struct note *note)
{
	enum moved_text_refusal refusal = moved_text_refusal__from_flags(map__flags(al->map));
	struct jit_sources sources = thread__jit_sources(al->thread, time);
	const char *why_denied = moved_text_refusal__str(refusal);
	enum map_kind kind = map__kind(al->map);

	/* With these two refusals, a JIT may just have taken the place of an unloaded library. */
	note->detail = why_denied;
	if (why_denied && refusal != MOVED_TEXT__UNCONFIRMED && refusal != MOVED_TEXT__DIFFERS)
		return CAUSE_MOVED_TEXT;
	if (!why_denied && was_moved_earlier(notes, al->thread, al->map))
		return CAUSE_MOVED_EARLIER;

	if (sources.refusal || sources.fault) {
		note->detail = sources.refusal ?: sources.fault;
		return sources.refusal ? CAUSE_MAP_REFUSED : CAUSE_NOT_SAVED;
	}
	if (!sources.has_any && sources.why_unreadable) {
		note->source = sources.source;
		note->detail = sources.why_unreadable;
		return CAUSE_NOT_READ;
	}
	if (sources.has_any || sources.is_unreadable) {
		note->source = sources.source;
		note->detail = jit_source(sources.source).noun;
		return sources.has_any ? CAUSE_UNLISTED : CAUSE_UNREADABLE;
	}
	if (why_denied)
		return CAUSE_NO_MAP_OR_MOVED;

	/* With no perf map to show that there is a JIT, a private file is more likely a library. */
	return map_kind__is_file(kind) && kind != MAP_KIND__WRITABLE_FILE ? 0 : CAUSE_NO_MAP;
}

void jit_notes__count(struct machine *machine, struct addr_location *al, u64 time)
{
	struct jit_notes *notes = machine->jit_notes;
	struct note note;
	struct map *code;
	bool is_jit;

	if (!notes)
		return;

	WRITE_ONCE(notes->nr_samples, notes->nr_samples + 1);
	is_jit = al->map && map__is_jit(al->map);
	notes->has_met_jit |= is_jit;
	notes->is_filtered = al->filtered;
	if (al->filtered || !al->map)
		return;

	if (al->sym && !al->doubt)
		return;

	note = (struct note){ .cause = al->doubt };
	if (!al->sym && is_jit)
		note.cause = find_cause(notes, al, time, &note);
	else if (!al->sym && dso__content(map__dso(al->map)) == FILE_CONTENT__PE)
		note.cause = CAUSE_PE_FILE;
	else if (note.cause && !messages[note.cause].remedy)
		note.source = thread__jit_sources(al->thread, time).source;

	if (note.cause) {
		note.kind = note.cause < JIT_DOUBT__NR ? &doubted : &unnamed;
		note.remedy = messages[note.cause].remedy;
		note.needs_remedy = !note.remedy;
		note.remedy_kind = cause__remedy_kind(note.cause);
		/* @al has the map of the name, which does not tell how the code is mapped. */
		code = maps__find(thread__maps(al->thread), map__unmap_ip(al->map, al->addr));
		jit_notes__add(notes, al->thread, code, note);
		map__put(code);
	} else if (!al->sym) {
		missing_files__count(machine, al->map, time);
	}
}

/* Notes of one cause, in one runtime, compare equal. */
static int note__cmp_cause(const struct note *a, const struct note *b)
{
	if (a->facts.runtime != b->facts.runtime)
		return (uintptr_t)a->facts.runtime < (uintptr_t)b->facts.runtime ? -1 : 1;
	return a->kind->rank - b->kind->rank ?: a->cause - b->cause ?: a->source - b->source ?:
	       strcmp(a->detail ?: "", b->detail ?: "");
}

static int by_cause(const void *a, const void *b)
{
	const struct note *left = *(struct note * const *)a, *right = *(struct note * const *)b;

	return note__cmp_cause(left, right) ?: left->pid - right->pid;
}

static int by_rank(const void *a, const void *b)
{
	const struct note *left = *(struct note * const *)a, *right = *(struct note * const *)b;

	if (left->kind != right->kind)
		return left->kind->rank - right->kind->rank;
	if (left->percent != right->percent)
		return left->percent < right->percent ? 1 : -1;
	return by_cause(a, b);
}

/* Move the largest note of each cause to the front, in the order to show. Returns their number. */
static size_t jit_notes__merge(struct jit_notes *notes) EXCLUSIVE_LOCKS_REQUIRED(notes->lock)
{
	struct note **all = notes->all;
	size_t nr_causes = 0;

	qsort(all, notes->nr, sizeof(*all), by_cause);
	for (size_t first = 0, end = 0; first < notes->nr; first = end) {
		size_t most = first, nr_others = 0;
		struct note *shown;
		u64 sum = 0;

		for (; end < notes->nr && !note__cmp_cause(all[first], all[end]); end++) {
			sum += all[end]->nr_samples;
			most = all[end]->nr_samples > all[most]->nr_samples ? end : most;
			/* A note on a file has no pid. */
			if (end > first && (!all[end]->pid || all[end]->pid != all[end - 1]->pid))
				nr_others++;
		}
		shown = all[most];
		shown->nr_in_all = sum;
		shown->percent = 100.0 * sum / READ_ONCE(notes->nr_samples);
		shown->nr_others = nr_others;
		all[most] = all[nr_causes];
		all[nr_causes++] = shown;
	}
	qsort(all, nr_causes, sizeof(*all), by_rank);
	return nr_causes;
}

/* While a browser has the screen, the notes wait here for the exit. */
static char *held_text;

static void print_held_text(void)
{
	fprintf(stderr, "Warning:\n%s", held_text);
	zfree(&held_text);
}

void jit_notes__replace_tip(char **tip)
{
	char *line;

	if (held_text && asprintf(&line, "Quit to see why %.*s",
				  (int)strcspn(held_text, "\n") - 1, held_text) > 0) {
		free(*tip);
		*tip = line;
	}
}

/* Takes over @text. */
static void hold_text(char *text)
{
	bool is_first = !held_text;
	char *tip = NULL;

	free(held_text);
	held_text = text;
	if (!is_first)
		return;

	atexit(print_held_text);
	jit_notes__replace_tip(&tip);
	mutex_lock(&ui__lock);
	ui_helpline__puts(tip ?: "");
	mutex_unlock(&ui__lock);
	free(tip);
}

static void jit_notes__print(struct jit_notes *notes)
{
	struct strbuf out = STRBUF_INIT;
	size_t nr;

	mutex_lock(&notes->lock);
	nr = notes->nr && !quiet ? jit_notes__merge(notes) : 0;
	for (size_t first = 0, end = 0; first < nr; first = end) {
		while (end < nr && notes->all[end]->kind == notes->all[first]->kind)
			end++;
		notes->all[first]->kind->format(notes->all + first, end - first, &out);
	}
	mutex_unlock(&notes->lock);

	notes->has_shown |= out.len > 0;
	if (out.len && use_browser > 0) {
		hold_text(strbuf_detach(&out, NULL));
	} else if (out.len) {
		/* stdout is buffered, and in a terminal its last lines would bury the note. */
		fflush(stdout);
		ui__warning("%s", out.buf);
	}
	strbuf_release(&out);
}

void jit_notes__show(struct machine *machine)
{
	struct jit_notes *notes = machine->jit_notes;

	/* With --stdio, each screen clears the last from a terminal. */
	if (notes && READ_ONCE(notes->nr_samples) >= MIN_LIVE_SAMPLES &&
	    (!notes->has_shown || use_browser > 0 || isatty(STDOUT_FILENO)))
		jit_notes__print(notes);
}

void jit_notes__start(struct machine *machine)
{
	struct jit_notes *notes = zalloc(sizeof(*notes));

	/* A NULL intlist finds nothing and takes nothing, so these need no check. */
	if (notes) {
		notes->by_pid = intlist__new(NULL);
		notes->by_dso = intlist__new(NULL);
		notes->by_map = intlist__new(NULL);
		mutex_init(&notes->lock);
	}
	machine->jit_notes = notes;
}

void jit_notes__stop(struct machine *machine)
{
	struct jit_notes *notes = machine->jit_notes;

	if (!notes)
		return;

	while (notes->nr--) {
		runtime_facts__exit(&notes->all[notes->nr]->facts);
		free(notes->all[notes->nr]);
	}
	free(notes->all);
	intlist__delete(notes->by_pid);
	intlist__delete(notes->by_dso);
	intlist__delete(notes->by_map);
	mutex_destroy(&notes->lock);
	zfree(&machine->jit_notes);
}

void jit_notes__finish(struct machine *machine)
{
	if (machine->jit_notes)
		jit_notes__print(machine->jit_notes);
	jit_notes__stop(machine);
}
