// SPDX-License-Identifier: GPL-2.0
/* Compare the buckets with a search through every range, on seeded random input. */
#include <inttypes.h>
#include <stdlib.h>
#include <linux/kernel.h>

#include "debug.h"
#include "perf-map/ranges.h"
#include "tests.h"

#define NR_SEEDS	200
#define MAX_RANGES	300
#define NR_QUERIES	200

struct model {
	u32 nr;
	u64 starts[MAX_RANGES], sizes[MAX_RANGES];
	unsigned short random[3];
};

static u64 random_bits(struct model *model, int bits)
{
	u64 value = (u64)jrand48(model->random) << 32 ^ (u32)jrand48(model->random);

	return bits < 64 ? value & ((1ULL << bits) - 1) : value;
}

static u32 random_below(struct model *model, u32 limit)
{
	return random_bits(model, 32) % limit;
}

static u32 model__search(const struct model *model, u64 addr, u32 from, u32 to, bool want_last)
{
	u32 found = PERF_MAP_NO_ENTRY;

	for (u32 i = from; i < to; i++) {
		if (model->starts[i] <= addr && addr < model->starts[i] + model->sizes[i] &&
		    (want_last || found == PERF_MAP_NO_ENTRY))
			found = i;
	}
	return found;
}

/* Ranges crowd near @base, so that they overlap, and a few are huge. */
static bool add_range(struct model *model, struct perf_map_ranges *ranges, u64 base, int spread)
{
	u64 start = base + random_bits(model, spread);
	int size_bits = random_below(model, random_below(model, 20) ? 14 : 65);
	u64 size = random_below(model, 4) ? random_bits(model, size_bits) : 1ULL << size_bits % 64;

	start = min_t(u64, start, UINT64_MAX - 1);
	model->starts[model->nr] = start;
	model->sizes[model->nr] = min_t(u64, size ?: 1, UINT64_MAX - start);
	return !perf_map_ranges__add(ranges, start, model->sizes[model->nr++]);
}

static bool agrees(struct model *model, const struct perf_map_ranges *ranges)
{
	for (int i = 0; i < NR_QUERIES; i++) {
		u32 entry = random_below(model, model->nr);
		u32 from = i % 2 ? 0 : random_below(model, model->nr);
		u32 to = i % 3 ? model->nr : from + random_below(model, model->nr - from + 1);
		u64 size = model->sizes[entry];
		const u64 offsets[] = { -1, 0, size - 1, size, random_bits(model, 64) % size };
		u64 addr = model->starts[entry] + offsets[i % ARRAY_SIZE(offsets)];

		if (perf_map_ranges__size(ranges, entry) != size ||
		    perf_map_ranges__last(ranges, addr, from, to) !=
		    model__search(model, addr, from, to, /*want_last=*/true) ||
		    perf_map_ranges__first(ranges, addr, from, to) !=
		    model__search(model, addr, from, to, /*want_last=*/false)) {
			pr_debug("Wrong for %#" PRIx64 " among [%u, %u)\n", addr, from, to);
			return false;
		}
	}
	return true;
}

static bool holds_for_seed(int seed)
{
	static const u64 bases[] = { 0, 0x7f12345678f0, UINT64_MAX - 0x10000 };
	struct model model = { .random = { seed, 1, 2 } };
	struct perf_map_ranges ranges = {};
	int spread = 4 + random_below(&model, 20);
	bool ok = true;

	/* As a file does that grows, and whose last line is read again. */
	for (int round = 0; ok && round < 3; round++) {
		for (u32 n = 1 + random_below(&model, MAX_RANGES / 3); ok && n; n--)
			ok = add_range(&model, &ranges, bases[seed % ARRAY_SIZE(bases)], spread);

		ok = ok && !perf_map_ranges__build(&ranges) && agrees(&model, &ranges);
		if (ok) {
			perf_map_ranges__drop_last(&ranges);
			model.nr--;
		}
	}
	perf_map_ranges__exit(&ranges);
	return ok;
}

static int test__perf_map_ranges(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	for (int seed = 0; seed < NR_SEEDS; seed++) {
		if (!holds_for_seed(seed)) {
			pr_debug("Failed with seed %d\n", seed);
			return TEST_FAIL;
		}
	}
	return TEST_OK;
}

DEFINE_SUITE("Perf map ranges", perf_map_ranges);
