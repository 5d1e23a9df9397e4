// SPDX-License-Identifier: GPL-2.0
#include <linux/kernel.h>

#include "own-perf-map.h"
#include "temp-cache.h"
#include "tests.h"
#include "util/debug.h"
#include "util/perf-map-copy.h"
#include "util/spool.h"

/* Each step is followed by a look, at the time that is its number. */
static const struct {
	int flags;
	const char *text;
	/* All of the copy so far, and when its last lines were known to be absent. */
	const char *copy;
	u64 absent_at;
} steps[] = {
	[1] = { O_TRUNC, "1 1 a\n", "1 1 a\n", 0 },
	[2] = { O_APPEND, "", "1 1 a\n", 0 },
	[3] = { O_APPEND, "2 1 b\n3 1 ha", "1 1 a\n2 1 b\n", 2 },
	[4] = { O_APPEND, "lf\n", "1 1 a\n2 1 b\n3 1 half\n", 3 },
	[5] = { O_TRUNC, "1 1 new\n", "1 1 a\n2 1 b\n3 1 half\n1 1 new\n", 4 },
};

static int check_steps(struct perf_map_copy *copy, struct spool *spool)
{
	const struct saved_process *saved = &copy->saved;

	for (size_t i = 1; i < ARRAY_SIZE(steps); i++) {
		TEST_ASSERT_VAL("write", write_map(steps[i].flags, steps[i].text));
		perf_map_copy__take(copy, perf_map_file__poll(&copy->file), spool, /*now=*/i,
				    /*is_last=*/false);
		TEST_ASSERT_VAL("text", !perf_map_copy__save(copy, spool) &&
				blob_holds(saved->map_id, steps[i].copy));
		TEST_ASSERT_VAL("time", saved->batches[saved->nr_batches - 1].absent_at ==
				steps[i].absent_at);
	}
	return TEST_OK;
}

static int check_copy(struct machine *machine __maybe_unused)
{
	struct spool spool = SPOOL_INIT;
	struct perf_map_copy copy;
	int ret;

	perf_map_copy__init(&copy, getpid());
	ret = check_steps(&copy, &spool);
	perf_map_copy__exit(&copy);
	spool__exit(&spool);
	unlink(own_map_path());
	return ret;
}

static int test__perf_map_copy(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	return with_temp_cache(check_copy);
}

DEFINE_SUITE("Copy a perf map as it changes", perf_map_copy);
