// SPDX-License-Identifier: GPL-2.0
/* Layouts of moved text in a made-up /proc. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>
#include <internal/lib.h>
#include <linux/kernel.h>

#include "moved-text-case.h"
#include "tests.h"
#include "util/event.h"
#include "util/moved-text/scan.h"

#define NOBODY		65534
#define GNU_HEAD	"0-2 r--p @0,"
#define GNU_TAIL	"10-12 r--p @10,12-14 rw-p @11,"
#define LLD_TAIL	"9-10 r--p @7,10-11 rw-p @7,"

static const struct moved_text_case cases[] = {
	{ "not moved", &layout__gnu, PROGRAM, GNU_HEAD "2-10 r-xp @2," GNU_TAIL "20-24 rwxp,", "" },
	{ "middle", &layout__gnu, PROGRAM, GNU_HEAD "2-4 r-xp @2,4-8 r-xp,8-10 r-xp @8," GNU_TAIL,
	  "2-10@2 " },
	{ "around a hole", &layout__gnu, PROGRAM,
	  GNU_HEAD "2-4 r-xp,6-8 r-xp @6,8-10 r-xp," GNU_TAIL, "2-4@2 6-10@6 " },
	{ "pieces", &layout__gnu, 0, GNU_HEAD "2-4 r-xp,4-6 r-xp @4,6-10 r-xp," GNU_TAIL,
	  "2-10@2 " },
	{ "past the end", &layout__gnu, PROGRAM,
	  GNU_HEAD "2-4 r-xp @2,4-12 r-xp [anon:x],12-14 rw-p @11,", "2-10@2 " },
	{ "rounded outward", &layout__gnu_no_pie, PROGRAM,
	  "-4-12 r-xp /mnt/x (deleted),12-14 rw-p @11,", "2-10@2 " },
	{ "every segment", &layout__gnu, PROGRAM, "0-14 rwxp,", "2-10@2 " },
	{ "only data is left", &layout__gnu, 0, "0-12 r-xp,12-14 rw-p @11,", "2-10@2 " },
	{ "only the header is left", &layout__gnu, 0, GNU_HEAD "2-14 rwxp,", "2-10@2 " },
	{ "hugetlbfs", &layout__gnu, 0, GNU_HEAD "2-10 r-xp /mnt/huge/x," GNU_TAIL, "2-10@2 " },
	{ "memfd", &layout__gnu, 0, GNU_HEAD "2-10 r-xs /memfd:x (deleted)," GNU_TAIL, "2-10@2 " },
	{ "lld program", &layout__lld, PROGRAM, "0-1 r--p @0,1-9 r-xp," LLD_TAIL, "1-9@0 " },
	{ "lld library", &layout__lld, 0, "0-9 r-xp," LLD_TAIL, "1-9@0 " },
	{ "second text segment", &layout__bolt, 0, "0-2 r-xp @0,3-4 rw-p @2,6-10 r-xp,",
	  "6-10@3 " },
	{ "hot patches", &layout__gnu, PATCHED, GNU_HEAD "2-10 r-xp," GNU_TAIL, "2-10@2 " },

	{ "JIT in a gap", &layout__gap, 0, "0-4 r-xp @0,4-8 rwxp,19-21 rw-p @3,", "" },
	{ "merged with a JIT", &layout__gap, 0, "-2-8 rwxp,19-21 rw-p @3,", "0-4@0 " },
	{ "other code", &layout__gnu, PROGRAM | OTHER_CODE, GNU_HEAD "2-10 r-xp," GNU_TAIL,
	  "2-10!2 " },
	{ "unloaded library", &layout__gnu, 0, "2-10 r-xp,", "" },

	{ "no access, program", &layout__gnu, PROGRAM | MEMORY_DENIED, "0-14 rwxp,", "2-10@2 " },
	{ "no access, lld", &layout__lld, MEMORY_DENIED, "0-9 r-xp," LLD_TAIL, "1-9@0 " },
	{ "no access, two biases", &layout__lld, MEMORY_DENIED, "0-10 r-xp,10-11 rw-p @7,", "" },
	{ "no access, file is only read", &layout__gnu, MEMORY_DENIED, GNU_HEAD "2-10 rwxp,", "" },
	{ "no access, code among a JIT's", &layout__gnu, MEMORY_DENIED,
	  "2-4 rwxp,4-6 r-xp @4,6-9 rwxp,", "" },
	{ "unreadable file", &layout__gnu, FILE_DENIED, GNU_HEAD "2-10 r-xp," GNU_TAIL, "2-10!3 " },
	{ "replaced file", &layout__gnu, REPLACED, GNU_HEAD "2-10 r-xp," GNU_TAIL, "2-10!4 " },
	{ "truncated file", &layout__gnu, PROGRAM | TRUNCATED, GNU_HEAD "2-10 r-xp," GNU_TAIL,
	  "2-10!5 " },
	{ "JIT below a data file", &layout__gnu, NOT_ELF, "2-10 rwxp," GNU_TAIL, "" },
	{ "JIT below an unreadable file", &layout__gnu, FILE_DENIED, "2-10 rwxp,10-12 r--p @10,",
	  "" },
};

static const char *proc_path(const struct case_run *run, const char *name)
{
	static char path[PATH_MAX];

	scnprintf(path, sizeof(path), "%s/proc/%d/%s", run->elf.dir, CASE_PID, name);
	return path;
}

static bool make_dir(const char *path)
{
	return !mkdir(path, 0) && !chmod(path, 0755);
}

static bool write_maps(const struct case_run *run)
{
	FILE *file = fopen(proc_path(run, "maps"), "w");
	const char *text = run->c->mappings;
	struct case_mapping m;

	while (file && case_run__parse(run, &text, &m)) {
		fprintf(file, "%" PRIx64 "-%" PRIx64 " %s %08x %s %" PRIu64 "   %s\n",
			made_up__page_addr(m.start), made_up__page_addr(m.end), m.perms,
			m.pgoff * page_size, m.is_elf ? "08:01" : "00:10",
			m.is_elf ? run->ino : m.name[0] == '/', m.name);
	}
	return file && !fchmod(fileno(file), 0644) && !fclose(file);
}

static bool write_memory(const struct case_run *run)
{
	int patch_every = run->c->flags & OTHER_CODE ? 1 : run->c->flags & PATCHED ? 16 : 0;
	const struct made_up_layout *layout = run->c->layout;
	u64 quarter = page_size / 4;

	for (int i = 0; i < 4 && layout->segments[i].size; i++) {
		u64 addr = made_up__page_addr(0) + layout->segments[i].vaddr * quarter;

		if (!made_up__write_code(proc_path(run, "mem"), addr,
					 layout->segments[i].offset * quarter,
					 layout->segments[i].size * quarter, patch_every))
			return false;
	}
	return true;
}

static bool make_process(const struct case_run *run)
{
	u64 auxv[] = { AT_PAGESZ, page_size, AT_ENTRY, made_up__page_addr(3), AT_NULL, 0 };
	char proc[PATH_MAX];

	scnprintf(proc, sizeof(proc), "%s/proc", run->elf.dir);
	return make_dir(proc) && make_dir(proc_path(run, "")) && write_maps(run) &&
	       write_memory(run) &&
	       made_up__write_at(proc_path(run, "auxv"), auxv, sizeof(auxv), 0) &&
	       !((run->c->flags & PROGRAM) && symlink(run->elf.path, proc_path(run, "exe"))) &&
	       !((run->c->flags & MEMORY_DENIED) && chmod(proc_path(run, "mem"), 0));
}

static bool run_scan(struct case_run *run)
{
	struct moved_text_scan scan = {};
	int fsuid;

	if (!make_process(run))
		return false;

	/* Nothing is denied to root. For other users this does nothing. */
	fsuid = setfsuid(NOBODY);
	moved_text_scan__read(&scan, run->elf.dir, CASE_PID);
	moved_text_scan__find(&scan, run->elf.dir, CASE_PID);
	for (size_t i = 0; i < scan.nr_found; i++) {
		const struct perf_record_mmap2 *record = scan.found[i];

		case_run__add_result(run, record->start, record->start + record->len, record->pgoff,
				     record->flags, record->filename);
	}
	moved_text_scan__exit(&scan);
	setfsuid(fsuid);
	return true;
}

static int test__moved_text_scan(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	return moved_text_cases__run(cases, ARRAY_SIZE(cases), run_scan);
}

DEFINE_SUITE("Moved text in /proc", moved_text_scan);
