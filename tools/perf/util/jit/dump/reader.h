/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_DUMP_READER_H
#define __PERF_JIT_DUMP_READER_H

#include "clock.h"
#include "content.h"
#include "jit/timeline.h"

struct dump_marker;

/** struct dump_reader - A jitdump as it is now. It follows the file as that grows. */
struct dump_reader {
	struct dump_reader *next;
	struct dump_marker *marker;
	/** @content, @lines: A line's order is the place of its entry. */
	struct dump_content content;
	struct jit_timeline lines;
	/** @cut_at: As in struct process_facts. */
	u64 cut_at;
	/** @has_file: It could be opened at some time. */
	bool has_file;

	/* Its user sets these before the first dump_reader__update(). */

	/** @id: If not 0, only a dump whose header has this stamp will do. */
	u64 id;
	/** @clock: Dates its stamps. Unless there is an @id, only those of CLOCK_MONOTONIC. */
	struct dump_clock clock;
	/** @never_hold: Keep no descriptor. @is_hushed: The user has heard of its faults. */
	bool never_hold, is_hushed;

	int fd;
	u64 last_time, next_update;
};

/* It copies @marker. */
struct dump_reader *dump_reader__new(const struct dump_marker *marker);
void dump_reader__delete(struct dump_reader *reader);

/* Read what is new, unless that was done a moment ago. */
void dump_reader__update(struct dump_reader *reader);

/* A descriptor for @reader->content, or a negative number. It lasts until dump_reader__rest(). */
int dump_reader__wake(struct dump_reader *reader);
void dump_reader__rest(struct dump_reader *reader);

#endif /* __PERF_JIT_DUMP_READER_H */
