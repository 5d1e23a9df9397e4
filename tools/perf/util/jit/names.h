/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_NAMES_H
#define __PERF_JIT_NAMES_H

#include <stdbool.h>
#include <linux/types.h>

#include "mutex.h"
#include "saved.h"

struct dump_reader;
struct hashmap;
struct intlist;
struct machine;
struct perf_map_reader;
struct perf_session;
struct settled_names;
union perf_event;

/** struct jit_names - What a machine keeps for all its JITs. Without it, they have no names. */
struct jit_names {
	/** @lock: Guards all this and each jit_process: perf top has two threads look up names. */
	struct mutex lock;
	struct machine *machine;
	/** @ahead: The session, if its records can be read ahead. Else they are as they come. */
	struct perf_session *ahead;
	struct saved_names saved;
	bool has_read_saved;
	/** @has_met_records: The events so far have told of some process's perf map. */
	bool has_met_records;
	/** @clock: Stands in for the time of a sample that has none. */
	u64 clock;
	/** @live_by_inode: The readers of files in /tmp that are in use. */
	struct intlist *live_by_inode;
	/** @dump_readers, @dump_functions: The jitdumps that were read, and what was hit in any. */
	struct dump_reader *dump_readers;
	struct hashmap *dump_functions;
	struct settled_names *settled;
};

struct jit_names *jit_names__new(struct machine *machine);
void jit_names__delete(struct jit_names *names);
void jit_names__delete_dumps(struct jit_names *names);

/* Before the session's events, and for each that is no kernel's, in the order of the file. */
void jit_names__begin(struct perf_session *session);
void jit_names__event(struct perf_session *session, const union perf_event *event);

/* The caller of these holds the lock. */

/* The first call reads the recording, so a program with no JIT code makes none. */
struct saved_names *jit_names__saved(struct jit_names *names);
/* The reader of the file in /tmp that a saved process had. NULL if that is not to be read. */
struct perf_map_reader *saved_process__live(struct saved_process *process);
/* Workers often have links to one large file. Returns the first reader that has @live's. */
struct perf_map_reader *jit_names__share(struct jit_names *names, struct perf_map_reader *live);

#endif /* __PERF_JIT_NAMES_H */
