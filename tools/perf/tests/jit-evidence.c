// SPDX-License-Identifier: GPL-2.0
/*
 * Play random histories of a JIT, of the way it writes its map, and of perf record's
 * delays. The model knows which code ran, and judges the names that the evidence gives.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/time64.h>

#include "debug.h"
#include "jit/evidence.h"
#include "jit/source/perf-map/polled-map.h"
#include "symbol.h"
#include "tests.h"

#define NR_HISTORIES	200
/* A step is a millisecond, with one sample. */
#define NR_STEPS	1000
#define NR_SLOTS	64
#define MAX_LINES	(NR_STEPS + NR_SLOTS)
#define BLOCK		4096

enum writer_kind { APPENDS, APPENDS_NO_REUSE, BUFFERS, SNAPSHOTS };

/* A function is known by a number, which is its name. */
struct placed {
	int slot, code;
	/* Of a line: its end in the file. */
	u64 end;
};

struct model {
	enum writer_kind kind;
	unsigned int seed;
	int slots[NR_SLOTS], nr_used, last_code;
	struct placed samples[NR_STEPS];

	/* The file's current generation, with the lines that are still in the buffer. */
	struct placed lines[MAX_LINES];
	int nr_lines;
	u64 size;
	bool is_new;

	/* What perf record knows. */
	struct perf_map_file file;
	struct perf_map_writer writer;
	struct jit_generation gen;
	struct jit_evidence evidence;
	int nr_seen;
	u64 polled_at, order;
	bool has_failed;
};

struct score {
	int all, right, doubted, silently_wrong, right_by_last_line;
};

static int model__random(struct model *model, int limit)
{
	return rand_r(&model->seed) % limit;
}

static u64 step_time(int step)
{
	return NSEC_PER_SEC + step * NSEC_PER_MSEC;
}

static u64 slot_address(int slot)
{
	return 0x1000 + slot * 0x40;
}

static u64 model__written(const struct model *model)
{
	return model->nr_lines ? model->lines[model->nr_lines - 1].end : 0;
}

static void model__list(struct model *model, int slot)
{
	u64 end = model__written(model) + 30 + model__random(model, 200);

	model->lines[model->nr_lines++] = (struct placed){ slot, model->slots[slot], end };
	model->size = model->kind == BUFFERS ? end - end % BLOCK : end;
}

static void model__snapshot(struct model *model)
{
	model->nr_lines = 0;
	model->is_new = true;
	for (int slot = 0; slot < model->nr_used; slot++)
		model__list(model, slot);
}

static void model__compile(struct model *model)
{
	int slot = model->nr_used;

	if (model->kind != APPENDS_NO_REUSE)
		slot = min(slot, model__random(model, NR_SLOTS));
	if (slot == NR_SLOTS)
		return;

	model->nr_used += slot == model->nr_used;
	model->slots[slot] = ++model->last_code;
	if (model->kind != SNAPSHOTS)
		model__list(model, slot);
}

static void model__save_lines(struct model *model, u64 absent_at, u64 now)
{
	while (model->nr_seen < model->nr_lines &&
	       model->lines[model->nr_seen].end <= model->size) {
		const struct placed *line = &model->lines[model->nr_seen++];
		char name[16];

		model->has_failed |= jit_timeline__add(&model->evidence.lines, &(struct jit_line){
			.order = model->order++, .start = slot_address(line->slot), .size = 0x40,
			.absent_at = absent_at, .seen_at = now,
			.name = name, .name_len = scnprintf(name, sizeof(name), "%d", line->code),
		});
		model->gen.changed_at = now;
	}
}

static void model__poll(struct model *model, u64 now)
{
	const struct perf_map_version old = model->file.version;
	struct perf_map_poll poll = {
		.change = model->is_new ? PERF_MAP__REWRITTEN :
			  model->size > old.size ? PERF_MAP__GROWN : PERF_MAP__SAME,
		.old = &old, .absent_at = model->polled_at, .clock = now,
	};
	u64 absent_at;

	model->polled_at = now;
	if (!model->is_new && !old.exists)
		return;

	model->file.version = (struct perf_map_version){
		.exists = true, .size = model->size,
		.is_cut = model->size && model->size != model__written(model),
	};
	absent_at = perf_map_writer__observe(&model->writer, &model->file, &poll);
	if (model->is_new) {
		model->gen = (struct jit_generation){
			.first_order = model->order, .absent_at = absent_at,
		};
		model->nr_seen = 0;
		model->is_new = false;
	}
	model__save_lines(model, absent_at, now);
	model->gen.flags = model->writer.flags;
	model->has_failed |= jit_evidence__add_gen(&model->evidence, &model->gen);
}

static void model__play(struct model *model)
{
	int compile_every = 1 << model__random(model, 7);
	int snapshot_every = 100 << model__random(model, 5);
	int next_poll = 0;

	model->is_new = model->kind != SNAPSHOTS;
	for (int step = 0; step < NR_STEPS; step++) {
		int slot;

		if (!step || !model__random(model, compile_every))
			model__compile(model);
		slot = model__random(model, model->nr_used);
		model->samples[step] = (struct placed){ .slot = slot, .code = model->slots[slot] };

		if (model->kind == SNAPSHOTS && !model__random(model, snapshot_every))
			model__snapshot(model);
		if (step < next_poll)
			continue;

		model__poll(model, step_time(step));
		/* Now and then, perf record is held up. */
		next_poll = step + 2 + model__random(model, model__random(model, 50) ? 9 : 300);
	}

	/* Half of them exit, and the others are killed or outlive the recording. */
	if (model__random(model, 2)) {
		if (model->kind == SNAPSHOTS)
			model__snapshot(model);
		model->size = model__written(model);
	}
	model__poll(model, step_time(NR_STEPS));
}

/* All that the file alone can say. */
static int model__last_line(const struct model *model, int slot)
{
	for (int i = model->nr_seen; i--; ) {
		if (model->lines[i].slot == slot)
			return model->lines[i].code;
	}
	return 0;
}

static void model__judge(struct model *model, struct score *score)
{
	for (int step = 0; step < NR_STEPS; step++) {
		const struct placed *sample = &model->samples[step];
		struct jit_hit hit = jit_evidence__find(&model->evidence, &(struct jit_query){
			.addr = slot_address(sample->slot), .time = step_time(step),
		});
		bool is_right = hit.sym && atoi(hit.sym->name) == sample->code;

		jit_evidence__count(&model->evidence, &hit);
		score->all++;
		score->right += is_right;
		score->doubted += !!jit_hit__doubt(&hit);
		score->silently_wrong += hit.sym && !jit_hit__doubt(&hit) && !is_right;
		score->right_by_last_line += model__last_line(model, sample->slot) == sample->code;
	}
}

static bool play_histories(enum writer_kind kind, struct score *score)
{
	struct model *model = malloc(sizeof(*model));
	bool ok = model;

	for (unsigned int seed = 1; ok && seed <= NR_HISTORIES; seed++) {
		*model = (struct model){ .kind = kind, .seed = seed };
		perf_map_file__init(&model->file, getpid());
		model__play(model);
		model__judge(model, score);
		ok = !model->has_failed;
		jit_evidence__exit(&model->evidence);
		perf_map_file__exit(&model->file);
	}
	free(model);
	return ok;
}

/* The subtests are in the order of enum writer_kind. */
static int test__writer(struct test_suite *test __maybe_unused, int kind)
{
	char dir[] = "/tmp/perf-test-XXXXXX", path[64];
	struct score score = {};
	bool ok;
	int fd;

	TEST_ASSERT_VAL("cannot make a folder", mkdtemp(dir));

	/* Only a writer of snapshots closes its file, and perf checks that. */
	snprintf(path, sizeof(path), "%s/perf-%d.map", dir, getpid());
	fd = open(path, O_CREAT | (kind == SNAPSHOTS ? O_RDONLY : O_WRONLY), 0600);
	ok = fd >= 0 && play_histories(kind, &score);
	close(fd);
	unlink(path);
	rmdir(dir);
	TEST_ASSERT_VAL("cannot play the histories", ok);

	pr_debug("%d samples: %d right (%d by the last line), %d in doubt, %d silently wrong\n",
		 score.all, score.right, score.right_by_last_line, score.doubted,
		 score.silently_wrong);
	TEST_ASSERT_VAL("worse than the last line", score.right >= score.right_by_last_line);
	TEST_ASSERT_VAL("0.5% are silently wrong", score.silently_wrong * 200 < score.all);
	if (kind == APPENDS)
		TEST_ASSERT_EQUAL("silently wrong", score.silently_wrong, 0);
	if (kind == APPENDS_NO_REUSE) {
		TEST_ASSERT_EQUAL("right", score.right, score.all);
		TEST_ASSERT_EQUAL("in doubt", score.doubted, 0);
	}
	return TEST_OK;
}

#define FORKED_AT (100 * NSEC_PER_MSEC)

/* Is a worker that is older than the recording sure to have the code of its parent's line? */
static bool is_inherited(u64 listed_at, struct stamp_clock clock, bool is_shared)
{
	struct jit_query query = {
		.addr = 0x1000, .sample_time = 4 * FORKED_AT,
		.fork_stamp = FORKED_AT, .is_private = true,
	};
	struct jit_timeline lines = {};
	struct jit_hit hit;
	bool is_sure;

	jit_timeline__add(&lines, &(struct jit_line){
		.start = query.addr, .size = 1, .absent_at = listed_at, .seen_at = listed_at,
		.name = "f", .name_len = 1,
	});
	hit = jit_timeline__find_timed(&lines, &query, &clock, /*cut_at=*/0, is_shared);
	is_sure = hit.sym && !jit_hit__doubt(&hit);
	jit_timeline__exit(&lines);
	return is_sure;
}

static int test__old_fork(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	const struct stamp_clock counter_25mhz = { 0, 0, 25, 1000 }, unknown = {};

	for (int shared = 0; shared < 2; shared++) {
		TEST_ASSERT_VAL("earlier", is_inherited(FORKED_AT / 2, STAMP_CLOCK_SAME, shared));
		TEST_ASSERT_VAL("later", !is_inherited(2 * FORKED_AT, STAMP_CLOCK_SAME, shared));
		TEST_ASSERT_VAL("counter", !is_inherited(2 * FORKED_AT, counter_25mhz, shared));
		TEST_ASSERT_VAL("undated", !is_inherited(/*listed_at=*/0, unknown, shared));
	}
	return TEST_OK;
}

static struct test_case tests__jit_evidence[] = {
	TEST_CASE("Lines are appended at once", writer),
	TEST_CASE("The same, and no address is used again", writer),
	TEST_CASE("Lines are buffered", writer),
	TEST_CASE("Snapshots", writer),
	TEST_CASE("A fork before the recording, by any clock", old_fork),
	{ .name = NULL, }
};

struct test_suite suite__jit_evidence = {
	.desc = "JIT names in random histories",
	.test_cases = tests__jit_evidence,
};
