// SPDX-License-Identifier: GPL-2.0
/* Date the functions of a jitdump: by their stamps, or else as the lines of a perf map are. */
#include "dump-index.h"

#include <errno.h>
#include <stdlib.h>
#include <linux/kernel.h>
#include <linux/time64.h>

#include "clock-pairs.h"
#include "perf-map-index.h"
#include "util.h"

#define SLICE_SIZE (1024 * 1024)

void dump_index__delete(struct dump_index *index)
{
	if (index) {
		dump_content__exit(&index->content);
		free(index->times);
		free(index->name);
	}
	free(index);
}

/* Some runtimes use another clock than they should. */
static u64 index__time(struct dump_index *index, u64 stamp, u64 stamp_now)
{
	u64 time = dump_clock__time(&index->facts.clock, stamp);

	if (time && (stamp > stamp_now || time + NSEC_PER_SEC < index->facts.mapped_at))
		index->has_other_clock = true;
	return index->has_other_clock ? 0 : time;
}

int dump_index__parse(struct dump_index *index, int fd, const struct perf_map_batch *batch)
{
	struct dump_content *content = &index->content;
	int ret = dump_content__parse(content, fd, batch->end, SLICE_SIZE);
	u64 stamp_now = dump_stamp_now(content->header.has_tsc);

	for (size_t i = index->nr_dated; i < content->nr; i++) {
		u64 time = index__time(index, content->entries[i].stamp, stamp_now);
		struct dump_times *times;

		if (realloc_array_as_needed(index->times, index->times_allocated, i, NULL))
			return -ENOMEM;

		/* Threads take their stamps before they take their turns to write. */
		times = &index->times[index->nr_dated++];
		times->absent_at = max(time ?: batch->absent_at, i ? times[-1].absent_at : 0);
		times->seen_at = max(time ?: batch->seen_at, i ? times[-1].seen_at : 0);
		times->seen_at = max(times->seen_at, times->absent_at);
	}
	return ret;
}

u32 dump_index__nr_before(const struct dump_index *index, u64 time)
{
	size_t low = 0, high = index->nr_dated;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (index->times[middle].seen_at < time || !index->times[middle].absent_at)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void dump_index__tell(const struct dump_index *index, struct process_facts *facts)
{
	const struct dump_content *content = &index->content;
	size_t nr = min(content->is_cut ? content->nr : content->nr_before_gap, index->nr_dated);

	if (index->has_other_clock)
		facts->dump.clock = (struct dump_clock){};
	facts->cut_at = nr ? index->times[nr - 1].seen_at ?: 1 :
			dump_clock__time(&facts->dump.clock, content->closed_stamp);
	facts->is_shared |= content->is_shared;
	dump_content__describe(content, facts->remark, sizeof(facts->remark));
}
