// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <linux/kernel.h>

#include "own-perf-map.h"
#include "tests.h"
#include "util/debug.h"
#include "util/perf-map/ranges.h"
#include "util/record-watch/budget.h"
#include "util/record-watch/code-addresses.h"
#include "util/record-watch/perf-map-index.h"

/* More than two segments. */
#define MANY 300000

struct fixture {
	struct perf_map_file file;
	struct perf_map_index *index;
	struct budget memory;
	struct jit_filter filter;
	u64 now;
	int nr_slices;
};

/* Each look is one unit of time after the last. */
static bool look(struct fixture *f, bool takes_open_line)
{
	perf_map_file__poll(&f->file);
	f->index->version = f->file.version;
	perf_map_index__add_batch(f->index, (struct perf_map_batch){
		.absent_at = f->now, .seen_at = f->now + 1, .looked_at = f->now + 1,
		.end = f->file.version.size, .takes_open_line = takes_open_line,
	});
	f->now++;
	for (f->nr_slices = 1; perf_map_index__load(f->index, f->file.fd, &f->filter); )
		f->nr_slices++;
	return !f->index->failure;
}

/* @expected is "NAME@SEEN_AT" for the last line that covers @addr, or "". */
static bool finds(struct fixture *f, u64 addr, const char *expected)
{
	u32 entry = perf_map_index__last(f->index, addr, f->index->nr);
	char got[64] = "";

	if (entry != PERF_MAP_NO_ENTRY) {
		struct jit_line line = perf_map_index__line(f->index, entry);
		struct perf_map_lines text;

		perf_map_index__read_name(f->index, f->file.fd, &text, &line);
		snprintf(got, sizeof(got), "%.*s@%d",
			 (int)line.name_len, line.name, (int)line.seen_at);
		perf_map_lines__exit(&text);
	}
	if (strcmp(got, expected))
		pr_debug("%llx: '%s', not '%s'\n", (unsigned long long)addr, got, expected);
	return !strcmp(got, expected);
}

static bool write_many(void)
{
	FILE *file = fopen(own_map_path(), "a");

	/* A prime makes the order wild. */
	for (u64 i = 0; file && i < MANY; i++)
		fprintf(file, "%x 10 f%d\n", (int)(0x1000 + i * 7919 % MANY * 0x10),
			(int)(i * 7919 % MANY));
	return file && !fclose(file);
}

static bool check_growth(struct fixture *f)
{
	return write_map(O_TRUNC, "10 4 a\n") && look(f, false) && finds(f, 0x13, "a@1") &&
	       write_map(O_APPEND, "bad\n12 4 b\n20 1 ha") && look(f, false) &&
	       finds(f, 0x11, "a@1") && finds(f, 0x13, "b@2") && finds(f, 0x20, "") &&
	       write_map(O_APPEND, "lf\n30 1 open") && look(f, false) && finds(f, 0x20, "half@3") &&
	       look(f, true) && finds(f, 0x30, "open@3") &&
	       f->index->bad.count == 1 && f->index->bad.first == 2 &&
	       /* A name is never taken from other text. */
	       write_map(0, "10 4 z\n") && finds(f, 0x11, "@1") && f->index->is_stale;
}

static bool check_large(struct fixture *f)
{
	bool ok = write_map(O_TRUNC, "") && write_many() && look(f, false) && f->nr_slices > 4 &&
		  write_map(O_APPEND, "1010 10 again\n") && look(f, false) &&
		  finds(f, 0x1010, "again@2") && finds(f, 0x1000 + MANY * 0x10, "");

	for (int i = 2; ok && i < MANY; i += 997) {
		char name[32];

		snprintf(name, sizeof(name), "f%d@1", i);
		ok = finds(f, 0x100f + i * 0x10, name);
	}
	return ok;
}

static bool check_hole_and_long_line(struct fixture *f)
{
	const size_t len = 3 * PERF_MAP_MAX_LINE;
	char *junk = calloc(1, len + 1);
	bool ok = junk && write_map(O_TRUNC, "10 1 a\n") && !truncate(own_map_path(), 1 << 30) &&
		  write_map(O_APPEND, "20 1 b\n30 1 ") &&
		  write_map(O_APPEND, memset(junk, 'f', len)) &&
		  write_map(O_APPEND, " 1 tail\n40 1 c\n") && look(f, false);

	free(junk);
	return ok && f->nr_slices < 10 && f->index->nr == 3 && f->index->bad.count == 1 &&
	       finds(f, 0x20, "b@1") && finds(f, 0x40, "c@1");
}

static bool check_budget(struct fixture *f)
{
	u64 others = 0;

	f->memory.limit = 1 << 20;
	return write_map(O_TRUNC, "") && write_many() && !look(f, false) && !f->memory.used &&
	       finds(f, 0x1000, "") &&
	       /* Nobody gets more than is left. */
	       !budget__take(&f->memory, &others, (1 << 19) + 1) &&
	       budget__take(&f->memory, &others, 1 << 19) && !budget__take(&f->memory, &others, 1);
}

static int test__perf_map_index(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	bool (*const checks[])(struct fixture *f) = {
		check_growth, check_large, check_hole_and_long_line, check_budget,
	};
	bool ok = true;

	for (size_t i = 0; ok && i < ARRAY_SIZE(checks); i++) {
		struct fixture *f = calloc(1, sizeof(*f));

		TEST_ASSERT_VAL("memory", f);
		f->memory.limit = 1 << 30;
		f->index = perf_map_index__new(/*from=*/0, /*is_dump=*/false, &f->memory);
		perf_map_file__init(&f->file, getpid());
		ok = f->index && checks[i](f);
		pr_debug("Check %zu %s\n", i, ok ? "passed" : "failed");
		if (f->index)
			perf_map_index__delete(f->index);
		perf_map_file__exit(&f->file);
		free(f);
	}
	unlink(own_map_path());
	return ok ? TEST_OK : TEST_FAIL;
}

DEFINE_SUITE("Index of a growing perf map", perf_map_index);
