// SPDX-License-Identifier: GPL-2.0
/*
 * Find which lines of a perf map cover an address.
 *
 * A map can have millions of lines of which a few are hit, so building has to
 * be cheap: there is no sort, and no tree. Ranges are put in classes by size.
 * Each class cuts the address space into cells as large as its largest range,
 * so a range that covers an address starts in that address's cell or in the one
 * before. Cells are hashed into buckets that keep the order of the lines, which
 * is their order in time.
 */
#include "ranges.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <linux/bitops.h>
#include <linux/hash.h>
#include <linux/kernel.h>
#include <linux/log2.h>
#include <linux/zalloc.h>

#define SMALLEST_CELL_BITS	8
#define BITS_PER_CLASS		4
#define ENTRIES_PER_BUCKET	4
/* This many neighbouring cells get neighbouring buckets, which suits sorted maps. */
#define RUN_BITS		6

static inline unsigned int size_class(u64 size)
{
	u64 cells = (size - 1) >> SMALLEST_CELL_BITS;

	return cells ? DIV_ROUND_UP(fls64(cells), BITS_PER_CLASS) : 0;
}

static inline u64 cell_of(u64 addr, unsigned int class)
{
	unsigned int bits = SMALLEST_CELL_BITS + class * BITS_PER_CLASS;

	return bits < 64 ? addr >> bits : 0;
}

static inline u32 bucket_of(const struct perf_map_ranges *ranges, u64 cell, unsigned int class)
{
	return (hash_64((cell >> RUN_BITS) ^ ((u64)class << 56), 32) + cell) & ranges->bucket_mask;
}

static inline u32 bucket_of_entry(const struct perf_map_ranges *ranges, u32 entry, u32 *classes)
{
	unsigned int class = size_class(perf_map_ranges__size(ranges, entry));

	*classes |= 1U << class;
	return bucket_of(ranges, cell_of(ranges->starts[entry], class), class);
}

static int perf_map_ranges__grow(struct perf_map_ranges *ranges)
{
	size_t allocated = clamp(2 * ranges->allocated, 64U, (u32)PERF_MAP_MAX_ENTRIES);
	u64 *starts;
	u32 *sizes;

	if (allocated == ranges->allocated)
		return -EFBIG;

	starts = realloc(ranges->starts, allocated * sizeof(*starts));
	if (!starts)
		return -ENOMEM;
	ranges->starts = starts;

	sizes = realloc(ranges->sizes, allocated * sizeof(*sizes));
	if (!sizes)
		return -ENOMEM;
	ranges->sizes = sizes;

	ranges->allocated = allocated;
	return 0;
}

int perf_map_ranges__add(struct perf_map_ranges *ranges, u64 start, u64 size)
{
	int err = ranges->nr == ranges->allocated ? perf_map_ranges__grow(ranges) : 0;

	if (err)
		return err;

	if (size >= PERF_MAP_WIDE) {
		u64 *wide = realloc(ranges->wide_sizes, (ranges->nr_wide + 1) * sizeof(*wide));

		if (!wide)
			return -ENOMEM;
		ranges->wide_sizes = wide;
		wide[ranges->nr_wide] = size;
		size = PERF_MAP_WIDE | ranges->nr_wide++;
	}
	ranges->starts[ranges->nr] = start;
	ranges->sizes[ranges->nr++] = size;
	return 0;
}

void perf_map_ranges__drop_last(struct perf_map_ranges *ranges)
{
	if (ranges->sizes[--ranges->nr] & PERF_MAP_WIDE)
		ranges->nr_wide--;
}

/*
 * A counting sort: find each bucket's end, then fill it back to its beginning.
 * With a copy of @ranges, the compiler knows that no store changes it.
 */
static u32 sort_into_buckets(const struct perf_map_ranges ranges)
{
	u32 classes = 0;

	for (u32 entry = 0; entry < ranges.nr; entry++)
		ranges.buckets[bucket_of_entry(&ranges, entry, &classes)]++;
	for (u32 bucket = 0; bucket <= ranges.bucket_mask; bucket++)
		ranges.buckets[bucket + 1] += ranges.buckets[bucket];
	for (u32 entry = ranges.nr; entry--; ) {
		u32 bucket = bucket_of_entry(&ranges, entry, &classes);

		ranges.by_bucket[--ranges.buckets[bucket]] = entry;
	}
	return classes;
}

int perf_map_ranges__build(struct perf_map_ranges *ranges)
{
	u32 nr_buckets = roundup_pow_of_two(ranges->nr / ENTRIES_PER_BUCKET + 1);

	ranges->classes = 0;
	zfree(&ranges->buckets);
	zfree(&ranges->by_bucket);
	if (!ranges->nr)
		return 0;

	ranges->buckets = calloc(nr_buckets + 1, sizeof(*ranges->buckets));
	ranges->by_bucket = malloc(ranges->nr * sizeof(*ranges->by_bucket));
	ranges->bucket_mask = nr_buckets - 1;
	if (!ranges->buckets || !ranges->by_bucket)
		return -ENOMEM;

	ranges->classes = sort_into_buckets(*ranges);
	return 0;
}

static const u32 *lower_bound(const u32 *begin, const u32 *end, u32 entry)
{
	while (begin < end) {
		const u32 *middle = begin + (end - begin) / 2;

		if (*middle < entry)
			begin = middle + 1;
		else
			end = middle;
	}
	return begin;
}

static u32 search_bucket(const struct perf_map_ranges *ranges, u32 bucket, u64 addr,
			 u32 from, u32 to, bool want_last)
{
	const u32 *begin = ranges->by_bucket + ranges->buckets[bucket];
	const u32 *end = ranges->by_bucket + ranges->buckets[bucket + 1];

	begin = lower_bound(begin, end, from);
	end = lower_bound(begin, end, to);
	while (begin < end) {
		u32 entry = want_last ? *--end : *begin++;
		u64 start = ranges->starts[entry];

		if (start <= addr && addr - start < perf_map_ranges__size(ranges, entry))
			return entry;
	}
	return PERF_MAP_NO_ENTRY;
}

static u32 search(const struct perf_map_ranges *ranges, u64 addr, u32 from, u32 to, bool want_last)
{
	u32 best = PERF_MAP_NO_ENTRY;

	for (unsigned long classes = ranges->classes; classes; classes &= classes - 1) {
		unsigned int class = __ffs(classes);

		for (int back = 0; back <= 1 && from < to; back++) {
			u32 bucket = bucket_of(ranges, cell_of(addr, class) - back, class);
			u32 entry = search_bucket(ranges, bucket, addr, from, to, want_last);

			if (entry == PERF_MAP_NO_ENTRY)
				continue;

			best = entry;
			if (want_last)
				from = entry + 1;
			else
				to = entry;
		}
	}
	return best;
}

u32 perf_map_ranges__last(const struct perf_map_ranges *ranges, u64 addr, u32 from, u32 to)
{
	return search(ranges, addr, from, to, /*want_last=*/true);
}

u32 perf_map_ranges__first(const struct perf_map_ranges *ranges, u64 addr, u32 from, u32 to)
{
	return search(ranges, addr, from, to, /*want_last=*/false);
}

void perf_map_ranges__exit(struct perf_map_ranges *ranges)
{
	free(ranges->starts);
	free(ranges->sizes);
	free(ranges->wide_sizes);
	free(ranges->by_bucket);
	free(ranges->buckets);
	memset(ranges, 0, sizeof(*ranges));
}
