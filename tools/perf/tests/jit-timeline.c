// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <linux/kernel.h>

#include "debug.h"
#include "jit/timeline.h"
#include "sort.h"
#include "symbol.h"
#include "tests.h"

static const struct {
	u64 absent_at, start;
	const char *name;
} lines[] = {
	{ 0, 0x1000, "a" }, { 0, 0x1000, "b" }, { 0, 0x5000, "" }, { 0, 0x6000, "" },
	{ 100, 0x1000, "c" }, { 100, 0x2000, "d" },
	{ 200, 0x1000, "e" }, { 200, 0x2000, "f" }, { 200, 0x3000, "g" }, { 200, 0x3000, "h" },
	{ 200, 0x5000, "i" },
};

/* "?" stands for a name that has a rival, and "!" for one that was lost. */
static const struct {
	u64 addr, time;
	const char *name;
} cases[] = {
	{ 0x1000, 50, "b" }, { 0x1000, 100, "b" }, { 0x1000, 101, "?c" }, { 0x1000, 111, "c" },
	{ 0x1000, 300, "e" }, { 0x103f, TIME_LATEST, "e" }, { 0x1040, 300, "" },
	/* Written late. */
	{ 0x2000, 50, "d" }, { 0x2000, 150, "d" }, { 0x2000, 300, "f" },
	{ 0x3000, 50, "?h" }, { 0x3000, 205, "?h" }, { 0x3000, 300, "h" },
	{ 0x5000, 50, "!?i" }, { 0x5000, 300, "i" }, { 0x6000, 50, "!" },
};

static bool has_names(struct jit_timeline *timeline)
{
	bool ok = true;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct jit_hit hit = jit_timeline__find(timeline, JIT_SPAN_ALL, cases[i].addr,
							cases[i].time);
		char got[16];

		snprintf(got, sizeof(got), "%s%s%s", hit.is_lost ? "!" : "",
			 hit.has_rival ? "?" : "", hit.sym ? hit.sym->name : "");
		if (strcmp(got, cases[i].name)) {
			pr_debug("%#" PRIx64 " at %" PRId64 ": '%s', not '%s'\n",
				 cases[i].addr, cases[i].time, got, cases[i].name);
			ok = false;
		}
	}
	/* Two names for one address are two rows. */
	return ok &&
	       _sort__sym_cmp(jit_timeline__find(timeline, JIT_SPAN_ALL, 0x1000, 50).sym,
			      jit_timeline__find_next(timeline, JIT_SPAN_ALL, 0x1000, 50).sym);
}

static int test__jit_timeline(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	bool ok = true;

	/* Their number is a prime, so each step gives all lines in another order. */
	for (size_t step = 1; ok && step < ARRAY_SIZE(lines); step++) {
		struct jit_timeline timeline = {};

		for (size_t i = 0; ok && i < ARRAY_SIZE(lines); i++) {
			size_t order = i * step % ARRAY_SIZE(lines);

			ok = !jit_timeline__add(&timeline, &(struct jit_line){
				.order = order, .start = lines[order].start, .size = 0x40,
				.absent_at = lines[order].absent_at,
				.seen_at = lines[order].absent_at + 10,
				.name = lines[order].name, .name_len = strlen(lines[order].name),
			});
			if (i % 3 == 0)
				jit_timeline__find(&timeline, JIT_SPAN_ALL, 0x1000, 50);
		}
		ok = ok && has_names(&timeline);
		jit_timeline__exit(&timeline);
	}
	return ok ? TEST_OK : TEST_FAIL;
}

DEFINE_SUITE("JIT names over time", jit_timeline);
