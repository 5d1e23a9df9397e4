/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_WATCH_PROCESS_TABLE_H
#define __PERF_WATCH_PROCESS_TABLE_H

#include <stdbool.h>
#include <sys/types.h>
#include <linux/hashtable.h>
#include <linux/list.h>
#include <linux/types.h>

#include "address-ranges.h"
#include "mutex.h"
#include "worker.h"

struct perf_record_mmap2;
union perf_event;

#define MAX_PROCESS_CLIENTS	8
#define MAX_SAMPLED_ADDRESSES	128

/* How long the end of a perf.data, or of a round, waits for a job. A copy can take longer. */
#define END_WAIT_NS	(5ULL * NSEC_PER_SEC)
/* The age of a job at which --switch-output stops waiting, if its names can be had later. */
#define SWITCH_WAIT_NS	(250 * NSEC_PER_MSEC)

/** enum verdict - What a mapping of code is, as far as its event tells. */
enum verdict {
	/** @VERDICT__FILE: A file, as a loader maps it. */
	VERDICT__FILE,
	/** @VERDICT__FILE_OR_JIT: Only the content tells an object file from a JIT's memory. */
	VERDICT__FILE_OR_JIT,
	VERDICT__JIT,
};

/** struct watched_process - One process, from its first event on. A reused pid gets a new one. */
struct watched_process {
	struct list_head node;
	struct hlist_node pid_node;
	/** @refs: From its children, from clients and, while @is_held, from the table. */
	unsigned int refs;
	bool is_held;
	pid_t pid;
	/** @forked_at, @exec_at: The times of its fork and its last exec, or 0 if not seen. */
	u64 forked_at, exec_at;
	/** @is_replaced: A fork at the time @replaced_at gave @pid to another process. */
	bool is_replaced;
	u64 replaced_at;
	/** @parent: The process whose memory it has a copy of. NULL after an exec. */
	struct watched_process *parent;
	/**
	 * @has_exited: The main thread has exited. Other threads can still run, and be sampled.
	 * A client that finds the process gone sets it too, as the exit event may be lost.
	 */
	bool has_exited;
	/** @file_code: Where a loader has mapped the code of files since the last exec. */
	struct address_ranges file_code;
	/** @client_data: Indexed by the client's id. */
	void *client_data[MAX_PROCESS_CLIENTS];
};

/** enum watch_pace - How soon a client needs its next tick. */
enum watch_pace {
	/** @PACE__ANY: In 10 ms, or much later if the table is idle. */
	PACE__ANY,
	/** @PACE__STEADY: In 10 ms. */
	PACE__STEADY,
	/** @PACE__HURRIED: In 2 ms. */
	PACE__HURRIED,
};

/** struct sampled_addresses - Addresses in the samples of one process that pass the filter. */
struct sampled_addresses {
	/** @at: There are @nr, which is MAX_SAMPLED_ADDRESSES at most. */
	const u64 *at;
	size_t nr;
	/** @from, @until: The samples were taken between these times. */
	u64 from, until;
};

/** struct file_end - The main thread's request to finish a perf.data. */
struct file_end {
	/** @clock: rdclock() at the time of the request. */
	u64 clock;
	/** @is_switch: The recording goes on in another file. */
	bool is_switch;
	/** @skips_copies: The user does not want to wait for copies. Use READ_ONCE(). */
	bool skips_copies;
};

/**
 * struct process_client - Code that needs to see processes while they live.
 *
 * Only @tick is required. All callbacks run under the table's lock, in the order
 * of the events. They must not block, so they leave whatever touches a process or its files
 * to a job. They run beside perf's own threads, and must leave the session, its machines and
 * its dsos alone. Times are those of the recording's clock, or 0 if samples have no times.
 */
struct process_client {
	struct process_client *next;
	int id;
	/** @defer: Return true to keep a mapping from @mapped, until process_table__mapped(). */
	bool (*defer)(struct process_client *client, struct watched_process *process,
		      const struct perf_record_mmap2 *event, u64 time, enum verdict verdict);
	/** @mapped: @process has mapped user space code. A synthesized event has time 0. */
	void (*mapped)(struct process_client *client, struct watched_process *process,
		       const struct perf_record_mmap2 *event, u64 time, enum verdict verdict);
	/** @execed: @process has a new program. @named follows, as for any new comm. */
	void (*execed)(struct process_client *client, struct watched_process *process);
	void (*named)(struct process_client *client, struct watched_process *process, bool is_exec);
	void (*forked)(struct process_client *client, struct watched_process *child,
		       struct watched_process *parent);
	void (*sampled)(struct process_client *client, struct watched_process *process);
	/** @ran: @process was sampled at @ip. 0 stands for any address, as in a call chain. */
	void (*ran)(struct process_client *client, struct watched_process *process, u64 ip);
	/** @hit: Called only after ring_peek__want_addresses(). */
	void (*hit)(struct process_client *client, struct watched_process *process,
		    const struct sampled_addresses *addresses);
	/** @exited: Called again if the pid is reused while @process still has references. */
	void (*exited)(struct process_client *client, struct watched_process *process);
	/** @tick: Ends each batch of events. Every sample from then on is later than @now. */
	enum watch_pace (*tick)(struct process_client *client, u64 now);
	/** @is_ready: Is the work for the perf.data that ends done? Asked until all say so. */
	bool (*is_ready)(struct process_client *client, const struct file_end *end);
	/** @end_file: That perf.data takes no more records, whether the client is ready or not. */
	void (*end_file)(struct process_client *client);
	/** @forget: Free the client's data in @process, which is about to be freed. */
	void (*forget)(struct process_client *client, struct watched_process *process);
	/** @delete: Free the client. All processes have been forgotten. */
	void (*delete)(struct process_client *client);
};

/** struct process_table - The live processes of a recording, or of perf top. */
struct process_table {
	/** @lock: Guards the table, its processes and its clients. No I/O but on /proc and /sys. */
	struct mutex lock;
	/** @worker: For short jobs. It heads the list of workers, to which clients can add. */
	struct worker worker;
	/** @all: Has the replaced processes too, unlike @by_pid. */
	struct list_head all;
	DECLARE_HASHTABLE(by_pid, 12);
	struct process_client *clients;
	/** @follows_samples: Some client has a @sampled or a @ran callback. */
	bool follows_samples;

	/* The table's owner, perf record or perf top, sets these for the clients. */

	/** @is_closed: The recording has ended, so a job only frees what it has. */
	bool is_closed;
	/** @has_gap: The addresses of some samples in the last batch were missed. */
	bool has_gap;
	/** @is_idle: There has been no event for a while. */
	bool is_idle;
	/** @quiet_until: If @wake_fd caused this tick, a time before it became readable. Else 0. */
	u64 quiet_until;
	/** @emit: Add a record, with no sample id yet, to the events. */
	void (*emit)(struct process_table *table, const struct perf_record_mmap2 *record, u64 time);
	/**
	 * @wait: For a thread that synthesizes events and needs the result of a job: sleep for a
	 * moment. Returns for how many ns in all it may wait. NULL if @worker has no threads.
	 */
	u64 (*wait)(struct process_table *table);

	/* Clients set these for the owner. Each tick begins by resetting the last three. */

	/** @wants_old_memory: Pass on all synthesized mmap events, not only those of files. */
	bool wants_old_memory;
	/** @copy_clock: rdclock() at the last step of a copy that must finish. Read unlocked. */
	u64 copy_clock;
	/** @wake_fd: A long sleep ends when this descriptor becomes readable. -1 for none. */
	int wake_fd;
	/** @needs_tick: A tick may emit records that the next sample needs for its name. */
	bool needs_tick;
	/** @holds_round: A job that is under way may emit records with the time of past events. */
	bool holds_round;
	/** @named_until: The outbox has the records that samples up to this time need. */
	u64 named_until;
};

/* With no @thread_name, the caller has to run the table's jobs itself. */
void process_table__init(struct process_table *table, const char *thread_name);
/* The threads of all workers must have ended. */
void process_table__exit(struct process_table *table);
/* The table owns @client from now on. */
void process_table__add_client(struct process_table *table, struct process_client *client);
/* Initializes @worker, which has to last until its client is deleted. */
void process_table__add_worker(struct process_table *table, struct worker *worker,
			       const char *thread_name);

/* Is @event one for process_table__event()? */
bool process_table__wants(const union perf_event *event);
void process_table__event(struct process_table *table, const union perf_event *event, u64 time);
void process_table__sampled(struct process_table *table, pid_t pid, u64 ip);
void process_table__hit(struct process_table *table, pid_t pid,
			const struct sampled_addresses *addresses);
/* Tell all clients of a mapping that one of them has deferred, or has found itself. */
void process_table__mapped(struct process_table *table, struct watched_process *process,
			   const struct perf_record_mmap2 *event, u64 time, enum verdict verdict);
/* End a batch of events. */
enum watch_pace process_table__tick(struct process_table *table, u64 now);

/* Returns a new reference, or NULL. With @is_alive, the table keeps the process until it exits. */
struct watched_process *process_table__get(struct process_table *table, pid_t pid, bool is_alive);
void process_table__put(struct process_table *table, struct watched_process *process);
/* @parent may be NULL. One that descends from @process is ignored. */
void process_table__set_parent(struct process_table *table, struct watched_process *process,
			       struct watched_process *parent);

/* For a tick: samples after @time need records that are not in the outbox yet. */
static inline void process_table__hold_after(struct process_table *table, u64 time)
{
	if (time < table->named_until)
		table->named_until = time;
}

static inline void watched_process__get(struct watched_process *process)
{
	process->refs++;
}

#endif /* __PERF_WATCH_PROCESS_TABLE_H */
