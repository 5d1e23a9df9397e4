// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <internal/lib.h>
#include <linux/kernel.h>

#include "tests.h"
#include "util/debug.h"
#include "util/proc/mappings.h"

static int check_mapping(u64 start, const char *path, u64 ino)
{
	struct proc_mapping m;
	struct proc_maps maps;
	bool found = false;

	TEST_ASSERT_VAL("no such process", !proc_maps__open(&maps, /*root_dir=*/"", -1));
	TEST_ASSERT_VAL("open", proc_maps__open(&maps, /*root_dir=*/"", getpid()));
	while (!found && proc_maps__next(&maps, &m))
		found = m.start == start;
	proc_maps__close(&maps);

	TEST_ASSERT_VAL("range", found && m.end == start + page_size);
	TEST_ASSERT_VAL("mode", m.prot == PROT_READ && m.flags == MAP_SHARED);
	TEST_ASSERT_VAL("file", m.pgoff == page_size && m.ino == ino && strstr(m.name, path));
	return TEST_OK;
}

static int test__proc_maps(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	char path[] = "/tmp/perf test with blanks.XXXXXX";
	int fd = mkstemp(path), ret = TEST_FAIL;
	void *addr = MAP_FAILED;
	struct stat st;

	TEST_ASSERT_VAL("mkstemp", fd >= 0);
	if (!ftruncate(fd, 2 * page_size) && !fstat(fd, &st))
		addr = mmap(NULL, page_size, PROT_READ, MAP_SHARED, fd, page_size);
	if (addr != MAP_FAILED) {
		ret = check_mapping((unsigned long)addr, strrchr(path, '/'), st.st_ino);
		munmap(addr, page_size);
	}
	close(fd);
	unlink(path);
	return ret;
}

DEFINE_SUITE("Walk the mappings of a process", proc_maps);
