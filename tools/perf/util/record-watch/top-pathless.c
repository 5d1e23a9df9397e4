// SPDX-License-Identifier: GPL-2.0
/* ELF files with no path in perf top, which meets a sample while its process lives. */
#include "top-pathless.h"

#include <errno.h>
#include <unistd.h>
#include <linux/perf_event.h>

#include "build-id.h"
#include "debug.h"
#include "dso.h"
#include "event.h"
#include "machine.h"
#include "map-kind.h"
#include "map.h"
#include "maps.h"
#include "pathless-cache.h"
#include "proc/lost-path.h"
#include "proc/mapped-file.h"
#include "sample.h"
#include "thread.h"

static void take_file(struct map *map, pid_t pid)
{
	struct dso *dso = map__dso(map);
	struct mapped_file file = {
		.pid = pid,
		.start = map__start(map),
		.end = map__end(map),
		.name = dso__long_name(dso),
		.ino = dso__has_build_id(dso) ? 0 : dso__id(dso)->ino,
		.bid = *dso__bid(dso),
	};
	int fd = mapped_file__open_elf(&file, /*search=*/true);

	if (build_id__is_defined(&file.bid)) {
		errno = fd < 0 ? -fd : -pathless_cache__add(fd, file.name, &file.bid);
		if (errno)
			pr_debug("Could not save %s: %m\n", file.name);
		dso__set_build_id(dso, &file.bid);
	}
	if (fd >= 0)
		close(fd);
}

static void visit(struct thread *thread, u64 addr)
{
	struct map *map = maps__find(thread__maps(thread), addr);

	if (map && !dso__hit(map__dso(map))) {
		dso__set_hit(map__dso(map));
		if (map_name__is_deleted(dso__long_name(map__dso(map))))
			take_file(map, thread__pid(thread));
	}
	map__put(map);
}

void top_pathless__sample(struct machine *machine, const struct perf_sample *sample)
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
		visit(thread, sample->ip);

	/* Symbols are loaded once, and a caller may be the first to need them. */
	for (u64 i = 0; chain && i < chain->nr; i++) {
		if (chain->ips[i] >= PERF_CONTEXT_MAX)
			in_user = chain->ips[i] == PERF_CONTEXT_USER;
		else if (in_user)
			visit(thread, chain->ips[i]);
	}
	thread__put(thread);
}
