/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_DUMP_CLOCK_H
#define __PERF_JIT_DUMP_CLOCK_H

#include <stdint.h>
#include <linux/types.h>

/**
 * struct dump_clock - Two moments, by the stamps of a jitdump and by the time of the samples.
 *
 * All zeroes if they cannot be compared.
 */
struct dump_clock {
	u64 old_stamp, old_time;
	u64 stamp, time;
};

#define DUMP_CLOCK_SAME ((struct dump_clock){ 0, 0, 1, 1 })

/* Returns 0 if that is not known. */
static inline u64 dump_clock__time(const struct dump_clock *clock, u64 stamp)
{
	double time;

	if (!stamp || clock->stamp <= clock->old_stamp)
		return 0;

	time = clock->time + (double)(s64)(stamp - clock->stamp) *
	       (clock->time - clock->old_time) / (clock->stamp - clock->old_stamp);
	return time < 1 ? 1 : time < (double)INT64_MAX ? time : INT64_MAX;
}

#endif /* __PERF_JIT_DUMP_CLOCK_H */
