// SPDX-License-Identifier: GPL-2.0
/* The two sources of a machine's JIT names: its recording, and the files in /tmp. */
#include "names.h"

#include <stdlib.h>
#include <unistd.h>
#include <linux/zalloc.h>

#include "first-pass.h"
#include "format-1.h"
#include "intlist.h"
#include "perf-map/file.h"
#include "perf-map/reader.h"
#include "records.h"
#include "session.h"

struct jit_names *jit_names__new(struct machine *machine)
{
	struct jit_names *names = zalloc(sizeof(*names));

	if (names) {
		mutex_init(&names->lock);
		names->machine = machine;
	}
	return names;
}

void jit_names__delete(struct jit_names *names)
{
	if (names) {
		jit_names__delete_dumps(names);
		saved_names__exit(&names->saved);
		intlist__delete(names->live_by_inode);
		free(names->settled);
		mutex_destroy(&names->lock);
	}
	free(names);
}

void jit_names__begin(struct perf_session *session)
{
	if (session->machines.host.jit_names && perf_session__can_read_ahead(session))
		session->machines.host.jit_names->ahead = session;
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
	/* What came out of a pipe is whole up to any point at which it ends. */
	if (!perf_data__is_pipe(names->ahead->data))
		saved_names__end(&names->saved);
	format_1__read(names->machine, &names->saved);
	return &names->saved;
}

struct perf_map_reader *saved_process__live(struct saved_process *process)
{
	const struct process_facts *facts = &process->facts;
	struct perf_map_site *site;
	struct proc_info now;

	if (process->has_live)
		return process->live;

	/* The file adds what was written later, unless it was refused or may be another's. */
	process->has_live = true;
	if (facts->start_time && (facts->refusal[0] || (proc_info__read(&now, facts->pid) &&
							now.start_time != facts->start_time)))
		return NULL;

	process->live = perf_map_reader__new(facts->pid);
	if (!process->live || !facts->start_time)
		return process->live;

	site = &perf_map_reader__file(process->live)->site;
	site->info = (struct proc_info){
		.nspid = facts->pid, .start_time = facts->start_time,
		.uid = facts->uid, .fsuid = facts->fsuid,
	};
	site->is_known = true;
	site->is_pinned = true;
	perf_map_site__refresh(site);
	return process->live;
}

struct perf_map_reader *jit_names__share(struct jit_names *names, struct perf_map_reader *live)
{
	struct int_node *node = NULL;
	struct stat st;
	/* Each process has to be trusted with the file by itself. */
	int fd = perf_map_site__open(&perf_map_reader__file(live)->site, &st);

	if (fd < 0)
		return live;

	close(fd);
	if (!names->live_by_inode)
		names->live_by_inode = intlist__new(NULL);
	if (names->live_by_inode)
		node = intlist__findnew(names->live_by_inode, st.st_ino);
	if (!node)
		return live;

	if (!node->priv || !perf_map_reader__file(node->priv)->version.exists ||
	    perf_map_reader__file(node->priv)->version.dev != st.st_dev ||
	    perf_map_reader__file(node->priv)->version.ino != st.st_ino)
		node->priv = live;
	return node->priv;
}
