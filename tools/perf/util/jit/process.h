/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_PROCESS_H
#define __PERF_JIT_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>
#include <linux/types.h>

#include "timeline.h"

struct dso;
/* Where the names of one address space's JIT code come from. An exec makes a new one. */
struct jit_process;
struct map;
struct maps;
struct perf_record_fork;
struct perf_record_mmap2;
struct thread;

void jit_process__put(struct jit_process *process);
void jit_process__fork(struct thread *child, struct thread *parent,
		       const struct perf_record_fork *event, u64 time);
void jit_process__exec(struct thread *thread, u64 time);
/* Call before @map is inserted. */
void jit_process__mmap(struct thread *thread, struct map *map, u64 time);
/* For any mapping: a runtime tells of its jitdump by one. */
void jit_process__note_dump(struct thread *thread, const struct perf_record_mmap2 *event, u64 time);

/* A cheap test, for code that has a file but no symbol: most programs have no perf map. */
bool thread__may_have_perf_map(struct thread *thread, u64 time);

/*
 * The name that @addr, in @map of process @pid, had at @time. @dso gets a reference
 * to the dso of the perf map that gave it, or else to the process's own.
 */
struct jit_hit jit_process__find(struct maps *maps, pid_t pid, struct map *map, u64 addr, u64 time,
				 struct dso **dso);

/** struct jit_sources - What perf has to name a process's code with. */
struct jit_sources {
	/** @has_own_map: It has a perf map or a jitdump. @has_map: It or an ancestor has. */
	bool has_own_map, has_map;
	/** @has_dump: One of those is a jitdump. @lacks_dump: One could not be read. */
	bool has_dump, lacks_dump;
	/** @refusal: Why its file was not read, or NULL. */
	const char *refusal;
	/** @fault: Why the recording lacks its names, or NULL. */
	const char *fault;
};

struct jit_sources thread__jit_sources(struct thread *thread, u64 time);

#endif /* __PERF_JIT_PROCESS_H */
