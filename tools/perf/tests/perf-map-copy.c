// SPDX-License-Identifier: GPL-2.0
#include <linux/kernel.h>

#include "own-perf-map.h"
#include "temp-cache.h"
#include "tests.h"
#include "util/debug.h"
#include "util/record-watch/perf-map-copy.h"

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

static void look(struct perf_map_copy *copy, struct perf_map_file *file, u64 now)
{
	const struct perf_map_look times = { .absent_at = now - 1, .seen_at = now };

	perf_map_copy__note(copy, file, perf_map_file__poll(file), &times);
}

static int check_steps(struct perf_map_copy *copy, struct perf_map_file *file)
{
	const struct saved_process *saved = &copy->saved;

	for (size_t i = 1; i < ARRAY_SIZE(steps); i++) {
		TEST_ASSERT_VAL("write", write_map(steps[i].flags, steps[i].text));
		look(copy, file, /*now=*/i);
		worker__flush(&copy->store->worker);
		TEST_ASSERT_VAL("text", !perf_map_copy__save(copy) &&
				blob_holds(saved->map_id, steps[i].copy));
		TEST_ASSERT_VAL("time", saved->batches[saved->nr_batches - 1].absent_at ==
				steps[i].absent_at);
	}
	return TEST_OK;
}

/* While the worker is busy, looks do not wait for it, and each line keeps its own time. */
static int check_busy_worker(struct perf_map_copy *copy, struct perf_map_file *file)
{
	const struct saved_process *saved = &copy->saved;
	size_t first = saved->nr_batches;
	bool ok = true;

	mutex_lock(&copy->store->worker.running);
	for (u64 now = 10; ok && now < 13; now++) {
		ok = write_map(O_APPEND, "4 1 later\n");
		look(copy, file, now);
	}
	ok &= saved->nr_batches == first;
	mutex_unlock(&copy->store->worker.running);

	worker__flush(&copy->store->worker);
	TEST_ASSERT_VAL("a batch for each look", ok && saved->nr_batches == first + 3);
	for (size_t i = 0; i < 3; i++)
		TEST_ASSERT_VAL("time", saved->batches[first + i].seen_at == 10 + i);
	return TEST_OK;
}

static int check_copy(struct machine *machine __maybe_unused)
{
	struct perf_map_store store = { .spool = SPOOL_INIT };
	struct perf_map_copy *copy = perf_map_copy__new(&store, getpid(), /*skip=*/0);
	struct perf_map_file file;
	int ret;

	TEST_ASSERT_VAL("memory", copy);
	worker__init(&store.worker, "test");
	perf_map_file__init(&file, getpid());
	ret = check_steps(copy, &file) ?: check_busy_worker(copy, &file);
	perf_map_file__exit(&file);
	perf_map_copy__delete(copy);
	worker__exit(&store.worker);
	spool__exit(&store.spool);
	unlink(own_map_path());
	return ret;
}

static int test__perf_map_copy(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	return with_temp_cache(check_copy);
}

DEFINE_SUITE("Copy a perf map as it changes", perf_map_copy);
