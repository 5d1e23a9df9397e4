// SPDX-License-Identifier: GPL-2.0
#include <endian.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include <linux/kernel.h>

#include "made-up-elf.h"
#include "tests.h"
#include "util/build-id.h"
#include "util/debug.h"
#include "util/proc/elf-file.h"
#include "util/memswap.h"
#include "util/util.h"

#define ID "12345678"

/* The build id is the second note, behind one whose size needs padding. */
struct notes {
	struct {
		Elf32_Nhdr hdr;
		char name[4], desc[8];
	} other, id;
};

static struct notes make_notes(bool big_endian)
{
	struct notes notes = {
		.other = { { 4, 5, NT_GNU_ABI_TAG }, ELF_NOTE_GNU, {} },
		.id = { { 4, strlen(ID), NT_GNU_BUILD_ID }, ELF_NOTE_GNU, {} },
	};

	memcpy(notes.id.desc, ID, sizeof(notes.id.desc));
	if (big_endian != host_is_bigendian()) {
		mem_bswap_32(&notes.other.hdr, sizeof(notes.other.hdr));
		mem_bswap_32(&notes.id.hdr, sizeof(notes.id.hdr));
	}
	return notes;
}

static bool is_the_id(const struct build_id *bid)
{
	return bid->size == strlen(ID) && !memcmp(bid->data, ID, bid->size);
}

static int check_image(int fd, void *data, size_t size)
{
	struct build_id bid;

	/* As in /proc/PID/mem, the image need not be at the start. */
	TEST_ASSERT_VAL("write", pwrite(fd, data, size, 100) == (ssize_t)size);
	TEST_ASSERT_VAL("image", elf_image__read_build_id(fd, 100, size, &bid) && is_the_id(&bid));
	TEST_ASSERT_VAL("cut", !elf_image__read_build_id(fd, 100, size - 1, &bid) && !bid.size);

	TEST_ASSERT_VAL("write", pwrite(fd, data, size, 0) == (ssize_t)size);
	TEST_ASSERT_VAL("file", elf_file__read_build_id(fd, &bid) && is_the_id(&bid));
	while (size--) {
		TEST_ASSERT_VAL("truncate", !ftruncate(fd, size));
		TEST_ASSERT_VAL("is short", !elf_file__read_build_id(fd, &bid));
	}
	return TEST_OK;
}

/* With no count in the header, the first section has it. libelf needs 200 bytes for each. */
static int check_many_sections(int fd, Elf64_Ehdr ehdr)
{
	const Elf64_Shdr first = { .sh_size = htole64(5000000) };
	struct rusage before, after;
	struct build_id bid;

	ehdr.e_shoff = htole64(4096);
	ehdr.e_shentsize = htole16(sizeof(first));
	TEST_ASSERT_VAL("write", pwrite(fd, &ehdr, sizeof(ehdr), 0) == sizeof(ehdr) &&
			pwrite(fd, &first, sizeof(first), 4096) == sizeof(first) &&
			!ftruncate(fd, 400000000));

	getrusage(RUSAGE_SELF, &before);
	elf_file__read_build_id(fd, &bid);
	getrusage(RUSAGE_SELF, &after);
	TEST_ASSERT_VAL("under 100 MB", after.ru_maxrss - before.ru_maxrss < 100000);
	return ftruncate(fd, 0);
}

/* The first page of perf itself, and then zeroes, as a copy of its text on a huge page has. */
static int check_copy_of_memory(int fd)
{
	int self = open("/proc/self/exe", O_RDONLY);
	char page[4096];
	bool ok = elf_file__is_whole(self) && read(self, page, sizeof(page)) == sizeof(page) &&
		  pwrite(fd, page, sizeof(page), 0) == sizeof(page);
	off_t size = lseek(self, 0, SEEK_END);

	close(self);
	TEST_ASSERT_VAL("the real file", ok);
	TEST_ASSERT_VAL("a short copy", !elf_file__is_whole(fd));
	TEST_ASSERT_VAL("a long copy", !ftruncate(fd, size) && !elf_file__is_whole(fd));
	return TEST_OK;
}

static int test__elf_file(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	struct {
		Elf32_Ehdr ehdr;
		Elf32_Phdr phdr;
		struct notes notes;
	} big_32 = {
		.ehdr = {
			.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2MSB,
				     EV_CURRENT },
			.e_type = htobe16(ET_DYN), .e_phoff = htobe32(sizeof(Elf32_Ehdr)),
			.e_phentsize = htobe16(sizeof(Elf32_Phdr)), .e_phnum = htobe16(1),
		},
		.phdr = {
			.p_type = htobe32(PT_NOTE), .p_filesz = htobe32(sizeof(struct notes)),
			.p_offset = htobe32(sizeof(Elf32_Ehdr) + sizeof(Elf32_Phdr)),
		},
		.notes = make_notes(/*big_endian=*/true),
	};
	struct {
		Elf64_Ehdr ehdr;
		Elf64_Phdr phdr;
		struct notes notes;
	} little_64 = {
		.ehdr = {
			.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				     EV_CURRENT },
			.e_type = htole16(ET_DYN), .e_phoff = htole64(sizeof(Elf64_Ehdr)),
			.e_phentsize = htole16(sizeof(Elf64_Phdr)), .e_phnum = htole16(1),
		},
		.phdr = {
			.p_type = htole32(PT_NOTE), .p_filesz = htole64(sizeof(struct notes)),
			.p_offset = htole64(sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr)),
		},
		.notes = make_notes(/*big_endian=*/false),
	};
	char path[] = "/tmp/perf-test.XXXXXX";
	int ret, fd;

	if (!has_libelf())
		return TEST_SKIP;

	fd = mkstemp(path);
	TEST_ASSERT_VAL("mkstemp", fd >= 0);
	unlink(path);
	ret = check_image(fd, &big_32, sizeof(big_32)) ?:
	      check_image(fd, &little_64, sizeof(little_64)) ?:
	      check_many_sections(fd, little_64.ehdr) ?: check_copy_of_memory(fd);
	close(fd);
	return ret;
}

DEFINE_SUITE("Build ids of untrusted ELF files", elf_file);
