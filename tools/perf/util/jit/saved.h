/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_SAVED_H
#define __PERF_JIT_SAVED_H

#include <stdbool.h>
#include <sys/types.h>
#include <linux/types.h>

#include "dump/clock.h"
#include "evidence.h"

struct intlist;
struct perf_map_reader;

#define SAVED_TEXT_SIZE		128
/* The beginning of an ELF header, up to e_machine. */
#define SAVED_ELF_SIZE		20
#define SAVED_CODE_MAX_SIZE	(16 << 20)

/** struct dump_facts - Which jitdump some names are from. */
struct dump_facts {
	/** @ino, @mapped_at: As in struct dump_marker. @id: The stamp in its header, or 0. */
	u64 ino, mapped_at, id;
	struct dump_clock clock;
};

/** struct process_facts - What a recording says of a process and its perf map. */
struct process_facts {
	pid_t pid;
	/** @parent: Whose memory it has a copy of, if the recording does not show the fork. */
	pid_t parent;
	/** @since: When it was forked, or 0. @until: When it was gone, or TIME_LATEST. */
	u64 since, until;
	/** @start_time, @uid, @fsuid: As in struct proc_info. 0 if it was never seen alive. */
	u64 start_time;
	uid_t uid, fsuid;
	/** @is_gone: It has exited, so what its file gains later is not from it. */
	bool has_map, is_gone;
	/** @refusal: Why its file was not read. It can be empty, as can @gap and @remark. */
	char refusal[SAVED_TEXT_SIZE];
	/** @is_dump: All this is about one of its jitdumps, which takes the place of the map. */
	bool is_dump;
	struct dump_facts dump;

	/** @map_absent_at: It had no lines yet at this time. */
	u64 map_absent_at;
	/** @complete_until: If there is a @gap, later samples may lack their lines. */
	u64 complete_until;
	/** @has_code: It was recorded with --jit-code. */
	bool has_code;
	/** @has_left_over: Its file begins with the lines of an earlier process. */
	bool has_left_over;
	/** @gap: Why perf record gave up. */
	char gap[SAVED_TEXT_SIZE];
	/** @remark: What was wrong with some of its lines. */
	char remark[SAVED_TEXT_SIZE];
	/** @cut_at: If not 0, the dump may lack code that has replaced what was there by then. */
	u64 cut_at;
	/** @is_shared: Other processes list their code in the dump too. */
	bool is_shared;
};

/** struct saved_code - The instructions of a line. */
struct saved_code {
	u64 order;
	/** @time: One at which the process had them. */
	u64 time;
	u8 *bytes;
	size_t len;
};

/** struct saved_details - Those of a line from a jitdump, as source-table.h reads them. */
struct saved_details {
	/** @len: How much of @size has come. */
	size_t size, len;
	u8 bytes[];
};

/** struct saved_process - What a recording keeps of one process. */
struct saved_process {
	/** @next: Another that had the same pid. @serial tells them apart. */
	struct saved_process *next;
	u64 serial;
	struct process_facts facts;
	struct jit_evidence names;

	/** @details: By the order of their lines. */
	struct intlist *details;
	struct saved_code *code;
	size_t nr_code, code_allocated;
	/** @elf: Of its program, which tells what machine the code is for. */
	u8 elf[SAVED_ELF_SIZE];

	/** @nr_records: How many have been read. @has_ended: The last is among them. */
	u64 nr_records;
	bool has_ended;
	/** @is_damaged: Some are missing. @nr_damaged_before: Of anybody's, before its latest. */
	bool is_damaged;
	u64 nr_damaged_before;

	/** @live: For the user of this struct: its file as it is now, if @has_live. */
	struct perf_map_reader *live;
	bool has_live, has_remarked;
};

/** struct saved_names - What a recording keeps of all its JITs. Starts zeroed. */
struct saved_names {
	struct intlist *by_pid;
	u64 nr_processes;
	/** @nr_damaged: Records of which nobody can tell whose they were. */
	u64 nr_damaged;
	/** @has_clock: Samples have no times, and records in between stand in. */
	bool has_clock;
	/** @missing: Why the recording's names are not here, if it is known to have some. */
	const char *missing;
};

void saved_names__exit(struct saved_names *names);
/* Returns NULL with no memory. */
struct saved_process *saved_names__findnew(struct saved_names *names, pid_t pid, u64 serial);
/* Stops when @cb returns true, and returns that process. */
struct saved_process *saved_names__for_each(struct saved_names *names,
					    bool (*cb)(struct saved_process *process, void *arg),
					    void *arg);
/*
 * The process that had @pid at @time. If there is none, @is_others tells whether one
 * had that pid at another time.
 */
struct saved_process *saved_names__find(struct saved_names *names, pid_t pid, u64 time,
					bool *is_others);

/* The same for its jitdumps: the one after @last, which is NULL at first. */
struct saved_process *saved_names__next_dump(struct saved_names *names, struct saved_process *last,
					     pid_t pid, u64 time);

/* NULL, or why the process's lines must not name a sample that was taken at @time. */
const char *saved_names__fault(const struct saved_names *names,
			       const struct saved_process *process, u64 time);

/* Add to the code of line @order. Its pieces come one after the other. Returns 0 or -ENOMEM. */
int saved_process__add_code(struct saved_process *process, u64 order, u64 time, const void *bytes,
			    size_t len);
/* Add a piece of the details of line @order, unless it is not the next. */
void saved_process__add_details(struct saved_process *process, u64 order, u64 size, u64 offset,
				const void *bytes, size_t len);
/* NULL unless they are whole. */
const struct saved_details *saved_process__details(const struct saved_process *process, u64 order);

#endif /* __PERF_JIT_SAVED_H */
