// SPDX-License-Identifier: GPL-2.0
/* Compare a set of ranges with a flag for each address. */
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>

#include "tests.h"
#include "util/address-ranges.h"
#include "util/debug.h"

#define NR_ADDRESSES	256
#define MAX_SIZE	8

static bool agrees(const struct address_ranges *ranges, const char *is_in)
{
	for (size_t i = 1; i < ranges->nr; i++) {
		if (ranges->at[i - 1].end >= ranges->at[i].start)
			return false;
	}

	for (u64 start = 0; start < NR_ADDRESSES; start++) {
		for (u64 size = 1; size <= MAX_SIZE; size++) {
			bool any = memchr(is_in + start, 1, size);
			bool all = !memchr(is_in + start, 0, size);

			if (address_ranges__overlap(ranges, start, start + size) != any ||
			    address_ranges__cover(ranges, start, size) != all)
				return false;
		}
	}
	return !address_ranges__cover(ranges, 1, -1ULL);
}

static int test__address_ranges(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	char is_in[NR_ADDRESSES + MAX_SIZE] = {};
	struct address_ranges ranges = {};
	bool ok = agrees(&ranges, is_in);
	unsigned int seed = 1;

	for (int i = 0; ok && i < 300; i++) {
		u64 start = rand_r(&seed) % NR_ADDRESSES, size = rand_r(&seed) % MAX_SIZE;

		memset(is_in + start, 1, size);
		ok = !address_ranges__add(&ranges, start, start + size) && agrees(&ranges, is_in);
		if (!ok)
			pr_debug("Wrong after range %d\n", i);
	}
	address_ranges__exit(&ranges);
	return ok ? TEST_OK : TEST_FAIL;
}

DEFINE_SUITE("Sets of address ranges", address_ranges);
