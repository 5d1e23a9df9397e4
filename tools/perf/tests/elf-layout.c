// SPDX-License-Identifier: GPL-2.0
#include <endian.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
#include <internal/lib.h>
#include <linux/kernel.h>

#include "made-up-elf.h"
#include "tests.h"
#include "util/debug.h"
#include "util/moved-text/layout.h"
#include "util/proc/open.h"

static int read_layout(struct elf_layout *layout, const char *path)
{
	int err, fd = untrusted_file__open(path);

	if (fd < 0)
		return fd;

	err = elf_layout__read(layout, fd);
	close(fd);
	return err;
}

static int check_files(const struct made_up_elf *elf)
{
	const struct {
		Elf32_Ehdr ehdr;
		Elf32_Phdr phdr;
	} foreign = {
		.ehdr = {
			.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2MSB,
				     EV_CURRENT },
			.e_type = htobe16(ET_EXEC), .e_phoff = htobe32(sizeof(Elf32_Ehdr)),
			.e_phentsize = htobe16(sizeof(Elf32_Phdr)), .e_phnum = htobe16(1),
		},
		.phdr = {
			.p_type = htobe32(PT_LOAD), .p_flags = htobe32(PF_X),
			.p_vaddr = htobe32(0x10000000), .p_filesz = htobe32(80),
		},
	};
	struct elf_layout layout;
	const char *path = elf->path;

	TEST_ASSERT_VAL("program", !read_layout(&layout, path) && layout.is_program &&
			layout.nr_segments == 4 && layout.entry == 3 * page_size);
	TEST_ASSERT_VAL("text", layout.segments[1].exec && !layout.segments[1].write &&
			layout.segments[1].start == 2 * page_size &&
			layout.segments[1].end == 10 * page_size);

	TEST_ASSERT_VAL("write", made_up__write_at(path, &foreign, sizeof(foreign), 0));
	TEST_ASSERT_VAL("foreign file", !read_layout(&layout, path) && layout.is_program &&
			!layout.is_64_bit && layout.segments[0].exec &&
			layout.segments[0].vaddr == 0x10000000 && layout.segments[0].size == 80);

	/* Whatever a byte of the headers is set to, no segment lies outside the file. */
	TEST_ASSERT_VAL("write", made_up_elf__write(elf));
	for (size_t i = 0; i < 2 * sizeof(elf->headers); i++) {
		struct made_up_headers bad = elf->headers;

		((u8 *)&bad)[i / 2] = i % 2 ? 0xff : 0;
		TEST_ASSERT_VAL("write", made_up__write_at(path, &bad, sizeof(bad), 0));
		if (read_layout(&layout, path))
			continue;

		for (unsigned int j = 0; j < layout.nr_segments; j++) {
			const struct elf_segment *seg = &layout.segments[j];

			TEST_ASSERT_VAL("bad segment", seg->start < seg->end &&
					seg->offset < MADE_UP_ELF__PAGES * page_size &&
					seg->size <= MADE_UP_ELF__PAGES * page_size - seg->offset);
		}
	}

	for (int size = sizeof(elf->headers); size >= 0; size--) {
		TEST_ASSERT_VAL("truncate", !truncate(path, size));
		TEST_ASSERT_EQUAL("truncated file", read_layout(&layout, path), -ENOEXEC);
	}

	TEST_ASSERT_VAL("mkfifo", !unlink(path) && !mkfifo(path, 0600));
	TEST_ASSERT_EQUAL("FIFO", read_layout(&layout, path), -ENOEXEC);
	return TEST_OK;
}

static int test__elf_layout(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	struct made_up_elf elf;
	int ret = TEST_FAIL;

	if (!has_libelf())
		return TEST_SKIP;

	if (made_up_elf__init(&elf, &layout__gnu, /*is_program=*/true))
		ret = check_files(&elf);
	made_up_elf__exit(&elf);
	return ret;
}

DEFINE_SUITE("Segments of sound, foreign and damaged ELF files", elf_layout);
