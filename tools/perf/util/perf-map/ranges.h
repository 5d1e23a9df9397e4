/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_PERF_MAP_RANGES_H
#define __PERF_PERF_MAP_RANGES_H

#include <stdbool.h>
#include <linux/types.h>

#define PERF_MAP_NO_ENTRY	((u32)-1)
#define PERF_MAP_MAX_ENTRIES	100000000
#define PERF_MAP_WIDE		0x80000000U

/**
 * struct perf_map_ranges - Ranges that may overlap, numbered in the order of adding.
 *
 * All zeroes is an empty ranges.
 */
struct perf_map_ranges {
	u32 nr, allocated;
	u64 *starts;
	/* A size, or for 2 GiB and more PERF_MAP_WIDE and a place in wide_sizes. */
	u32 *sizes;
	u64 *wide_sizes;
	u32 nr_wide;

	/* Bucket b holds by_bucket[buckets[b]] up to by_bucket[buckets[b + 1]], ascending. */
	u32 *by_bucket, *buckets;
	u32 bucket_mask;
	/* A bit for each size class that is in use. */
	u32 classes;
};

void perf_map_ranges__exit(struct perf_map_ranges *ranges);
int perf_map_ranges__add(struct perf_map_ranges *ranges, u64 start, u64 size);
void perf_map_ranges__drop_last(struct perf_map_ranges *ranges);
/* Needed between any change and the next search. */
int perf_map_ranges__build(struct perf_map_ranges *ranges);

static inline u64 perf_map_ranges__size(const struct perf_map_ranges *ranges, u32 entry)
{
	u32 size = ranges->sizes[entry];

	return size & PERF_MAP_WIDE ? ranges->wide_sizes[size & ~PERF_MAP_WIDE] : size;
}

/* Among the entries in [from, to), the last and the first that cover @addr. */
u32 perf_map_ranges__last(const struct perf_map_ranges *ranges, u64 addr, u32 from, u32 to);
u32 perf_map_ranges__first(const struct perf_map_ranges *ranges, u64 addr, u32 from, u32 to);

#endif /* __PERF_PERF_MAP_RANGES_H */
