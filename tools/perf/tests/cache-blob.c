// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/stat.h>
#include <linux/kernel.h>

#include "temp-cache.h"
#include "tests.h"
#include "util/jit/cache-blob.h"
#include "util/debug.h"

#define ORIGIN "/tmp/origin"
/* The 160-bit BLAKE2s of "abc". Stored recordings depend on it. */
#define ABC_ID "5ae3b99be29b01834c3b508521ede60438f8de17"

static int save(const char *origin, const char *head, const char *tail, char id[SBUILD_ID_SIZE])
{
	struct cache_blob blob;

	cache_blob__init(&blob);
	cache_blob__write(&blob, head, strlen(head));
	cache_blob__write(&blob, tail, strlen(tail));
	return cache_blob__commit(&blob, origin, id);
}

static int check_blobs(struct machine *machine)
{
	char id[SBUILD_ID_SIZE], path[PATH_MAX];
	struct cache_blob blob;
	struct stat st;

	TEST_ASSERT_VAL("absent", !cache_blob__find(ABC_ID, path));
	TEST_ASSERT_VAL("saved", !save(ORIGIN, "a", "bc", id) && blob_holds(ABC_ID, "abc"));
	TEST_ASSERT_VAL("private", cache_blob__find(id, path) && !stat(path, &st) &&
			!(st.st_mode & 077));
	TEST_ASSERT_VAL("saved again", !save("/other", "ab", "c", id) && !strcmp(id, ABC_ID));

	cache_blob__init(&blob);
	cache_blob__copy(&blob, /*fd=*/-1, /*offset=*/0, /*len=*/1);
	TEST_ASSERT_VAL("failed write", cache_blob__commit(&blob, ORIGIN, id) && !id[0]);

	TEST_ASSERT_VAL("not listed", !cache_blob__find_listed(machine, ORIGIN, id));
	TEST_ASSERT_VAL("listed", !cache_blob__list(machine, ORIGIN, ABC_ID) &&
			cache_blob__find_listed(machine, ORIGIN, id) && !strcmp(id, ABC_ID));
	cache_blob__unlist_all(machine);
	TEST_ASSERT_VAL("unlisted", !cache_blob__find_listed(machine, ORIGIN, id));
	return TEST_OK;
}

static int test__cache_blob(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	return with_temp_cache(check_blobs);
}

DEFINE_SUITE("Cache content that has no build id", cache_blob);
