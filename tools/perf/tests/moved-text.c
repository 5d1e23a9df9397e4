// SPDX-License-Identifier: GPL-2.0
/* Layouts of moved text, with a made-up ELF file and a made-up /proc. */
#include <elf.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <internal/lib.h>
#include <linux/kernel.h>

#include "tests.h"
#include "util/debug.h"
#include "util/dso.h"
#include "util/elf-layout.h"
#include "util/event.h"
#include "util/machine.h"
#include "util/map.h"
#include "util/maps.h"
#include "util/moved-text.h"
#include "util/moved-text-scan.h"
#include "util/sample.h"
#include "util/thread.h"

/* No real process has these. */
#define PID		0x7ffffff0
#define CHILD_PID	(PID + 1)
/* The tables count pages from the file's load address, which is this page. */
#define BASE		1024
#define FILE_PAGES	16
#define NOBODY		65534

struct linked {
	u16 type;
	/* In quarters of a page. */
	struct {
		int vaddr, offset, size;
		u32 flags;
	} segments[4];
};

#define GNU_SEGMENTS \
	{ { 0, 0, 6, PF_R }, { 8, 8, 30, PF_X }, { 40, 40, 6, PF_R }, { 50, 46, 4, PF_W } }

/* -z separate-code: text on pages 2-9. */
static const struct linked gnu = { ET_DYN, GNU_SEGMENTS };
static const struct linked gnu_no_pie = { ET_EXEC, GNU_SEGMENTS };
/* Text on pages 1-8, which are pages 0-7 of the file. */
static const struct linked lld = {
	ET_DYN, { { 0, 0, 2, PF_R }, { 6, 2, 28, PF_X }, { 38, 30, 1, PF_W }, { 43, 31, 1, PF_W } }
};

/* Text on pages 0-3, then a gap. */
static const struct linked gap = { ET_DYN, { { 0, 0, 14, PF_X }, { 78, 14, 4, PF_W } } };
/* Text on pages 0-1 and, behind the data, 6-9. */
static const struct linked bolt = {
	ET_DYN, { { 0, 0, 8, PF_X }, { 12, 8, 4, PF_W }, { 24, 12, 16, PF_X } }
};

struct image {
	Elf64_Ehdr ehdr;
	Elf64_Phdr phdrs[5];
	Elf64_Dyn dynamic[2];
};

static char root[32], elf_path[PATH_MAX];

static u64 page_addr(int page)
{
	return (u64)(BASE + page) * page_size;
}

static int addr_page(u64 addr)
{
	return addr / page_size - BASE;
}

static const char *proc_path(const char *name)
{
	static char path[PATH_MAX];

	scnprintf(path, sizeof(path), "%s/proc/%d/%s", root, PID, name);
	return path;
}

static bool write_at(const char *path, const void *data, size_t size, u64 offset)
{
	int fd = open(path, O_WRONLY | O_CREAT, 0644);
	bool ok = fd >= 0 && pwrite(fd, data, size, offset) == (ssize_t)size && !fchmod(fd, 0644);

	close(fd);
	return ok;
}

/* Write @size bytes of the file from @offset, with each @patch_every-th one changed. */
static bool write_code(const char *path, u64 where, u64 offset, size_t size, int patch_every)
{
	u8 *code = malloc(size);
	bool ok;

	for (size_t i = 0; code && i < size; i++) {
		code[i] = (offset + i) * (offset + i) * 0x9e3779b97f4a7c15ULL >> 56;
		if (patch_every && !(i % patch_every))
			code[i]++;
	}
	ok = code && write_at(path, code, size, where);
	free(code);
	return ok;
}

static void image__init(struct image *image, const struct linked *linked, bool is_program)
{
	u64 quarter = page_size / 4, origin = linked->type == ET_EXEC ? page_addr(0) : 0;
	int nr = 0;

	memset(image, 0, sizeof(*image));
	for (; nr < 4 && linked->segments[nr].size; nr++) {
		image->phdrs[nr] = (Elf64_Phdr) {
			.p_type = PT_LOAD,
			.p_flags = linked->segments[nr].flags,
			.p_vaddr = origin + linked->segments[nr].vaddr * quarter,
			.p_offset = linked->segments[nr].offset * quarter,
			.p_filesz = linked->segments[nr].size * quarter,
		};
	}
	image->phdrs[nr].p_type = PT_DYNAMIC;
	image->phdrs[nr].p_offset = offsetof(struct image, dynamic);
	image->dynamic[0].d_tag = DT_FLAGS_1;
	image->dynamic[0].d_un.d_val = is_program ? /*DF_1_PIE=*/0x08000000 : 0;

	memcpy(image->ehdr.e_ident, ELFMAG, SELFMAG);
	image->ehdr.e_ident[EI_CLASS] = ELFCLASS64;
	image->ehdr.e_ident[EI_DATA] = htole16(1) == 1 ? ELFDATA2LSB : ELFDATA2MSB;
	image->ehdr.e_type = linked->type;
	image->ehdr.e_entry = origin + 3 * page_size;
	image->ehdr.e_phoff = offsetof(struct image, phdrs);
	image->ehdr.e_phentsize = sizeof(Elf64_Phdr);
	image->ehdr.e_phnum = nr + 1;
}

static bool image__write(const struct image *image)
{
	return write_code(elf_path, 0, 0, FILE_PAGES * page_size, /*patch_every=*/0) &&
	       write_at(elf_path, image, sizeof(*image), 0);
}

static bool make_root(void)
{
	char proc[PATH_MAX];

	strcpy(root, "/tmp/perf-test.XXXXXX");
	if (!mkdtemp(root))
		return false;

	scnprintf(elf_path, sizeof(elf_path), "%s/elf", root);
	scnprintf(proc, sizeof(proc), "%s/proc", root);
	return !chmod(root, 0755) && !mkdir(proc, 0) && !chmod(proc, 0755) &&
	       !mkdir(proc_path(""), 0) && !chmod(proc_path(""), 0755);
}

static int remove_one(const char *path, const struct stat *st __maybe_unused,
		      int type __maybe_unused, struct FTW *ftw __maybe_unused)
{
	return remove(path);
}

static void remove_root(void)
{
	nftw(root, remove_one, /*nopenfd=*/4, FTW_DEPTH | FTW_PHYS);
}

/* The path leads to another inode, with the same content. */
static bool replace_file(const struct image *image)
{
	return !rename(elf_path, proc_path("old")) && image__write(image);
}

enum {
	PROGRAM		= 1 << 0,
	/* What the memory holds, if not a true copy. */
	PATCHED		= 1 << 1,
	OTHER_CODE	= 1 << 2,
	MEMORY_DENIED	= 1 << 3,
	/* What has become of the file. */
	FILE_DENIED	= 1 << 4,
	REPLACED	= 1 << 5,
	TRUNCATED	= 1 << 6,
	NOT_ELF		= 1 << 7,
};

/*
 * A mapping is "START-END PERMS" and then "@PAGE" of the file, or another name.
 * A result is "START-END@PAGE" of the file or "START-END!REFUSAL".
 */
#define GNU_HEAD	"0-2 r--p @0,"
#define GNU_TAIL	"10-12 r--p @10,12-14 rw-p @11,"
#define LLD_TAIL	"9-10 r--p @7,10-11 rw-p @7,"

static const struct scan_case {
	const char *name;
	const struct linked *linked;
	int flags;
	const char *mappings, *expected;
} scan_cases[] = {
	{ "not moved", &gnu, PROGRAM, GNU_HEAD "2-10 r-xp @2," GNU_TAIL "20-24 rwxp,", "" },
	{ "middle", &gnu, PROGRAM, GNU_HEAD "2-4 r-xp @2,4-8 r-xp,8-10 r-xp @8," GNU_TAIL,
	  "4-8@4 " },
	{ "pieces", &gnu, 0, GNU_HEAD "2-4 r-xp,4-6 r-xp @4,6-10 r-xp," GNU_TAIL, "2-4@2 6-10@6 " },
	{ "past the end", &gnu, PROGRAM, GNU_HEAD "2-4 r-xp @2,4-12 r-xp [anon:x],12-14 rw-p @11,",
	  "4-10@4 " },
	{ "rounded outward", &gnu_no_pie, PROGRAM, "-4-12 r-xp /mnt/x (deleted),12-14 rw-p @11,",
	  "2-10@2 " },
	{ "every segment", &gnu, PROGRAM, "0-14 rwxp,", "2-10@2 " },
	{ "only data is left", &gnu, 0, "0-12 r-xp,12-14 rw-p @11,", "2-10@2 " },
	{ "only the header is left", &gnu, 0, GNU_HEAD "2-14 rwxp,", "2-10@2 " },
	{ "hugetlbfs", &gnu, 0, GNU_HEAD "2-10 r-xp /mnt/huge/x," GNU_TAIL, "2-10@2 " },
	{ "memfd", &gnu, 0, GNU_HEAD "2-10 r-xs /memfd:x (deleted)," GNU_TAIL, "2-10@2 " },
	{ "lld program", &lld, PROGRAM, "0-1 r--p @0,1-9 r-xp," LLD_TAIL, "1-9@0 " },
	{ "lld library", &lld, 0, "0-9 r-xp," LLD_TAIL, "1-9@0 " },
	{ "second text segment", &bolt, 0, "0-2 r-xp @0,3-4 rw-p @2,6-10 r-xp,", "6-10@3 " },
	{ "hot patches", &gnu, PATCHED, GNU_HEAD "2-10 r-xp," GNU_TAIL, "2-10@2 " },

	{ "JIT in a gap", &gap, 0, "0-4 r-xp @0,4-8 rwxp,19-21 rw-p @3,", "" },
	{ "merged with a JIT", &gap, 0, "-2-8 rwxp,19-21 rw-p @3,", "0-4@0 " },
	{ "other code", &gnu, PROGRAM | OTHER_CODE, GNU_HEAD "2-10 r-xp," GNU_TAIL, "2-10!2 " },
	{ "unloaded library", &gnu, 0, "2-10 r-xp,", "" },

	{ "no access, program", &gnu, PROGRAM | MEMORY_DENIED, "0-14 rwxp,", "2-10@2 " },
	{ "no access, lld", &lld, MEMORY_DENIED, "0-9 r-xp," LLD_TAIL, "1-9@0 " },
	{ "no access, two biases", &lld, MEMORY_DENIED, "0-10 r-xp,10-11 rw-p @7,", "" },
	{ "no access, file is only read", &gnu, MEMORY_DENIED, GNU_HEAD "2-10 rwxp,", "" },
	{ "no access, code among a JIT's", &gnu, MEMORY_DENIED, "2-4 rwxp,4-6 r-xp @4,6-9 rwxp,",
	  "" },
	{ "unreadable file", &gnu, FILE_DENIED, GNU_HEAD "2-10 r-xp," GNU_TAIL, "2-10!3 " },
	{ "replaced file", &gnu, REPLACED, GNU_HEAD "2-10 r-xp," GNU_TAIL, "2-10!4 " },
	{ "truncated file", &gnu, PROGRAM | TRUNCATED, GNU_HEAD "2-10 r-xp," GNU_TAIL, "2-10!5 " },
	{ "JIT below a data file", &gnu, NOT_ELF, "2-10 rwxp," GNU_TAIL, "" },
	{ "JIT below an unreadable file", &gnu, FILE_DENIED, "2-10 rwxp,10-12 r--p @10,", "" },
};

struct mapping {
	int start, end, pgoff;
	char perms[5], name[PATH_MAX];
	bool is_elf;
};

static bool parse_mapping(const char **text, struct mapping *m)
{
	const char *name;
	int len;

	if (sscanf(*text, "%d-%d %4s %n", &m->start, &m->end, m->perms, &len) != 3)
		return false;

	name = *text + len;
	len = strcspn(name, ",");
	*text = name + len + 1;
	m->is_elf = name[0] == '@';
	m->pgoff = m->is_elf ? atoi(name + 1) : 0;
	if (m->is_elf)
		strcpy(m->name, elf_path);
	else
		scnprintf(m->name, sizeof(m->name), "%.*s", len, name);
	return true;
}

static bool write_maps(const char *mappings, u64 ino)
{
	FILE *file = fopen(proc_path("maps"), "w");
	struct mapping m;

	while (file && parse_mapping(&mappings, &m)) {
		fprintf(file, "%" PRIx64 "-%" PRIx64 " %s %08x %s %" PRIu64 "   %s\n",
			page_addr(m.start), page_addr(m.end), m.perms, m.pgoff * page_size,
			m.is_elf ? "08:01" : "00:10", m.is_elf ? ino : m.name[0] == '/', m.name);
	}
	return file && !fchmod(fileno(file), 0644) && !fclose(file);
}

static bool write_memory(const struct scan_case *c)
{
	int patch_every = c->flags & OTHER_CODE ? 1 : c->flags & PATCHED ? 16 : 0;
	u64 quarter = page_size / 4;

	for (int i = 0; i < 4 && c->linked->segments[i].size; i++) {
		u64 addr = page_addr(0) + c->linked->segments[i].vaddr * quarter;

		if (!write_code(proc_path("mem"), addr, c->linked->segments[i].offset * quarter,
				c->linked->segments[i].size * quarter, patch_every))
			return false;
	}
	return true;
}

static bool spoil_file(const struct image *image, int flags)
{
	return !((flags & FILE_DENIED) && chmod(elf_path, 0)) &&
	       !((flags & REPLACED) && !replace_file(image)) &&
	       !((flags & NOT_ELF) && !write_at(elf_path, "data", 4, 0)) &&
	       !((flags & TRUNCATED) && truncate(elf_path, 3 * page_size));
}

static bool make_process(const struct scan_case *c)
{
	u64 auxv[] = { AT_PAGESZ, page_size, AT_ENTRY, page_addr(3), AT_NULL, 0 };
	struct image image;
	struct stat st;

	image__init(&image, c->linked, c->flags & PROGRAM);
	return image__write(&image) && !stat(elf_path, &st) && write_maps(c->mappings, st.st_ino) &&
	       write_memory(c) && write_at(proc_path("auxv"), auxv, sizeof(auxv), 0) &&
	       !((c->flags & PROGRAM) && symlink(elf_path, proc_path("exe"))) &&
	       !((c->flags & MEMORY_DENIED) && chmod(proc_path("mem"), 0)) &&
	       spoil_file(&image, c->flags);
}

#define RESULT_SIZE 256

static void add_result(char *result, u64 start, u64 end, u64 pgoff, u32 flags, const char *name)
{
	int refusal = moved_text_refusal__from_flags(flags);
	size_t len = strlen(result);

	if (refusal || !strcmp(name, elf_path)) {
		scnprintf(result + len, RESULT_SIZE - len, "%d-%d%c%d ", addr_page(start),
			  addr_page(end), refusal ? '!' : '@', refusal ?: (int)(pgoff / page_size));
	}
}

static int add_piece(const struct perf_record_mmap2 *piece, void *result)
{
	add_result(result, piece->start, piece->start + piece->len, piece->pgoff, piece->flags,
		   piece->filename);
	return 0;
}

static bool check_result(const char *name, const char *result, const char *expected)
{
	if (strcmp(result, expected))
		pr_debug("%s: got '%s', expected '%s'\n", name, result, expected);
	return !strcmp(result, expected);
}

static int test__scan(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	int ret = TEST_OK;

	moved_text__enabled = true;
	for (const struct scan_case *c = scan_cases; c < scan_cases + ARRAY_SIZE(scan_cases); c++) {
		char result[RESULT_SIZE] = "no process";
		struct moved_text_scan scan = {};

		if (make_root() && make_process(c)) {
			/* Nothing is denied to root. For other users this does nothing. */
			int fsuid = setfsuid(NOBODY);

			result[0] = '\0';
			moved_text_scan__read(&scan, root, PID);
			moved_text_scan__find(&scan, root, PID, add_piece, result);
			moved_text_scan__exit(&scan);
			setfsuid(fsuid);
		}
		remove_root();
		if (!check_result(c->name, result, c->expected))
			ret = TEST_FAIL;
	}
	return ret;
}

/* Besides mappings there is "exec", and "fork" to go on in the child. */
#define EXEC "exec,2-10 r-xp @2,100-104 r-xp /lib/ld.so,"

static const struct scan_case event_cases[] = {
	{ "middle", &gnu, PROGRAM, EXEC "4-8 rwxp //anon,4-8 r-xp //anon,", "2-4@2 4-8@4 8-10@8 " },
	{ "rounded outward", &gnu_no_pie, PROGRAM, EXEC "-4-12 r-xp /mnt/x (deleted),", "2-10@2 " },
	{ "filled as data", &gnu, PROGRAM, EXEC "2-10 rw-p //anon,2-10 r-xp //anon,", "2-10@2 " },
	{ "lld", &lld, PROGRAM, "exec,1-9 r-xp @0,4-12 r-xp //anon,", "1-4@0 4-9@3 " },
	{ "executable stack", &gnu, PROGRAM,
	  "exec,200-210 rwxp [stack],2-10 r-xp @2,2-10 r-xp //anon,", "2-10@2 " },
	{ "second text segment", &bolt, PROGRAM, "exec,0-2 r-xp @0,6-10 r-xp @3,6-10 r-xp //anon,",
	  "0-2@0 6-10@3 " },
	{ "in a child", &gnu, PROGRAM, EXEC "fork,2-10 r-xp //anon,", "2-10@2 " },

	/* The first mapping of a file reserves the room for all of it. */
	{ "JIT in a gap", &gap, PROGRAM, "exec,0-21 r-xp @0,4-21 rwxp //anon,", "0-4@0 " },
	{ "JIT over a second mapping", &gnu, PROGRAM, EXEC "40-44 r-xp @2,40-44 rwxp //anon,",
	  "2-10@2 40-44!1 " },
	{ "library", &gnu, 0, "exec,50-60 r-xp /bin/x,2-10 r-xp @2,2-10 r-xp //anon,", "2-10!1 " },
	{ "library, program's event lost", &gnu, 0, EXEC "2-10 r-xp //anon,", "2-10!1 " },
	{ "after an exec", &gnu, PROGRAM, EXEC "exec,50-60 r-xp /bin/x,2-10 r-xp //anon,",
	  "2-10!1 " },
	{ "exec not seen", &gnu, PROGRAM, "2-10 r-xp @2,2-10 r-xp //anon,", "2-10!1 " },
	{ "another file", &gnu, PROGRAM, EXEC "2-10 r-xp /lib/x.so,", "" },
	{ "other code", &gnu, PROGRAM | OTHER_CODE, EXEC "2-10 r-xp //anon,", "2-10!2 " },
	{ "replaced file", &gnu, PROGRAM | REPLACED, EXEC "2-10 r-xp //anon,", "2-10!4 " },
	{ "truncated file", &gnu, PROGRAM | TRUNCATED, EXEC "2-10 r-xp //anon,", "2-10!5 " },
};

static bool parse_event(const char **text, union perf_event *event, pid_t *pid,
			const struct stat *st)
{
	struct mapping m;

	memset(event, 0, sizeof(*event));
	if (!strncmp(*text, "exec,", 5)) {
		event->header.type = PERF_RECORD_COMM;
		event->header.misc = PERF_RECORD_MISC_COMM_EXEC;
		event->comm.pid = *pid;
		event->comm.tid = *pid;
		*text += 5;
	} else if (!strncmp(*text, "fork,", 5)) {
		event->fork = (struct perf_record_fork) {
			.header.type = PERF_RECORD_FORK,
			.ppid = PID, .ptid = PID, .pid = CHILD_PID, .tid = CHILD_PID,
		};
		*pid = CHILD_PID;
		*text += 5;
	} else if (parse_mapping(text, &m)) {
		event->header.type = PERF_RECORD_MMAP2;
		event->mmap2.pid = *pid;
		event->mmap2.tid = *pid;
		event->mmap2.start = page_addr(m.start);
		event->mmap2.len = (m.end - m.start) * page_size;
		event->mmap2.pgoff = m.pgoff * page_size;
		event->mmap2.prot = PROT_READ | (m.perms[2] == 'x' ? PROT_EXEC : 0);
		event->mmap2.maj = major(st->st_dev);
		event->mmap2.min = minor(st->st_dev);
		event->mmap2.ino = m.is_elf ? st->st_ino : 0;
		strcpy(event->mmap2.filename, m.name);
	} else {
		return false;
	}
	return true;
}

static int add_map(struct map *map, void *result)
{
	add_result(result, map__start(map), map__end(map), map__pgoff(map), map__flags(map),
		   dso__long_name(map__dso(map)));
	return 0;
}

static bool run_events(const struct scan_case *c, const struct stat *st)
{
	struct perf_sample sample = { .cpumode = PERF_RECORD_MISC_USER };
	const char *text = c->mappings;
	char result[RESULT_SIZE] = "";
	union perf_event event;
	struct machine machine;
	struct thread *thread;
	pid_t pid = PID;
	bool refused;

	if (machine__init(&machine, "", HOST_KERNEL_ID))
		return false;

	while (parse_event(&text, &event, &pid, st)) {
		/* As perf record marks it, if it has seen the bytes. */
		if ((c->flags & OTHER_CODE) && !*text)
			event.mmap2.flags = moved_text_refusal__to_flags(MOVED_TEXT__DIFFERS);
		machine__process_event(&machine, &event, &sample);
	}

	thread = machine__findnew_thread(&machine, pid, pid);
	maps__for_each_map(thread__maps(thread), add_map, result);
	refused = moved_text__refusal(thread, page_addr(3));
	thread__put(thread);
	machine__delete_threads(&machine);
	machine__exit(&machine);
	return check_result(c->name, result, c->expected) && refused == !!strstr(result, "2-10!");
}

static int test__events(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	int ret = TEST_OK;

	moved_text__enabled = true;
	for (size_t i = 0; i < ARRAY_SIZE(event_cases); i++) {
		const struct scan_case *c = &event_cases[i];
		struct image image;
		struct stat st;

		image__init(&image, c->linked, c->flags & PROGRAM);
		if (!make_root() || !image__write(&image) || stat(elf_path, &st) ||
		    !spoil_file(&image, c->flags) || !run_events(c, &st)) {
			pr_debug("%s: failed\n", c->name);
			ret = TEST_FAIL;
		}
		remove_root();
	}
	return ret;
}

static int read_layout(struct elf_layout *layout)
{
	int err, fd = elf_layout__open(elf_path);

	if (fd < 0)
		return fd;

	err = elf_layout__read(layout, fd);
	close(fd);
	return err;
}

static int check_bad_files(void)
{
	const struct {
		Elf32_Ehdr ehdr;
		Elf32_Phdr phdr;
	} big_endian_32 = {
		.ehdr = {
			.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2MSB },
			.e_type = htobe16(ET_EXEC), .e_phoff = htobe32(sizeof(Elf32_Ehdr)),
			.e_phentsize = htobe16(sizeof(Elf32_Phdr)), .e_phnum = htobe16(1),
		},
		.phdr = {
			.p_type = htobe32(PT_LOAD), .p_flags = htobe32(PF_X),
			.p_vaddr = htobe32(0x10000000), .p_filesz = htobe32(80),
		},
	};
	struct elf_layout layout;
	struct image image;

	TEST_ASSERT_VAL("write", write_at(elf_path, &big_endian_32, sizeof(big_endian_32), 0));
	TEST_ASSERT_VAL("foreign file", !read_layout(&layout) && layout.is_program &&
			!layout.is_64_bit && layout.segments[0].exec &&
			layout.segments[0].vaddr == 0x10000000 && layout.segments[0].size == 80);

	/* Whatever a byte of the headers is set to, no segment lies outside the file. */
	image__init(&image, &gnu, /*is_program=*/true);
	TEST_ASSERT_VAL("write", image__write(&image));
	for (size_t i = 0; i < 2 * sizeof(image); i++) {
		struct image bad = image;

		((u8 *)&bad)[i / 2] = i % 2 ? 0xff : 0;
		TEST_ASSERT_VAL("write", write_at(elf_path, &bad, sizeof(bad), 0));
		if (read_layout(&layout))
			continue;

		for (unsigned int j = 0; j < layout.nr_segments; j++) {
			const struct elf_segment *seg = &layout.segments[j];

			TEST_ASSERT_VAL("bad segment", seg->start < seg->end &&
					seg->offset < FILE_PAGES * page_size &&
					seg->size <= FILE_PAGES * page_size - seg->offset);
		}
	}

	for (int size = sizeof(image); size >= 0; size--) {
		TEST_ASSERT_VAL("truncate", !truncate(elf_path, size));
		TEST_ASSERT_EQUAL("truncated file", read_layout(&layout), -ENOEXEC);
	}

	TEST_ASSERT_VAL("mkfifo", !unlink(elf_path) && !mkfifo(elf_path, 0600));
	TEST_ASSERT_EQUAL("FIFO", read_layout(&layout), -ENOEXEC);
	return TEST_OK;
}

static int test__bad_files(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	int ret = make_root() ? check_bad_files() : TEST_FAIL;

	remove_root();
	return ret;
}

static struct test_case tests__moved_text[] = {
	TEST_CASE("Moved text in /proc", scan),
	TEST_CASE("Moved text in events", events),
	TEST_CASE("Moved text and unusual ELF files", bad_files),
	{ .name = NULL, }
};

struct test_suite suite__moved_text = {
	.desc = "Moved text",
	.test_cases = tests__moved_text,
};
