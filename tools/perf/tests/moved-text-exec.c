// SPDX-License-Identifier: GPL-2.0
/* Layouts of moved text, as the events of a recording. */
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <internal/lib.h>
#include <linux/kernel.h>

#include "moved-text-case.h"
#include "tests.h"
#include "util/dso.h"
#include "util/event.h"
#include "util/machine.h"
#include "util/map.h"
#include "util/maps.h"
#include "util/moved-text/marks.h"
#include "util/sample.h"
#include "util/thread.h"

#define CHILD_PID (CASE_PID + 1)

/* Besides mappings there is "exec", and "fork" to go on in the child. r-xf is a correction. */
#define EXEC "exec,2-10 r-xp @2,100-104 r-xp /lib/ld.so,"

static const struct moved_text_case cases[] = {
	{ "middle", &layout__gnu, PROGRAM, EXEC "4-8 rwxp //anon,4-8 r-xp //anon,",
	  "2-4@2 4-8@4 8-10@8 " },
	{ "rounded outward", &layout__gnu_no_pie, PROGRAM, EXEC "-4-12 r-xp /mnt/x (deleted),",
	  "2-10@2 " },
	{ "filled as data", &layout__gnu, PROGRAM, EXEC "2-10 rw-p //anon,2-10 r-xp //anon,",
	  "2-10@2 " },
	{ "lld", &layout__lld, PROGRAM, "exec,1-9 r-xp @0,4-12 r-xp //anon,", "1-4@0 4-9@3 " },
	{ "executable stack", &layout__gnu, PROGRAM,
	  "exec,200-210 rwxp [stack],2-10 r-xp @2,2-10 r-xp //anon,", "2-10@2 " },
	{ "second text segment", &layout__bolt, PROGRAM,
	  "exec,0-2 r-xp @0,6-10 r-xp @3,6-10 r-xp //anon,", "0-2@0 6-10@3 " },
	{ "in a child", &layout__gnu, PROGRAM, EXEC "fork,2-10 r-xp //anon,", "2-10@2 " },

	/* The first mapping of a file reserves the room for all of it. */
	{ "JIT in a gap", &layout__gap, PROGRAM, "exec,0-21 r-xp @0,4-21 rwxp //anon,", "0-4@0 " },
	{ "JIT over a second mapping", &layout__gnu, PROGRAM,
	  EXEC "40-44 r-xp @2,40-44 rwxp //anon,", "2-10@2 40-44!1 " },
	{ "library", &layout__gnu, 0, "exec,50-60 r-xp /bin/x,2-10 r-xp @2,2-10 r-xp //anon,",
	  "2-10!1 " },
	{ "library, program's event lost", &layout__gnu, 0, EXEC "2-10 r-xp //anon,", "2-10!1 " },
	{ "after an exec", &layout__gnu, PROGRAM, EXEC "exec,50-60 r-xp /bin/x,2-10 r-xp //anon,",
	  "2-10!1 " },
	{ "exec not seen", &layout__gnu, PROGRAM, "2-10 r-xp @2,2-10 r-xp //anon,", "2-10!1 " },
	{ "another file", &layout__gnu, PROGRAM, EXEC "2-10 r-xp /lib/x.so,", "" },
	{ "other code", &layout__gnu, PROGRAM | OTHER_CODE, EXEC "2-10 r-xp //anon,", "2-10!2 " },
	{ "replaced file", &layout__gnu, PROGRAM | REPLACED, EXEC "2-10 r-xp //anon,", "2-10!4 " },
	{ "correction", &layout__gnu, 0, "2-10 r-xp //anon,2-10 r-xf @2,", "2-10@2 " },
	{ "correction, replaced file", &layout__gnu, REPLACED, "2-10 r-xp //anon,2-10 r-xf @2,",
	  "2-10!4 " },
	{ "truncated file", &layout__gnu, PROGRAM | TRUNCATED, EXEC "2-10 r-xp //anon,",
	  "2-10!5 " },
};

static bool parse_event(const struct case_run *run, const char **text, union perf_event *event,
			pid_t *pid)
{
	struct case_mapping m;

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
			.ppid = CASE_PID, .ptid = CASE_PID, .pid = CHILD_PID, .tid = CHILD_PID,
		};
		*pid = CHILD_PID;
		*text += 5;
	} else if (case_run__parse(run, text, &m)) {
		event->header.type = PERF_RECORD_MMAP2;
		event->mmap2.pid = *pid;
		event->mmap2.tid = *pid;
		event->mmap2.start = made_up__page_addr(m.start);
		event->mmap2.len = (m.end - m.start) * page_size;
		event->mmap2.pgoff = m.pgoff * page_size;
		event->mmap2.prot = PROT_READ | (m.perms[2] == 'x' ? PROT_EXEC : 0);
		event->mmap2.flags = m.perms[3] == 'f' ? MOVED_TEXT__CORRECTION : 0;
		event->mmap2.maj = major(run->dev);
		event->mmap2.min = minor(run->dev);
		event->mmap2.ino = m.is_elf ? run->ino : 0;
		strcpy(event->mmap2.filename, m.name);
	} else {
		return false;
	}
	return true;
}

static int add_map(struct map *map, void *run)
{
	case_run__add_result(run, map__start(map), map__end(map), map__pgoff(map), map__flags(map),
			     dso__long_name(map__dso(map)));
	return 0;
}

static bool run_events(struct case_run *run)
{
	struct perf_sample sample = { .cpumode = PERF_RECORD_MISC_USER };
	const char *text = run->c->mappings;
	union perf_event event;
	struct machine machine;
	struct thread *thread;
	pid_t pid = CASE_PID;

	if (machine__init(&machine, "", HOST_KERNEL_ID))
		return false;

	while (parse_event(run, &text, &event, &pid)) {
		/* As perf record marks it, if it has seen the bytes. */
		if ((run->c->flags & OTHER_CODE) && !*text)
			event.mmap2.flags = moved_text_refusal__to_flags(MOVED_TEXT__DIFFERS);
		machine__process_event(&machine, &event, &sample);
	}

	thread = machine__findnew_thread(&machine, pid, pid);
	maps__for_each_map(thread__maps(thread), add_map, run);
	thread__put(thread);
	machine__delete_threads(&machine);
	machine__exit(&machine);
	return true;
}

static int test__moved_text_exec(struct test_suite *test __maybe_unused, int subtest __maybe_unused)
{
	return moved_text_cases__run(cases, ARRAY_SIZE(cases), run_events);
}

DEFINE_SUITE("Moved text in events", moved_text_exec);
