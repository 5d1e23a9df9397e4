/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_PERF_MAP_LOOK_H
#define __PERF_RECORD_WATCH_PERF_MAP_LOOK_H

#include <linux/list.h>

#include "perf-map-index.h"
#include "perf-map-writer.h"

/** struct looker - What the looks at all perf maps share. */
struct looker {
	/** @maps: Those that have had a file. */
	struct list_head maps;
	/** @left: What the latest processes to go have left in their files. */
	struct left_file *left;
	size_t nr_left;
	/** @inotify_fd: Can be read when a map that is armed has changed. -1 until it is needed. */
	int inotify_fd;
	int nr_armed;
	/** @start: When the recording began, in nanoseconds of CLOCK_REALTIME. */
	s64 start;
};

/** struct looked_map - A process's perf map, as of the last look. */
struct looked_map {
	struct perf_map_file file;
	struct perf_map_writer writer;
	struct list_head node;
	/** @forked_at: Of its process, or 0. @shared_at: As in struct jit_text. */
	u64 forked_at, shared_at;
	/** @seen_at: The time of that look. @clock: rdclock() before it. */
	u64 seen_at, clock;
	/** @watch: Its inotify watch if it is armed, or -1. */
	int watch;
	/** @is_mixed: Its file is another process's too, so no line can be trusted. */
	bool is_mixed;
	bool was_touched, took_open_line;
};

/** struct look - What is new in a perf map. */
struct look {
	/** @is_old: The lines are older than the recording. The caller sets the batch's seen_at. */
	bool has_batch, is_old;
	struct perf_map_batch batch;
	/** @from: Where the process's lines begin in a new text. -1 if it has only grown. */
	s64 from;
};

void looker__init(struct looker *looker);
void looker__exit(struct looker *looker);

void looked_map__init(struct looked_map *map, pid_t pid, u64 forked_at);
void looked_map__exit(struct looked_map *map, struct looker *looker);

/* @is_last: There may be no other before a file of the recording ends. */
struct look looked_map__look(struct looked_map *map, struct looker *looker, u64 now, bool is_last);

/* Returns false if a change would go unnoticed. One that was made before the call does. */
bool looked_map__arm(struct looked_map *map, struct looker *looker);
/* Disarm the maps that have changed. They had not yet at the time @quiet_until. */
void looker__disarm_changed(struct looker *looker, u64 quiet_until);

#endif /* __PERF_RECORD_WATCH_PERF_MAP_LOOK_H */
