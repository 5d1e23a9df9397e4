/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_LISTING_H
#define __PERF_JIT_LISTING_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <linux/time64.h>
#include <linux/types.h>

/*
 * A source is one way in which runtimes tell of their code: perf maps, jitdumps and so on.
 * A listing is what one source has for one process, such as one perf map. It is a growing
 * sequence of lines, each an address range with a name. timeline.h tells how they are dated.
 */

enum {
#define JIT_SOURCE(name, ...) JIT_SOURCE__##name,
#include "source-list.h"
#undef JIT_SOURCE
	JIT_SOURCE__NR,
};

/** struct jit_source - What code outside a source's folder may know of that source. */
struct jit_source {
	/** @id: What recordings call it. Its number in the enum above depends on the build. */
	int id;
	/** @noun: What messages call a listing. */
	const char *noun;
	/** @has_times: Each line tells when it was made, so no poll has to date it. */
	bool has_times;
};

static inline struct jit_source jit_source(int source)
{
	static const struct jit_source sources[] = {
#define JIT_SOURCE(name, ...) { __VA_ARGS__ },
#include "source-list.h"
#undef JIT_SOURCE
	};

	return sources[source];
}

/**
 * struct stamp_clock - Two moments, by a listing's own clock and by that of the samples.
 *
 * All zeroes if the two clocks cannot be compared. For CLOCK_MONOTONIC only an offset is
 * measured, which is stored as two moments 1 ns apart.
 */
struct stamp_clock {
	u64 old_stamp, old_time;
	u64 stamp, time;
};

#define STAMP_CLOCK_SAME ((struct stamp_clock){ 0, 0, 1, 1 })

static inline bool stamp_clock__is_monotonic(const struct stamp_clock *clock)
{
	return clock->stamp - clock->old_stamp == 1;
}

/* Convert @stamp to the samples' clock. Returns 0 if that cannot be done. */
static inline u64 stamp_clock__time(const struct stamp_clock *clock, u64 stamp)
{
	double time;

	if (!stamp || clock->stamp <= clock->old_stamp)
		return 0;

	time = clock->time + (double)(s64)(stamp - clock->stamp) *
	       (clock->time - clock->old_time) / (clock->stamp - clock->old_stamp);
	return time < 1 ? 1 : time < (double)INT64_MAX ? time : INT64_MAX;
}

#define LISTING_MESSAGE_SIZE	128
/* The beginning of an ELF header, up to e_machine. It tells what machine some code is for. */
#define SAVED_ELF_SIZE		20
#define SAVED_CODE_MAX_SIZE	(16 << 20)

/** struct listing_info - What a recording says of a listing and its process. */
struct listing_info {
	int source;
	pid_t pid;
	/** @parent: Whose memory the process has a copy of, if the recording lacks the fork. */
	pid_t parent;
	/** @fork_stamp: When that fork was, by CLOCK_MONOTONIC, if before the recording. Or 0. */
	u64 fork_stamp;
	/** @since, @until: The lifetime of the address space. 0 and TIME_LATEST if not seen. */
	u64 since, until;
	/** @start_time, @uid, @fsuid: As in struct proc_info. 0 if never seen alive. */
	u64 start_time;
	uid_t uid, fsuid;
	/** @is_contained: It has a pid namespace of its own, so its paths may not be the host's. */
	bool is_contained;
	/** @exists: The listing was found. */
	bool exists;
	/** @is_gone: The process has exited, so later lines in its file are another's. */
	bool is_gone;
	/** @refusal: Why the listing was not read. It can be empty, as can @gap and @remark. */
	char refusal[LISTING_MESSAGE_SIZE];
	/** @key: Tells the listings of one process and source apart. 0 if there is only one. */
	u64 key;
	/** @mapped_at: When the process announced the listing. @id: Of its content. Or 0. */
	u64 mapped_at, id;
	/** @clock: Converts the listing's own times to those of the samples. */
	struct stamp_clock clock;

	/* perf record finds out the rest while it selects lines. */

	/** @absent_at: The listing had no lines yet at this time. */
	u64 absent_at;
	/** @gap: Why perf record gave up. Samples after @complete_until may lack their lines. */
	char gap[LISTING_MESSAGE_SIZE];
	u64 complete_until;
	/** @remark: What was wrong with some of the lines. */
	char remark[LISTING_MESSAGE_SIZE];
	/** @cut_at: If not 0, code that was listed by then may have been replaced with no line. */
	u64 cut_at;
	/** @has_code: perf record had --jit-code. */
	bool has_code;
	/** @has_left_over: The file begins with the lines of an earlier process. */
	bool has_left_over;
	/** @is_shared: Other processes list their code there too. */
	bool is_shared;
};

enum {
	/* Without this flag, a generation is a snapshot: all the code of one moment. */
	JIT_GEN__IS_APPENDED	= 1 << 0,
	/* The latest lines came in blocks. With IS_UNFLUSHED, more are still in the buffer. */
	JIT_GEN__IS_BUFFERED	= 1 << 1,
	JIT_GEN__IS_UNFLUSHED	= 1 << 2,
	/* The file had an earlier generation. */
	JIT_GEN__IS_REWRITTEN	= 1 << 3,
	/* The file is an ancestor's, which the process had open. */
	JIT_GEN__IS_INHERITED	= 1 << 4,
};

/* In a pipe, a generation's changed_at can be this far behind. */
#define JIT_GEN_DELAY_NS (10 * NSEC_PER_MSEC)

/** struct jit_generation - What a listing held from one rewrite of its file to the next. */
struct jit_generation {
	/** @first_order: Its lines are those from this one up to the next generation's first. */
	u64 first_order;
	u32 flags;
	/** @absent_at: That of its first line. @changed_at: The seen_at of its last. */
	u64 absent_at, changed_at;
	/** @shared_at: Another process has been writing to the file since this time, or 0. */
	u64 shared_at;
	/** @size, @mtime: Of the file as last seen, in bytes and nanoseconds. */
	u64 size, mtime;
};

#endif /* __PERF_JIT_LISTING_H */
