/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_RECORD_SELECTION_H
#define __PERF_JIT_RECORD_SELECTION_H

#include "output.h"
#include "recorder.h"
#include "watch/code-addresses.h"

#define SELECTION_NO_TIME "perf record had too little time to read the names"
/* The reader of a pipe waits for names, so there a selection gives up when it is this late. */
#define MAX_PIPE_LAG_NS END_WAIT_NS

/** struct request - A report will need the names that an address had between two times. */
struct request {
	u64 addr, from, until;
	/** @is_at_fork: It is for the time of a fork, and is not merged with those for samples. */
	bool is_at_fork;

	/* The rest is for the selection, and starts zeroed. */

	/** @is_pending: It has yet to be looked up in the index. */
	bool is_pending;
	/** @has_next: The first line after @until is written, so no later one is needed. */
	bool has_next;
	/** @nr_walked: The entries of the index before this one have been dealt with. */
	u32 nr_walked;
};

/** struct requests - Starts zeroed. Functions that add to it return false with no memory. */
struct requests {
	struct request *at;
	size_t nr, allocated;
};

bool requests__add(struct requests *requests, const struct request *new, size_t nr);
void requests__exit(struct requests *requests);

/* Put them in order, and merge those for one address. The functions below need that. */
void requests__sort(struct requests *requests);
/* The one for the same address and kind as @key, or NULL. */
struct request *requests__find(const struct requests *requests, const struct request *key);
/* Add @new, of which none is there yet. */
bool requests__insert(struct requests *requests, const struct requests *new);

/** struct selection_update - What the follower has learned of a listing since the last one. */
struct selection_update {
	struct listing_state state;
	/** @requests: From the process and its children. @nr_sorted: Their number after a sort. */
	struct requests requests;
	size_t nr_sorted;
	/** @file: Its descriptor is -1 if it may not be held. Then each turn opens it anew. */
	struct perf_map_file file;
	/** @is_rewritten: A new generation begins with @batches, at the offset @from. */
	bool is_rewritten;
	u64 from;
	struct line_batch *batches;
	size_t nr_batches, batches_allocated;
	/** @unread_since: A rewrite destroyed lines from after this time before they were read. */
	u64 unread_since;
	/** @since: Earlier samples do not need the update. @clock: rdclock() at its start, or 0. */
	u64 since, clock;
	/** @is_incomplete: Some requests or batches were dropped, for lack of memory. */
	bool is_incomplete;
	/** @has_begun: The job has taken over @state and @requests. */
	bool has_begun;
	/** @has_renewed: The job has begun the index anew, which it does once at most. */
	bool has_renewed;
};

/** struct line_walk - A walk back through the lines that cover an address. Starts zeroed. */
struct line_walk {
	/** @limit: Unless it is 0, the walk has begun, and goes on before this entry. */
	u32 limit;
	/** @latest: The entry that the walk began with. */
	u32 latest;
	/** @next: The last two lines of the earliest poll so far that came after the samples. */
	u32 next[2];
	int nr_next;
	u64 next_seen_at;
	/** @has_line: The walk has met a line that names samples. */
	bool has_line;
	/** @absent_at, @name_hash: Of the last such line that it met. */
	u64 absent_at;
	u8 name_hash;
	/** @nr_rivals_left: How many more lines a report may compare with that one. */
	int nr_rivals_left;
	/** @needs_earlier: Some of the samples are from before that line. */
	bool needs_earlier;
};

/** struct code_saver - Saves the instructions of the lines that samples hit, for --jit-code. */
struct code_saver {
	/** @take: @entry is the latest line at a sampled address. It may have been taken before. */
	void (*take)(struct selection *selection, u32 entry);
	/** @settle: The index now has all lines up to the poll of @selection->work. */
	void (*settle)(struct selection *selection);
	/** @reset: The selection leaves its index, or perf.data has ended. Free its saver_state. */
	void (*reset)(struct selection *selection);
};

/** struct selector - What the selections of one recording share. */
struct selector {
	struct process_table *table;
	/** @worker: Does all reading, so that no poll waits for that. */
	struct worker worker;
	struct jit_filter filter;
	/** @lock: Guards the two lists, and parts of each selection. It is not held across I/O. */
	struct mutex lock;
	struct list_head all, indexes;
	struct budget memory;
	struct names_output output;
	u64 nr_made;
	/** @takes_all: Not all addresses are known while recording, so every line is saved. */
	bool takes_all;
	/** @saver: Optional. */
	const struct code_saver *saver;
};

/** struct selection - The lines of one listing that samples need. */
struct selection {
	struct selector *selector;
	const struct jit_recorder *recorder;
	struct list_head node;
	struct job job;
	/** @unseen_since: The last poll for a perf.data is stuck since then. Or TIME_LATEST. */
	u64 unseen_since;

	/* The selector's lock guards these, @work.since, @work.clock and changes to @requests. */
	struct selection_update inbox;
	bool is_posted, has_job;
	/** @posted: The state at the last post. @has_requests: Any, for this perf.data. */
	struct listing_state posted;
	bool has_requests;
	/** @paused_until: By rdclock(). Until then, a file that is not held is not opened. */
	u64 paused_until;

	/** @output: The lock of the selector's output guards it. */
	struct listing_output output;

	/* Only its job uses the rest. */

	/** @work: What was in the inbox. Its clock is 0 once it has been dealt with. */
	struct selection_update work;
	/** @has_tried_file: This turn has tried to open a file that is not held. */
	bool has_tried_file;
	struct listing_index *index;
	/** @is_leaving: The file has been rewritten, so the names of @index cannot be read. */
	bool is_leaving;
	/** @first_order: Of the index's first entry. @joined: This process's first batch in it. */
	u64 first_order;
	struct line_batch joined;
	/** @latest, @version: From the last poll that found a change. */
	struct line_batch latest;
	struct perf_map_version version;
	/** @requests: All for this perf.data, sorted. @pending: Copies of those to look up. */
	struct requests requests, pending;
	/** @fresh: For a source that looks_up, all since its last parse, as code can change. */
	struct requests fresh;
	u64 memory_used;
	/** @walk: The lookup of the last of @pending, if a turn ended within it. */
	struct line_walk walk;
	/** @nr_compared: The entries before this need not be compared with @requests. */
	u32 nr_compared;
	/** @is_current: The recording has had lines of this index for all of @requests. */
	bool is_current;
	/** @has_been_current: @is_current was once set. Before that, no sample has its lines. */
	bool has_been_current;
	/** @is_shared: Other processes write to the file, and any line can cast doubt on a name. */
	bool is_shared;
	/** @written: By entry. 0 unless the recording has the line, and else a hash of its name. */
	u8 *written;
	size_t written_allocated;
	struct listing_info info;
	struct jit_generation gen;
	/** @is_sampled: See struct listing_state. @is_in_file: perf.data has records of it. */
	bool is_sampled, is_in_file, has_had_lines;
	void *saver_state;
};

/* selection.c has these. They are for the selection's job. */

/* Deal with @selection->work. Returns false if that takes another turn. */
bool selection__work(struct selection *selection, u64 turn_end);
void selection__delete(struct selection *selection);
/* A descriptor of the listing's file until the turn ends, or -1. */
int selection__fd(struct selection *selection);
/* For the saver: write the lines that name @addr now. */
void selection__name(struct selection *selection, u64 addr);

/* selector.c has the rest, for the follower. What is added concerns only samples after @since. */

struct selection *selection__new(struct selector *selector, pid_t pid,
				 const struct jit_recorder *recorder);
/* If @requests is NULL, some were lost. */
void selection__request(struct selection *selection, const struct request *requests, size_t nr,
			u64 since);
void selection__add_batch(struct selection *selection, const struct perf_map_file *file,
			  const struct poll_result *result, u64 since);
/* Have the worker deal with @state, requests and batches, if any is new or with @force. */
void selection__post(struct selection *selection, const struct perf_map_file *file,
		     const struct listing_state *state, bool force, u64 since);
/* Open no file until rdclock() is @clock. The selection goes on at the first post after that. */
void selection__pause(struct selection *selection, u64 clock);

/** struct max_lag - The age, in ns, at which perf stops waiting for unfinished work. */
struct max_lag {
	/** @list: For a source that has a list. @lookup: For one that looks addresses up. */
	u64 list, lookup;
};

/* The earliest since of the unfinished updates that are within @lag, and began by @newest. */
u64 selector__behind_since(struct selector *selector, struct max_lag lag, u64 newest);
/*
 * Write each listing's last record, whatever its job is doing, and begin anew for the next
 * file. A selection that still has an update from before rdclock() was @clock gives up.
 */
void selector__end_file(struct selector *selector, u64 clock);

#endif /* __PERF_JIT_RECORD_SELECTION_H */
