/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_PERF_MAP_SITE_H
#define __PERF_PERF_MAP_SITE_H

#include <stdbool.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "proc/info.h"

#define PERF_MAP_FORMAT		"/tmp/perf-%d.map"
#define PERF_MAP_MAX_SIZE	(4ULL << 30)

/** struct perf_map_site - Where a process keeps its perf map, and whose it may be. */
struct perf_map_site {
	pid_t pid;
	/** @info: As last seen, if @is_known. */
	struct proc_info info;
	bool is_known;
	/** @is_gone: It was not alive at the last look. */
	bool is_gone;
	/** @is_pinned: A later process with the same pid is none of our business. */
	bool is_pinned;
	/** @strict: With the process unknown, trust only root and ourselves. */
	bool strict;
	/** @has_own_tmp, @has_own_root: They are not ours, as last seen. */
	bool has_own_tmp, has_own_root, knows_root;
	/** @keep_tmp: Hold its /tmp open, to outlive it. That keeps it from being unmounted. */
	bool keep_tmp;
	int own_tmp_fd;
	/** @refusal: Why a file that is there was not opened, or NULL. */
	const char *refusal;
};

void perf_map_site__init(struct perf_map_site *site, pid_t pid);
void perf_map_site__exit(struct perf_map_site *site);

/* Look at the process again. Returns whether it is alive. */
bool perf_map_site__refresh(struct perf_map_site *site);

/* Open the map without blocking. Returns -1 if there is none, or it is refused. */
int perf_map_site__open(struct perf_map_site *site, struct stat *st);

/* Can @fd stay open without starving the rest of perf of descriptors? */
bool perf_map_site__can_hold(int fd);

#endif /* __PERF_PERF_MAP_SITE_H */
