// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>

#include "temp-cache.h"
#include "tests.h"
#include "util/jit/cache-blob.h"
#include "util/debug.h"
#include "util/jit/saved.h"

#define HEADER	"perf-map-index 1\n"
#define ID	"0123456789abcdef0123456789abcdef01234567"
/* Two processes that had one pid in turn, and a child of the first. */
#define FIRST	"process 7 0 500\nidentity 1234 1000 1001\nmap " ID "\ncode " ID "\n" \
		"file 1 2 30 4 5\nbatch 0 100 0\nbatch 100 200 10\n"
#define SECOND	"process 7 600 18446744073709551615\nrefused it is not a regular file\n"
#define CHILD	"process 5 300 18446744073709551615\nparent 7\n"

static bool read_index(struct saved_maps *maps, struct machine *machine, const char *text)
{
	char id[SBUILD_ID_SIZE];
	struct cache_blob blob;

	cache_blob__init(&blob);
	cache_blob__write(&blob, text, strlen(text));
	cache_blob__unlist_all(machine);
	if (cache_blob__commit(&blob, SAVED_MAPS_ORIGIN, id) ||
	    cache_blob__list(machine, SAVED_MAPS_ORIGIN, id))
		return false;

	saved_maps__read(maps, machine);
	return true;
}

/* Is the process that had @pid at @time written as @expected? */
static bool finds(struct saved_maps *maps, pid_t pid, u64 time, const char *expected)
{
	bool is_others, same;
	const struct saved_process *process = saved_maps__find(maps, pid, time, &is_others);
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return false;

	if (process)
		saved_process__write(process, out);
	else
		fputs(is_others ? "others" : "nobody", out);
	fclose(out);

	same = !strcmp(text, expected);
	if (!same)
		pr_debug("pid %d: got '%s', expected '%s'\n", pid, text, expected);
	free(text);
	return same;
}

static int check_index(struct machine *machine)
{
	static const char * const unusable[] = {
		FIRST,
		"perf-map-index 2\n" FIRST,
		HEADER FIRST "process 8\n",
		HEADER FIRST "map ../../etc/passwd\n",
		HEADER FIRST "batch 50 300 20\n",
		HEADER FIRST "refused \033[2J\n",
	};
	struct saved_maps maps;
	bool ok;

	TEST_ASSERT_VAL("save", read_index(&maps, machine, HEADER FIRST "new key\n" SECOND CHILD));
	ok = finds(&maps, 7, 499, FIRST) && finds(&maps, 7, 500, "others") &&
	     finds(&maps, 7, 600, SECOND) && finds(&maps, 5, TIME_LATEST, CHILD) &&
	     finds(&maps, 6, 0, "nobody");
	saved_maps__exit(&maps);

	for (size_t i = 0; ok && i < ARRAY_SIZE(unusable); i++) {
		TEST_ASSERT_VAL("save", read_index(&maps, machine, unusable[i]));
		ok = finds(&maps, 7, 0, "nobody");
		saved_maps__exit(&maps);
	}
	return ok ? TEST_OK : TEST_FAIL;
}

static int test__perf_map_saved(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	return with_temp_cache(check_index);
}

DEFINE_SUITE("Index of saved perf maps", perf_map_saved);
