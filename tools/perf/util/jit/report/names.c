// SPDX-License-Identifier: GPL-2.0
/* The state of a machine's JIT names, and the reading of those that its recording has. */
#include "names.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <linux/zalloc.h>

#include "jit/saved.h"
#include "process.h"
#include "session.h"

struct jit_names *jit_names__new(struct machine *machine)
{
	struct jit_names *names = zalloc(sizeof(*names));

	if (names) {
		mutex_init(&names->lock);
		jit_functions__init(names);
		names->machine = machine;
	}
	return names;
}

void jit_names__delete(struct jit_names *names)
{
	if (!names)
		return;

	jit_functions__exit(names);
	for (int source = 0; source < JIT_SOURCE__NR; source++) {
		if (jit_reporter(source)->exit)
			jit_reporter(source)->exit(names);
	}
	saved_names__exit(&names->saved);
	free(names->cache);
	mutex_destroy(&names->lock);
	free(names);
}

void jit_names__begin(struct perf_session *session)
{
	struct jit_names *names = session->machines.host.jit_names;
	struct stat st;

	/* A recording in the format of a pipe can be in a file too. */
	if (names && !fstat(perf_data__fd(session->data), &st) && S_ISREG(st.st_mode))
		names->ahead = session;
}

void jit_names__event(struct perf_session *session, const union perf_event *event)
{
	struct jit_names *names = session->machines.host.jit_names;
	struct names_reader in;
	enum names_kind kind = names_reader__open(&in, event);

	if (!names)
		return;

	mutex_lock(&names->lock);
	names->has_met_records |= kind == NAMES__PROCESS;
	if (kind == NAMES__CLOCK)
		names->clock = names_reader__number(&in);
	if (!names->ahead)
		saved_names__read_record(&names->saved, event);
	mutex_unlock(&names->lock);
}

void jit_names__finished_init(struct perf_session *session)
{
	if (session->machines.host.jit_names)
		session->machines.host.jit_names->is_past_init = true;
}

static int read_record(void *saved, union perf_event *event)
{
	saved_names__read_record(saved, event);
	return 0;
}

struct saved_names *jit_names__saved(struct jit_names *names)
{
	if (names->has_read_saved || !names->ahead)
		return &names->saved;

	names->has_read_saved = true;
	perf_session__visit_jit_records(names->ahead, read_record, &names->saved);
	/* A pipe may end at any point, so a listing with no last record is not damaged. */
	if (!perf_data__is_pipe(names->ahead->data))
		saved_names__end(&names->saved);
	return &names->saved;
}

u64 jit_names__time(struct jit_names *names, u64 time)
{
	return time == TIME_LATEST && jit_names__saved(names)->has_clock ? names->clock : time;
}
