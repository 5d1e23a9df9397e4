/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_PROCESS_H
#define __PERF_JIT_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>
#include <linux/refcount.h>
#include <linux/types.h>

#include "address-ranges.h"
#include "perf-map/reader.h"

struct dso;
struct jit_names;
struct machine;
struct map;
struct maps;
struct perf_record_fork;
struct saved_maps;
struct saved_process;
struct thread;

/**
 * struct jit_process - Where the names of one address space's JIT code come from.
 *
 * Once an address space has it, it does not change: an exec makes a new one. That
 * and its children hold the references. The readers last as long as the machine.
 */
struct jit_process {
	refcount_t refcnt;
	/** @dso: Its /tmp/perf-PID.map. */
	struct dso *dso;
	/** @saved: What the recording keeps of it, or NULL. */
	const struct saved_process *saved;
	/** @copy: The saved map. @live: The file as it is now. Either can be NULL. */
	struct perf_map_reader *copy, *live;
	/** @exec_time: Of the exec that made it, or 0. */
	u64 exec_time;

	/** @parent: Whose memory it has a copy of, since @fork_time. */
	struct jit_process *parent;
	u64 fork_time;
	/** @inherited: What could be JIT code in that memory. Empty if the fork was not seen. */
	struct address_ranges inherited;
};

/* What a machine keeps for all its processes. Without it, JIT code has no names. */
struct jit_names *jit_names__new(void);
void jit_names__delete(struct jit_names *names);
/* Call @cb with the recording's saved maps, while no other thread uses them. */
int machine__with_saved_maps(struct machine *machine,
			     int (*cb)(const struct saved_maps *maps, void *arg), void *arg);

void jit_process__put(struct jit_process *process);
void jit_process__fork(struct thread *child, struct thread *parent,
		       const struct perf_record_fork *event, u64 time);
void jit_process__exec(struct thread *thread, u64 time);

/* Takes no reference, so it is only for the thread that processes events. May return NULL. */
const struct jit_process *thread__jit_process(struct thread *thread, u64 time);

/*
 * The name that @addr, in @map of process @pid, had at @time. @dso gets a reference
 * to the dso of the perf map that gave it, or else to the process's own.
 */
struct perf_map_hit jit_process__find(struct maps *maps, pid_t pid, struct map *map, u64 addr,
				      u64 time, struct dso **dso);

#endif /* __PERF_JIT_PROCESS_H */
