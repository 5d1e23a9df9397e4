/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_SOURCE_JITDUMP_DUMP_H
#define __PERF_JIT_SOURCE_JITDUMP_DUMP_H

#include <linux/refcount.h>

#include "content.h"
#include "jit/timeline.h"

struct perf_event_attr;
struct perf_record_mmap2;

/* How many dumps of one process are followed at a time. */
#define MAX_DUMPS 8

/** struct dump_marker - The mapping by which a runtime tells where its jitdump is. */
struct dump_marker {
	pid_t pid;
	/** @likely_nspid: A guess at what @pid is inside its namespace. */
	pid_t likely_nspid;
	u64 start, end, ino;
	u32 generation;
	/** @mapped_at: 0 if the mapping is older than the recording. */
	u64 mapped_at;
	/** @is_stale: The file was deleted before the recording. .NET 8 leaves such markers. */
	bool is_stale;
	/** @is_guess: It is not called jit-N.dump, so say nothing of it until it has a header. */
	bool is_guess;
	/** @reader: In a report, once it is needed. Other markers of the file can share it. */
	struct dump_reader *reader;
	char name[];
};

/* May @event be that of a marker? False if the config has turned jitdumps off. */
bool mmap_event__is_dump_marker(const struct perf_record_mmap2 *event);
/* Returns NULL if @event is no marker. The caller frees the result. */
struct dump_marker *dump_marker__new(const struct perf_record_mmap2 *event, u64 time);

/*
 * Is there room beside @nr other dumps? Old markers may be dead, so they get less of it.
 * Guesses are counted apart, so that they take the place of no other dump.
 */
static inline bool dump_marker__fits(const struct dump_marker *marker, size_t nr)
{
	return nr < (marker->mapped_at ? MAX_DUMPS : MAX_DUMPS / (marker->is_stale ? 4 : 2));
}

/*
 * May the dump, whose header has the pid @writer, have come with a fork? @nspid is that of
 * the marker's process, or 0 if perf record never saw it.
 */
static inline bool dump_marker__may_be_inherited(const struct dump_marker *marker, pid_t writer,
						 pid_t nspid)
{
	return nspid ? writer != nspid : !marker->mapped_at && writer != marker->likely_nspid;
}

/* May the process have a descriptor for the file? A writer has one, and a loader does not. */
bool dump_marker__is_open(const struct dump_marker *marker);
/* Open the very file that was mapped. Returns a descriptor or a negative errno. */
int dump_marker__open(const struct dump_marker *marker);

/** struct dump_reader - A jitdump as it is now. It follows the file as that grows. */
struct dump_reader {
	/** @refcnt: One for the list of all readers, and one for each marker that leads here. */
	refcount_t refcnt;
	struct dump_reader *next;
	struct dump_marker *marker;
	/** @content, @lines: Line i is entry i. A line's order also counts the pruned lines. */
	struct dump_content content;
	struct jit_timeline lines;
	/** @cut_at: As in struct listing_info. */
	u64 cut_at;
	/** @has_file: The dump could be opened at least once, and is no mere guess. */
	bool has_file;
	/** @is_foreign: The marker was a wrong guess. */
	bool is_foreign;
	/** @id: If not 0, only a dump whose header has this stamp will do. */
	u64 id;
	/** @clock: Converts stamps to sample times. With no @id, only CLOCK_MONOTONIC ones. */
	struct stamp_clock clock;
	/** @is_live: For perf top, which outlives any process: keep no descriptor or old line. */
	bool is_live;
	/** @is_quiet: Do not warn about the file. The first warning sets it. */
	bool is_quiet;

	int fd;
	u64 nr_read, last_time, next_update;
};

/* Read what is new, unless that was done a moment ago. */
void dump_reader__update(struct dump_reader *reader);

/* As in struct jit_reporter. */
void dump_reader__details(void *reader, u64 order, struct strbuf *out);
u8 *dump_reader__code(void *reader, u64 order, const struct jit_line *line, u8 elf[SAVED_ELF_SIZE]);
void dump__warn(pid_t pid, const char *problem);

/* @attr is that of the recording's events, and lasts as long. */
void clock_pairs__init(const struct perf_event_attr *attr);
/* What converts a dump's stamps to the samples' clock. Its latest pair is a second old at most. */
struct stamp_clock clock_pairs__get(bool is_tsc);

#endif /* __PERF_JIT_SOURCE_JITDUMP_DUMP_H */
