/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_CLOCK_PAIRS_H
#define __PERF_RECORD_WATCH_CLOCK_PAIRS_H

#include <stdbool.h>

#include "jit/dump/clock.h"

struct perf_event_attr;

/** struct clock_pairs - The clocks of jitdumps, each beside that of the samples. */
struct clock_pairs {
	/** @attr: Of the recording. */
	const struct perf_event_attr *attr;
	/** @first_tsc, @first_monotonic: From its start, to tell how fast the TSC goes. */
	u64 first_tsc, first_monotonic;
	/** @monotonic, @tsc, @taken_at: The clocks, and when they were last paired. */
	struct dump_clock monotonic, tsc;
	u64 taken_at;
};

void clock_pairs__init(struct clock_pairs *pairs, const struct perf_event_attr *attr);

/* Its latest pair is a second old at most. */
struct dump_clock clock_pairs__get(struct clock_pairs *pairs, bool is_tsc);

/* What a dump would be stamped with now. */
u64 dump_stamp_now(bool is_tsc);

#endif /* __PERF_RECORD_WATCH_CLOCK_PAIRS_H */
