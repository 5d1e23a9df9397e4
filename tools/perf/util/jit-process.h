/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_PROCESS_H
#define __PERF_JIT_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>
#include <linux/list.h>
#include <linux/types.h>

#include "address-ranges.h"
#include "perf-map.h"

struct dso;
struct machine;
struct perf_record_fork;
struct saved_process;
struct thread;

/** struct jit_process - Where the names of one process's JIT code come from. */
struct jit_process {
	struct list_head node;
	pid_t pid;
	/** @dso: Its /tmp/perf-PID.map. */
	struct dso *dso;
	/** @saved: What the recording keeps of it, or NULL. */
	const struct saved_process *saved;
	/** @copy: The saved map. @live: The file as it is now. Either can be NULL. */
	struct perf_map *copy, *live;

	/** @exec_time: Of its last exec, or 0. */
	u64 exec_time;

	/** @parent: Whose memory it has a copy of, since @fork_time. */
	struct jit_process *parent;
	u64 fork_time;
	/** @inherited: What could be JIT code in that memory. Empty if the fork was not seen. */
	struct address_ranges inherited;
};

/* As of the sample that @machine is at. */
struct jit_process *jit_process__findnew(struct machine *machine, pid_t pid);

/*
 * Name @addr from the process's map or an ancestor's, and say whose in @owner.
 * In memory that @is_shared, the ancestor's later code is this process's too.
 */
struct perf_map_hit jit_process__find(struct jit_process *process, u64 addr, u64 time,
				      bool is_shared, struct jit_process **owner);

/* Does the recording have saved maps that the build-id cache lacks? */
bool jit_process__is_copy_missing(const struct jit_process *process, struct machine *machine);

void jit_processes__fork(struct machine *machine, const struct perf_record_fork *event,
			 struct thread *parent, u64 time);
void jit_processes__exec(struct machine *machine, pid_t pid, u64 time);
int jit_processes__for_each(struct machine *machine,
			    int (*cb)(struct jit_process *process, void *arg), void *arg);
void jit_processes__delete(struct machine *machine);

#endif /* __PERF_JIT_PROCESS_H */
