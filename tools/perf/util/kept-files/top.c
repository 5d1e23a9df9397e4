// SPDX-License-Identifier: GPL-2.0
/*
 * perf top meets a sample while its process lives, and loads the file's symbols at once.
 * So it holds nothing, and keeps only a file that not even that process finds at its path.
 */
#include "top.h"

#include <sys/stat.h>
#include <unistd.h>
#include <linux/perf_event.h>

#include "dso.h"
#include "event.h"
#include "held.h"
#include "machine.h"
#include "map-kind.h"
#include "map.h"
#include "maps.h"
#include "proc/open.h"
#include "sample.h"
#include "thread.h"

static bool is_at_its_own_path(const struct held_file *file, pid_t pid)
{
	int handle = proc__handle_in_root(pid, file->path, /*flags=*/0);
	bool is_there = false;
	struct stat st;

	if (handle >= 0) {
		is_there = !file->id.size && !fstat(handle, &st) && held_file__is(file, &st);
		close(handle);
	}
	return is_there || held_file__is_at_path(file);
}

/* Returns whether the dso may stand for more: another member, or the inode's next file. */
static bool keep_if_lost(struct machine *machine, struct map *map, pid_t pid)
{
	enum held_result result = HELD__NOT_ELF;
	struct perf_record_mmap2 event;
	struct held_file file;
	bool has_more = false;

	map__to_event(map, pid, &event);
	if (held_file__init(&file, &event, /*time=*/0) && !kept_cache__has(&file.id.bid))
		result = held_file__open(&file, pid, map__start(map), map__end(map),
					 /*search=*/true);

	if ((result == HELD__OPEN || result == HELD__OUT_OF_REACH) &&
	    !is_at_its_own_path(&file, pid)) {
		held_file__keep(&file, /*has_cache=*/true);
		has_more = kept_files__add_late(machine, &file.id);
		/* Nobody would tell when the entry ends. One that gives a cause names nothing. */
		if (!file.id.why_not)
			kept_files__remove_newest(machine, file.id.ino);
	}
	held_file__exit(&file);
	return has_more;
}

static void visit(struct machine *machine, struct thread *thread, u64 addr)
{
	struct map *map = maps__find(thread__maps(thread), addr);
	struct dso *dso = map ? map__dso(map) : NULL;

	if (dso && !dso__hit(dso) &&
	    (!map_kind__is_file(map__kind(map)) || dso__long_name(dso)[0] != '/' ||
	     !keep_if_lost(machine, map, thread__pid(thread))))
		dso__set_hit(dso);
	map__put(map);
}

void kept_files__top_sample(struct machine *machine, const struct perf_sample *sample)
{
	const struct ip_callchain *chain = sample->callchain;
	bool in_user = sample->cpumode == PERF_RECORD_MISC_USER;
	struct thread *thread;

	if (!in_user && !(chain && sample->cpumode == PERF_RECORD_MISC_KERNEL))
		return;

	thread = machine__findnew_thread(machine, sample->pid, sample->tid);
	if (!thread)
		return;

	if (in_user)
		visit(machine, thread, sample->ip);

	/* Symbols are loaded once, and a caller may be the first to need them. */
	for (u64 i = 0; chain && i < chain->nr; i++) {
		if (chain->ips[i] >= PERF_CONTEXT_MAX)
			in_user = chain->ips[i] == PERF_CONTEXT_USER;
		else if (in_user)
			visit(machine, thread, chain->ips[i]);
	}
	thread__put(thread);
}
