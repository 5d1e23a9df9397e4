// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <linux/kernel.h>

#include "debug.h"
#include "perf-map/lines.h"
#include "strbuf.h"
#include "tests.h"

/* Each entry becomes "START SIZE NAME|", each bad line "!|", and any other ".|". */
#define CASE(text, expected) { text, sizeof(text) - 1, expected }

static const struct {
	const char *text;
	size_t len;
	const char *expected;
} cases[] = {
	CASE("", ""),
	CASE("1000 40 alpha\n2000 8 beta\n", "1000 40 alpha|2000 8 beta|"),
	CASE("1000 40 gamma", "1000 40 gamma|"),
	CASE("1 1 f\n2 2 go\n", "1 1 f|2 2 go|"),
	CASE("1000 40 a\r\n2000 8 b\r\n", "1000 40 a|2000 8 b|"),
	CASE("1000 40 a\r2000 8 b\r", "1000 40 a|2000 8 b|"),
	CASE("1000 40 a\r\n\r\n2000 8 b\r3000 8 c\n", "1000 40 a|.|2000 8 b|3000 8 c|"),
	CASE("\357\273\2771000 40 a\n\357\273\2772000 8 b\n", "1000 40 a|2000 8 b|"),
	CASE("  1000 \t 40   a  b \t\n", "1000 40 a  b|"),
	CASE("0x00007F00 0X4a\tName\n", "7f00 4a Name|"),
	CASE("000000000000000000001000 40 padded\n", "1000 40 padded|"),
	CASE("1000,40,a,b\n2000;8;c\n", "1000 40 a,b|2000 8 c|"),
	CASE("1000 40 :lambda\n", "1000 40 :lambda|"),
	CASE("# note\n// note\n\n \t\n", ".|.|.|.|"),
	CASE("\0\0\0001000 40 after_a_hole\n\0\0", "1000 40 after_a_hole|.|"),
	CASE("1000 40 gr\xc3\xbc\xc3\x9f \xe2\x82\xac\n",
	     "1000 40 gr\xc3\xbc\xc3\x9f \xe2\x82\xac|"),
	CASE("1000 40 a\033[m\0\x7f\xc2\x9b\tz\n", "1000 40 a\\x1b[m\\x00\\x7f\\xc2\\x9b\tz|"),
	CASE("0 ffffffffffffffff all\n", "0 ffffffffffffffff all|"),
	CASE("1 ffffffffffffffff wraps\n", "!|"),
	CASE("10000000000000000 40 wide\n", "!|"),
	CASE("1000 0 empty\n1000 -40 negative\n", ".|!|"),
	CASE("Start Size Name\n10g0 40 x\n1000 4g x\n0x 40 x\n2000 8 b\n", "!|!|!|!|2000 8 b|"),
	CASE("1000\n1000 40\n1000 40\t\n1000 0", "!|!|!|.|"),
};

static int temp_with(const void *text, size_t len)
{
	FILE *file = tmpfile();
	int fd = -1;

	if (file && fwrite(text, 1, len, file) == len && !fflush(file))
		fd = dup(fileno(file));
	if (file)
		fclose(file);
	return fd;
}

static bool reads_as(int fd, size_t chunk, const char *expected)
{
	struct perf_map_lines lines;
	struct perf_map_line line;
	struct strbuf got;
	bool ok;

	strbuf_init(&got, 64);
	got.buf[0] = '\0';
	perf_map_lines__init(&lines, fd, 0, lseek(fd, 0, SEEK_END), chunk);
	while (perf_map_lines__next(&lines, &line)) {
		char *name = line.name ? perf_map_line__name(&line) : NULL;

		if (name)
			strbuf_addf(&got, "%" PRIx64 " %" PRIx64 " %s|",
				    line.start, line.size, name);
		else
			strbuf_addstr(&got, line.problem ? "!|" : ".|");
		free(name);
	}
	perf_map_lines__exit(&lines);

	ok = !lines.err && !strcmp(got.buf, expected);
	if (!ok)
		pr_debug("Chunks of %zu: '%.200s', not '%.200s'\n", chunk, got.buf, expected);
	strbuf_release(&got);
	return ok;
}

static int test__table(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	bool ok = true;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int fd = temp_with(cases[i].text, cases[i].len);

		TEST_ASSERT_VAL("no temporary file", fd >= 0);
		/* A read can end anywhere in a line. */
		for (size_t chunk = 1; chunk <= cases[i].len + 1; chunk++)
			ok = ok && reads_as(fd, chunk, cases[i].expected);
		close(fd);
	}
	return ok ? TEST_OK : TEST_FAIL;
}

/* A line with a name of @len bytes, of which @kept are expected, and another line. */
static bool long_name_reads_as(size_t len, size_t kept, const char *rest)
{
	char *name = malloc(len), *text = NULL, *expected = NULL;
	bool ok = false;

	if (name) {
		memset(name, 'x', len);
		ok = asprintf(&text, "1 1 %.*s\n2 2 b\n", (int)len, name) > 0 &&
		     asprintf(&expected, "%s%.*s%s", kept ? "1 1 " : "", (int)kept, name, rest) > 0;
	}
	if (ok) {
		int fd = temp_with(text, strlen(text));

		ok = reads_as(fd, 4096, expected);
		close(fd);
	}
	free(expected);
	free(text);
	free(name);
	return ok;
}

static int test__long_lines(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	const size_t max = PERF_MAP_MAX_NAME, longest = PERF_MAP_MAX_LINE - strlen("1 1 ");

	TEST_ASSERT_VAL("whole", long_name_reads_as(max, max, "|2 2 b|"));
	TEST_ASSERT_VAL("cut", long_name_reads_as(max + 1, max, PERF_MAP_CUT_MARK "|2 2 b|"));
	TEST_ASSERT_VAL("longest", long_name_reads_as(longest, max, PERF_MAP_CUT_MARK "|2 2 b|"));
	TEST_ASSERT_VAL("too long", long_name_reads_as(longest + 1, 0, "!|2 2 b|"));
	TEST_ASSERT_VAL("far too long", long_name_reads_as(5 * longest, 0, "!|2 2 b|"));
	return TEST_OK;
}

static int test__utf16(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	const u16 units[] = {
		0xfeff, '1', ' ', '2', ' ', 'a', 0xfc, 0x20ac, 0xd83d, 0xde00, '\r', '\n',
	};

	for (int big_endian = 0; big_endian <= 1; big_endian++) {
		u8 text[sizeof(units)];
		int fd, utf8_fd;
		bool ok;

		for (size_t i = 0; i < sizeof(text); i++)
			text[i] = units[i / 2] >> (i % 2 == (size_t)big_endian ? 0 : 8);

		fd = temp_with(text, sizeof(text));
		utf8_fd = perf_map_lines__from_utf16(fd, sizeof(text));
		ok = reads_as(utf8_fd, 64, "1 2 a\xc3\xbc\xe2\x82\xac\xf0\x9f\x98\x80|");
		close(utf8_fd);
		close(fd);
		TEST_ASSERT_VAL("UTF-16", ok);
	}
	return TEST_OK;
}

static struct test_case tests__perf_map_lines[] = {
	TEST_CASE("Tidy, untidy and bad lines", table),
	TEST_CASE("Long lines", long_lines),
	TEST_CASE("UTF-16", utf16),
	{ .name = NULL, }
};

struct test_suite suite__perf_map_lines = {
	.desc = "Perf map lines",
	.test_cases = tests__perf_map_lines,
};
