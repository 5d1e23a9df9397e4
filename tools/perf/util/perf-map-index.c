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
#include "perf-map-index.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <linux/bitops.h>
#include <linux/hash.h>
#include <linux/kernel.h>
#include <linux/log2.h>
#include <linux/zalloc.h>

#define WIDE			(1U << 31)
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

static inline u32 bucket_of(const struct perf_map_index *index, u64 cell, unsigned int class)
{
	return (hash_64((cell >> RUN_BITS) ^ ((u64)class << 56), 32) + cell) & index->bucket_mask;
}

u64 perf_map_index__size(const struct perf_map_index *index, u32 entry)
{
	u32 size = index->sizes[entry];

	return size & WIDE ? index->wide_sizes[size & ~WIDE] : size;
}

static inline u32 bucket_of_entry(struct perf_map_index *index, u32 entry)
{
	unsigned int class = size_class(perf_map_index__size(index, entry));

	index->classes |= 1U << class;
	return bucket_of(index, cell_of(index->starts[entry], class), class);
}

static int perf_map_index__grow(struct perf_map_index *index)
{
	size_t allocated = clamp(2 * index->allocated, 64U, (u32)PERF_MAP_MAX_ENTRIES);
	u64 *starts;
	u32 *sizes;

	if (allocated == index->allocated)
		return -EFBIG;

	starts = realloc(index->starts, allocated * sizeof(*starts));
	if (!starts)
		return -ENOMEM;
	index->starts = starts;

	sizes = realloc(index->sizes, allocated * sizeof(*sizes));
	if (!sizes)
		return -ENOMEM;
	index->sizes = sizes;

	index->allocated = allocated;
	return 0;
}

int perf_map_index__add(struct perf_map_index *index, u64 start, u64 size)
{
	int err = index->nr == index->allocated ? perf_map_index__grow(index) : 0;

	if (err)
		return err;

	if (size >= WIDE) {
		u64 *wide = realloc(index->wide_sizes, (index->nr_wide + 1) * sizeof(*wide));

		if (!wide)
			return -ENOMEM;
		index->wide_sizes = wide;
		wide[index->nr_wide] = size;
		size = WIDE | index->nr_wide++;
	}
	index->starts[index->nr] = start;
	index->sizes[index->nr++] = size;
	return 0;
}

void perf_map_index__drop_last(struct perf_map_index *index)
{
	if (index->sizes[--index->nr] & WIDE)
		index->nr_wide--;
}

int perf_map_index__build(struct perf_map_index *index)
{
	u32 nr_buckets = roundup_pow_of_two(index->nr / ENTRIES_PER_BUCKET + 1);
	u32 *buckets;

	index->classes = 0;
	zfree(&index->buckets);
	zfree(&index->by_bucket);
	if (!index->nr)
		return 0;

	buckets = calloc(nr_buckets + 1, sizeof(*buckets));
	index->buckets = buckets;
	index->by_bucket = malloc(index->nr * sizeof(*index->by_bucket));
	index->bucket_mask = nr_buckets - 1;
	if (!buckets || !index->by_bucket)
		return -ENOMEM;

	/* A counting sort: find each bucket's end, then fill it back to its beginning. */
	for (u32 entry = 0; entry < index->nr; entry++)
		buckets[bucket_of_entry(index, entry)]++;
	for (u32 bucket = 1; bucket <= nr_buckets; bucket++)
		buckets[bucket] += buckets[bucket - 1];
	for (u32 entry = index->nr; entry--; )
		index->by_bucket[--buckets[bucket_of_entry(index, entry)]] = entry;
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

static u32 search_bucket(const struct perf_map_index *index, u32 bucket, u64 addr,
			 u32 from, u32 to, bool want_last)
{
	const u32 *begin = index->by_bucket + index->buckets[bucket];
	const u32 *end = index->by_bucket + index->buckets[bucket + 1];

	begin = lower_bound(begin, end, from);
	end = lower_bound(begin, end, to);
	while (begin < end) {
		u32 entry = want_last ? *--end : *begin++;
		u64 start = index->starts[entry];

		if (start <= addr && addr - start < perf_map_index__size(index, entry))
			return entry;
	}
	return PERF_MAP_NO_ENTRY;
}

static u32 search(const struct perf_map_index *index, u64 addr, u32 from, u32 to, bool want_last)
{
	u32 best = PERF_MAP_NO_ENTRY;

	for (unsigned long classes = index->classes; classes; classes &= classes - 1) {
		unsigned int class = __ffs(classes);

		for (int back = 0; back <= 1 && from < to; back++) {
			u32 bucket = bucket_of(index, cell_of(addr, class) - back, class);
			u32 entry = search_bucket(index, bucket, addr, from, to, want_last);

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

u32 perf_map_index__last(const struct perf_map_index *index, u64 addr, u32 from, u32 to)
{
	return search(index, addr, from, to, /*want_last=*/true);
}

u32 perf_map_index__first(const struct perf_map_index *index, u64 addr, u32 from, u32 to)
{
	return search(index, addr, from, to, /*want_last=*/false);
}

void perf_map_index__exit(struct perf_map_index *index)
{
	free(index->starts);
	free(index->sizes);
	free(index->wide_sizes);
	free(index->by_bucket);
	free(index->buckets);
	memset(index, 0, sizeof(*index));
}
