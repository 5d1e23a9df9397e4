// SPDX-License-Identifier: GPL-2.0
#include "temp-cache.h"

#include <stdlib.h>
#include <string.h>
#include <api/fs/fs.h>
#include <linux/string.h>

#include "tests.h"
#include "util/jit/cache-blob.h"
#include "util/config.h"
#include "util/debug.h"
#include "util/machine.h"
#include "util/util.h"

int with_temp_cache(int (*check)(struct machine *machine))
{
	char dir[] = "/tmp/perf-test.XXXXXX", users_dir[PATH_MAX];
	struct machine machine;
	int ret = TEST_FAIL;

	TEST_ASSERT_VAL("mkdtemp", mkdtemp(dir));
	strlcpy(users_dir, buildid_dir, sizeof(users_dir));
	set_buildid_dir(dir);
	if (!machine__init(&machine, "", HOST_KERNEL_ID)) {
		ret = check(&machine);
		machine__exit(&machine);
	}
	set_buildid_dir(users_dir);
	rm_rf(dir);
	return ret;
}

bool blob_holds(const char *id, const char *text)
{
	char path[PATH_MAX], *content;
	size_t size;
	bool same;

	if (!cache_blob__find(id, path) || filename__read_str(path, &content, &size))
		return false;

	same = size == strlen(text) && !memcmp(content, text, size);
	if (!same)
		pr_debug("%s holds '%.*s', not '%s'\n", id, (int)size, content, text);
	free(content);
	return same;
}
