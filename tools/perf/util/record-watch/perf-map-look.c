// SPDX-License-Identifier: GPL-2.0
/* One look at a perf map: how has it changed since the last, and whose lines are those? */
#include "perf-map-look.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <time.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/time64.h>

#include "time-utils.h"

/* stdio and its like write multiples of this, which seldom end with a line. */
#define FLUSH_UNIT	512
#define MAX_LEFT	1024

struct left_file {
	pid_t nspid;
	struct perf_map_version version;
};

void looker__init(struct looker *looker)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	*looker = (struct looker){
		.inotify_fd = -1, .start = (s64)now.tv_sec * NSEC_PER_SEC + now.tv_nsec,
	};
	INIT_LIST_HEAD(&looker->maps);
}

void looker__exit(struct looker *looker)
{
	if (looker->inotify_fd >= 0)
		close(looker->inotify_fd);
	free(looker->left);
}

void looked_map__init(struct looked_map *map, pid_t pid)
{
	*map = (struct looked_map){ .watch = -1 };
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

static bool was_written_before(const struct perf_map_file *file, s64 realtime)
{
	const struct timespec *mtime = &file->version.mtime;
	/* Both times are coarse, and some file systems keep whole seconds. */
	s64 slack = mtime->tv_nsec ? 20 * NSEC_PER_MSEC : 2 * NSEC_PER_SEC;

	return (s64)mtime->tv_sec * NSEC_PER_SEC + mtime->tv_nsec + slack < realtime;
}

/* Was the file last written before the process began, by an earlier one with its pid? */
static bool is_left_over(const struct perf_map_file *file)
{
	return file->site.is_known &&
	       was_written_before(file, proc_info__start_realtime(&file->site.info));
}

/*
 * How much of a file that @map has just found is another process's? Those that have
 * one pid, each in its own namespace, can share a /tmp.
 */
static u64 looked_map__size_of_others(struct looked_map *map, struct looker *looker)
{
	const struct perf_map_file *file = &map->file;
	u64 size = is_left_over(file) ? file->version.size : 0;
	struct looked_map *other;

	list_for_each_entry(other, &looker->maps, node) {
		if (other->file.version.ino != file->version.ino ||
		    other->file.version.dev != file->version.dev ||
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
	struct look look = { .batch = { .absent_at = map->seen_at, .seen_at = now }, .from = -1 };
	u64 clock = rdclock();
	enum perf_map_change change = perf_map_file__poll(file);

	/* Only its time is new. That is how a write begins, so wait for one more look. */
	map->was_touched = change == PERF_MAP__REWRITTEN && !map->was_touched && !is_last &&
			   !file->site.is_gone && file->version.size == old.size &&
			   perf_map_version__is_in(&old, file->fd);
	if (map->was_touched) {
		file->version = old;
		return look;
	}
	map->seen_at = now;
	map->clock = clock;

	if (change == PERF_MAP__REWRITTEN)
		look.from = old.exists ? 0 : looked_map__size_of_others(map, looker);
	/* The first look comes after the first samples, but the file may be older than those. */
	if (!old.exists && !look.batch.absent_at && was_written_before(file, looker->start))
		look.batch.seen_at = 0;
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
