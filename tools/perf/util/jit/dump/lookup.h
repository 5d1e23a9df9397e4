/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_DUMP_LOOKUP_H
#define __PERF_JIT_DUMP_LOOKUP_H

#include <sys/types.h>

#include "jit/timeline.h"

struct dso;
struct dump_marker;
struct dump_reader;
struct jit_names;
struct jit_sources;
struct saved_process;

/** struct known_dump - A jitdump that the recording has names from, or has a marker of. */
struct known_dump {
	u64 ino;
	struct saved_process *saved;
	struct dump_marker *marker;
	/** @reader: Made when it is first needed. It belongs to the struct jit_names. */
	struct dump_reader *reader;
};

/** struct jit_dumps - Those of one address space. Starts zeroed. The caller holds the lock. */
struct jit_dumps {
	struct known_dump *at;
	size_t nr;
	/** @nr_saved: How many processes the recording had told of at the last search. */
	u64 nr_saved;
};

/** struct dump_question - Which function was at an address? */
struct dump_question {
	struct jit_names *names;
	/** @pid, @dso: Of the process. @pid_time: One at which it had this address space. */
	pid_t pid;
	struct dso *dso;
	u64 pid_time;
	/** @time: That of the sample, or of the fork by which its process got the memory. */
	u64 addr, time, sample_time;
	/** @is_private: Other processes can have other code there. */
	bool is_private;
	/** @from_file: The recording has no name for it, so ask the files. */
	bool from_file;
};

/* Takes over @marker. */
void jit_dumps__add(struct jit_dumps *dumps, struct dump_marker *marker);
void jit_dumps__exit(struct jit_dumps *dumps);

struct jit_hit jit_dumps__find(struct jit_dumps *dumps, const struct dump_question *question);
/* Add to @sources. The address in @question does not matter. */
void jit_dumps__describe(struct jit_dumps *dumps, const struct dump_question *question,
			 struct jit_sources *sources);

#endif /* __PERF_JIT_DUMP_LOOKUP_H */
