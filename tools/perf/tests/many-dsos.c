// SPDX-License-Identifier: GPL-2.0
/* Thousands of dsos are kept as two sorted runs, which are merged now and then. */
#include <stdio.h>
#include <string.h>
#include <linux/kernel.h>

#include "debug.h"
#include "dso.h"
#include "dsos.h"
#include "tests.h"

/* A prime, so that each step below visits every number once. */
#define NR_DSOS 10007

static const char *dso_name(unsigned int n)
{
	static char name[32];

	snprintf(name, sizeof(name), "/memfd:%05u (deleted)", n);
	return name;
}

static bool add(struct dsos *dsos, unsigned int n)
{
	struct dso *dso = dso__new(dso_name(n));
	bool added = dso && !dsos__add(dsos, dso);

	dso__put(dso);
	return added;
}

static bool has(struct dsos *dsos, unsigned int n)
{
	struct dso *dso = dsos__find(dsos, dso_name(n), /*cmp_short=*/false);
	bool found = dso && !strcmp(dso__long_name(dso), dso_name(n));

	dso__put(dso);
	return found;
}

static int check_order(struct dsos *dsos, unsigned int step)
{
	for (unsigned int i = 0; i < NR_DSOS; i++) {
		unsigned int n = i * step % NR_DSOS;

		TEST_ASSERT_VAL("absent at first", !has(dsos, n));
		TEST_ASSERT_VAL("add", add(dsos, n));
		/* A new name makes the next search sort them all. */
		if (i == NR_DSOS / 2)
			dso__set_short_name(dsos->dsos[0], "renamed", /*name_allocated=*/false);
		TEST_ASSERT_VAL("the newest", has(dsos, n));
		TEST_ASSERT_VAL("an older one", has(dsos, i / 2 * step % NR_DSOS));
	}

	TEST_ASSERT_EQUAL("count", (int)dsos->cnt, NR_DSOS);
	for (unsigned int n = 0; n < NR_DSOS; n++)
		TEST_ASSERT_VAL("all", has(dsos, n));
	return TEST_OK;
}

static int test__many_dsos(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	/* Rising, falling and scattered. */
	static const unsigned int steps[] = { 1, NR_DSOS - 1, 3571 };
	int ret = TEST_OK;

	for (size_t i = 0; ret == TEST_OK && i < ARRAY_SIZE(steps); i++) {
		struct dsos dsos;

		dsos__init(&dsos);
		ret = check_order(&dsos, steps[i]);
		dsos__exit(&dsos);
	}
	return ret;
}

DEFINE_SUITE("Many dsos", many_dsos);
