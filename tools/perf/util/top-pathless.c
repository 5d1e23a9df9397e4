// SPDX-License-Identifier: GPL-2.0
/* ELF files with no path in perf top, which meets a sample while its process lives. */
#include "top-pathless.h"

#include <unistd.h>
#include <linux/perf_event.h>

#include "build-id.h"
#include "dso.h"
#include "machine.h"
#include "map-kind.h"
#include "map.h"
#include "mapped-elf.h"
#include "maps.h"
#include "pathless-cache.h"
#include "sample.h"
#include "thread.h"

static void take_file(struct map *map, pid_t pid)
{
	struct dso *dso = map__dso(map);
	struct build_id bid = *dso__bid(dso);
	struct mapped_elf elf = {
		.pid = pid,
		.start = map__start(map),
		.end = map__end(map),
		.name = dso__long_name(dso),
		.ino = dso__has_build_id(dso) ? 0 : dso__id(dso)->ino,
	};
	int fd = mapped_elf__open(&elf, &bid);

	if (fd >= 0) {
		pathless_cache__add(fd, elf.name, &bid);
		close(fd);
	}
	if (build_id__is_defined(&bid))
		dso__set_build_id(dso, &bid);
}

void top_pathless__sample(struct machine *machine, const struct perf_sample *sample)
{
	struct thread *thread;
	struct map *map;

	if (sample->cpumode != PERF_RECORD_MISC_USER)
		return;

	thread = machine__findnew_thread(machine, sample->pid, sample->tid);
	if (!thread)
		return;

	map = maps__find(thread__maps(thread), sample->ip);
	if (map && !dso__hit(map__dso(map))) {
		dso__set_hit(map__dso(map));
		if (map_name__is_deleted(dso__long_name(map__dso(map))))
			take_file(map, sample->pid);
	}
	map__put(map);
	thread__put(thread);
}
