// SPDX-License-Identifier: GPL-2.0
/* One look at a perf map: how has it changed since the last, and whose lines are those? */
#include "perf-map-look.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <time.h>
#include <unistd.h>
#include <linux/kernel.h>

#include "time-utils.h"

#define MAX_LEFT 1024

struct left_file {
	pid_t nspid;
	struct perf_map_version version;
};

void looker__init(struct looker *looker)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	*looker = (struct looker){ .inotify_fd = -1, .start = timespec__to_ns(&now) };
	INIT_LIST_HEAD(&looker->maps);
}

void looker__exit(struct looker *looker)
{
	if (looker->inotify_fd >= 0)
		close(looker->inotify_fd);
	free(looker->left);
}

void looked_map__init(struct looked_map *map, pid_t pid, u64 forked_at)
{
	*map = (struct looked_map){ .forked_at = forked_at, .watch = -1 };
	INIT_LIST_HEAD(&map->node);
	perf_map_file__init(&map->file, pid);
	map->file.site.is_pinned = true;
	map->file.site.strict = true;
}

void looked_map__exit(struct looked_map *map, struct looker *looker)
{
	if (map->file.version.exists && !looker->left)
		looker->left = calloc(MAX_LEFT, sizeof(*looker->left));
	if (map->file.version.exists && looker->left)
		looker->left[looker->nr_left++ % MAX_LEFT] = (struct left_file){
			map->file.site.info.nspid, map->file.version,
		};

	/* The watch may be another map's too. Each of those is then told, and disarmed. */
	if (map->watch >= 0) {
		inotify_rm_watch(looker->inotify_fd, map->watch);
		looker->nr_armed--;
	}
	list_del(&map->node);
	perf_map_file__exit(&map->file);
}

static bool looked_map__has_file_of(const struct looked_map *map, const struct looked_map *other)
{
	return map->file.version.ino == other->file.version.ino &&
	       map->file.version.dev == other->file.version.dev;
}

/* @map has found the file of an ancestor. From its fork on, any line may be anybody's. */
static void looked_map__share(struct looked_map *map, struct looker *looker)
{
	u64 since = map->forked_at ?: 1;
	struct looked_map *other;

	list_for_each_entry(other, &looker->maps, node) {
		if (other == map || !looked_map__has_file_of(map, other))
			continue;

		other->shared_at = min(other->shared_at ?: since, since);
		map->shared_at = other->shared_at;
	}
}

/*
 * How much of a file that @map has just found is another process's? Those that have
 * one pid, each in its own namespace, can share a /tmp.
 */
static u64 looked_map__size_of_others(struct looked_map *map, struct looker *looker)
{
	const struct perf_map_file *file = &map->file;
	u64 size = perf_map_site__is_left_over(&file->site, &file->version.mtime) ?
		   file->version.size : 0;
	struct looked_map *other;

	list_for_each_entry(other, &looker->maps, node) {
		if (!looked_map__has_file_of(map, other) ||
		    other->file.site.info.nspid != file->site.info.nspid)
			continue;

		if (perf_map_site__refresh(&other->file.site)) {
			map->is_mixed = true;
			other->is_mixed = true;
		} else if (perf_map_version__is_in(&other->file.version, file->fd)) {
			size = max(size, other->file.version.size);
		}
	}
	for (size_t i = 0; i < min_t(size_t, looker->nr_left, MAX_LEFT); i++) {
		const struct left_file *left = &looker->left[i];

		if (left->nspid == file->site.info.nspid &&
		    perf_map_version__is_in(&left->version, file->fd))
			size = max(size, left->version.size);
	}
	return size;
}

struct look looked_map__look(struct looked_map *map, struct looker *looker, u64 now, bool is_last)
{
	struct perf_map_file *file = &map->file;
	const struct perf_map_version old = file->version;
	struct perf_map_sighting sighting = {
		.old = &old, .absent_at = map->seen_at, .clock = rdclock(),
	};
	enum perf_map_change change = perf_map_file__poll(file);
	struct look look = { .batch = { .looked_at = now }, .from = -1 };

	/* Only its time is new. That is how a write begins, so wait for one more look. */
	map->was_touched = change == PERF_MAP__REWRITTEN && !map->was_touched && !is_last &&
			   !file->site.is_gone && file->version.size == old.size &&
			   perf_map_version__is_in(&old, file->fd);
	if (map->was_touched) {
		file->version = old;
		return look;
	}
	map->seen_at = now;
	map->clock = sighting.clock;

	/* The first look comes after the first samples, but the file may be older than those. */
	look.is_old = !old.exists && file->version.exists &&
		      mtime__is_before(&file->version.mtime, looker->start) &&
		      (!sighting.absent_at || file->site.is_elsewhere);
	/* The looks so far did not show that it was absent, only that it was not in /tmp. */
	if (!old.exists && file->site.is_elsewhere)
		sighting.absent_at = 0;
	sighting.change = change;
	sighting.is_old = look.is_old;
	look.batch.absent_at = perf_map_writer__observe(&map->writer, file, &sighting);
	look.batch.is_backdated = look.batch.absent_at != sighting.absent_at;

	if (change == PERF_MAP__REWRITTEN) {
		look.from = old.exists ? 0 : looked_map__size_of_others(map, looker);
		map->shared_at = 0;
		if (file->site.is_inherited)
			looked_map__share(map, looker);
	}
	if (change != PERF_MAP__SAME && list_empty(&map->node))
		list_add_tail(&map->node, &looker->maps);

	/* At the end, an open line is taken unless it looks like the end of a buffer. */
	look.batch.end = file->version.size;
	look.batch.takes_open_line = file->site.is_gone || (is_last && change == PERF_MAP__SAME &&
							    file->version.size % FLUSH_UNIT);
	look.has_batch = change != PERF_MAP__SAME ||
			 (old.exists && look.batch.takes_open_line && !map->took_open_line);
	if (look.has_batch)
		map->took_open_line = look.batch.takes_open_line;
	return look;
}

bool looked_map__arm(struct looked_map *map, struct looker *looker)
{
	char path[32];

	if (looker->inotify_fd < 0)
		looker->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	/* A file that is replaced has its links changed. With one shot, a busy JIT pays nothing. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d", map->file.fd);
	map->watch = inotify_add_watch(looker->inotify_fd, path,
				       IN_MODIFY | IN_ATTRIB | IN_ONESHOT);
	looker->nr_armed += map->watch >= 0;
	return map->watch >= 0;
}

void looker__disarm_changed(struct looker *looker, u64 quiet_until)
{
	struct inotify_event event;
	struct looked_map *map;

	/* The events of a file have no name behind them. */
	while (looker->inotify_fd >= 0 && read(looker->inotify_fd, &event, sizeof(event)) > 0) {
		list_for_each_entry(map, &looker->maps, node) {
			/* An event for no watch says that others were lost. */
			if (map->watch < 0 || (event.wd >= 0 && event.wd != map->watch))
				continue;

			map->seen_at = max(map->seen_at, quiet_until);
			map->watch = -1;
			looker->nr_armed--;
		}
	}
}
