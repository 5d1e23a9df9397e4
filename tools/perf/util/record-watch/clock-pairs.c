// SPDX-License-Identifier: GPL-2.0
/*
 * Tell what time a sample would get now, so that a jitdump needs no -k mono.
 *
 * The default clock of samples cannot be read from user space, and in many virtual
 * machines the kernel gives no way to compute it. So cause an event, and read its time.
 */
#include "clock-pairs.h"

#include <sys/mman.h>
#include <unistd.h>
#include <internal/lib.h>
#include <linux/kernel.h>
#include <linux/perf_event.h>
#include <linux/time64.h>

#include "perf-sys.h"
#include "time-utils.h"
#include "tsc.h"

/* The thread may lose its CPU during one. */
#define NR_TRIES 3

u64 dump_stamp_now(bool is_tsc)
{
	return is_tsc ? rdtsc() : rdclock();
}

/* The event is for a mapping of data, which the recording itself seldom asks for. */
static void cause_events(struct perf_event_mmap_page *ring, bool is_tsc, u64 *stamp, u64 *time)
{
	u64 shortest = UINT64_MAX;

	for (int i = 0; i < NR_TRIES; i++) {
		u64 old_head = READ_ONCE(ring->data_head), before = dump_stamp_now(is_tsc);
		void *page = mmap(NULL, page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		u64 took = dump_stamp_now(is_tsc) - before, head = READ_ONCE(ring->data_head);

		if (page != MAP_FAILED)
			munmap(page, page_size);
		if (head == old_head || head > page_size || took >= shortest)
			continue;

		shortest = took;
		*stamp = before + took / 2;
		/* The time ends the record. */
		*time = ((u64 *)((char *)ring + page_size + head))[-1];
	}
}

static bool take_pair(const struct perf_event_attr *like, bool is_tsc, u64 *stamp, u64 *time)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.mmap_data = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.use_clockid = like->use_clockid,
		.clockid = like->clockid,
	};
	int fd = sys_perf_event_open(&attr, /*pid=*/0, /*cpu=*/-1, /*group_fd=*/-1,
				     PERF_FLAG_FD_CLOEXEC);
	void *ring = fd < 0 ? MAP_FAILED :
		     mmap(NULL, 2 * page_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	*stamp = 0;
	if (ring != MAP_FAILED) {
		cause_events(ring, is_tsc, stamp, time);
		munmap(ring, 2 * page_size);
	}
	if (fd >= 0)
		close(fd);
	return *stamp;
}

struct dump_clock clock_pairs__get(struct clock_pairs *pairs, bool is_tsc)
{
	struct dump_clock *clock = &pairs->clocks[is_tsc];
	u64 max_age = NSEC_PER_SEC, stamp, time;

	/* An error in the TSC's rate grows with the time beyond the span that gave it. */
	if (is_tsc)
		max_age = min(max_age, clock->time - clock->old_time);
	if (!(pairs->attr->sample_type & PERF_SAMPLE_TIME) ||
	    (pairs->taken_at[is_tsc] && rdclock() - pairs->taken_at[is_tsc] < max_age))
		return *clock;

	pairs->taken_at[is_tsc] = rdclock();
	/* It takes two to tell how fast the TSC goes. */
	if (is_tsc && !clock->old_stamp) {
		if (!take_pair(pairs->attr, is_tsc, &clock->old_stamp, &clock->old_time))
			return *clock;
		usleep(2 * USEC_PER_MSEC);
	}
	if (!take_pair(pairs->attr, is_tsc, &stamp, &time))
		return *clock;

	clock->stamp = stamp;
	clock->time = time;
	if (!is_tsc) {
		clock->old_stamp = stamp - 1;
		clock->old_time = time - 1;
	}
	return *clock;
}
