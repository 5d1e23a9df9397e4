/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_RECORD_RECORDER_H
#define __PERF_JIT_RECORD_RECORDER_H

#include <stdlib.h>

#include "jit/listing.h"
#include "jit/timeline.h"
#include "perf-map/file.h"
#include "watch/process-table.h"

struct followed;
struct jit_filter;
struct jit_follower;
struct regs_dump;
struct requests;
struct selection;
struct stack_dump;
struct strbuf;

/**
 * struct budget - The memory or the space that all processes may take for names.
 *
 * None may have more than is left for the others. So one gets half at most,
 * a second a quarter, and there is always room for those that need little.
 */
struct budget {
	u64 limit, used;
};

/* @share is what the taker has so far. Both are unchanged if it returns false. */
static inline bool budget__take(struct budget *budget, u64 *share, u64 bytes)
{
	if (READ_ONCE(budget->used) + *share + 2 * bytes > budget->limit)
		return false;

	__atomic_fetch_add(&budget->used, bytes, __ATOMIC_RELAXED);
	*share += bytes;
	return true;
}

static inline void budget__give_back(struct budget *budget, u64 *share)
{
	__atomic_fetch_sub(&budget->used, *share, __ATOMIC_RELAXED);
	*share = 0;
}

/** struct line_batch - Lines that appeared between two polls. jit/timeline.h has the model. */
struct line_batch {
	u64 absent_at, seen_at;
	/** @polled_at: A time just before the poll. The lines of later batches were absent then. */
	u64 polled_at;
	/** @is_backdated: The lines were in a buffer, so @absent_at is that of the flush before. */
	bool is_backdated;
	/** @end: The size of the listing at the poll. By default that of its file. */
	u64 end;
	/** @is_final: No more will be written to a last line that has no end. */
	bool is_final;
	/** @end_entry: Once it is loaded, the number of entries up to its end. */
	u32 end_entry;
};

/** struct index_input - What a source's parser is given. */
struct index_input {
	int fd;
	const struct listing_info *info;
	/** @requests: For a source that looks_up, the newly sampled addresses, to take out. */
	struct requests *requests;
	/** @clock: rdclock() when perf learned of the oldest of them. */
	u64 clock;
};

/**
 * struct listing_index - The range of each line of a growing listing, and when it appeared.
 *
 * An entry is the number of a line.
 */
struct listing_index {
	struct perf_map_ranges ranges;
	const struct jit_recorder *recorder;
	/** @priv: The source's own index_size bytes, for where the names are. They start zeroed. */
	void *priv;
	/** @copy: The fixed_arg of the listing's file, if the source has a delete_copy. */
	void *copy;
	/** @node, @key, @nr_users: For the selector. Processes with links to one file share it. */
	struct list_head node;
	u64 key;
	int nr_users;

	/** @version: The file's, at the last batch. @from: Earlier bytes are another process's. */
	struct perf_map_version version;
	u64 from;
	/** @is_stale: The file has been rewritten, and no longer has these lines. */
	bool is_stale;
	/** @failure: Why the index is empty for good, or NULL. */
	const char *failure;
	/** @nr: The entries of the batches that are loaded. Only those can be asked for. */
	u32 nr;
	/** @nr_parsed: @nr, and the entries of a batch that is half loaded. */
	u32 nr_parsed;

	struct line_batch *batches;
	size_t nr_batches, batches_allocated, nr_loaded;
	/** @times: By entry. NULL if the lines have no times but those of their batch. */
	struct line_times {
		u64 absent_at, seen_at;
	} *times;
	size_t times_allocated;
	struct budget *memory;
	u64 memory_used;
};

struct listing_index *listing_index__new(const struct jit_recorder *recorder, u64 from,
					 struct budget *memory);
void listing_index__delete(struct listing_index *index);

/* A batch that adds nothing is ignored. */
void listing_index__add_batch(struct listing_index *index, struct line_batch batch);
/* Load for a millisecond or so, and add the ranges to @filter. Returns whether there is more. */
bool listing_index__load(struct listing_index *index, const struct index_input *input,
			 struct jit_filter *filter);
/* For a source's parser: add a line that was made at @time, or else at some time in @batch. */
int listing_index__add_timed(struct listing_index *index, u64 start, u64 size, u64 time,
			     const struct line_batch *batch);

/* The last entry before @limit that covers @addr, or PERF_MAP_NO_ENTRY. */
static inline u32 listing_index__last(struct listing_index *index, u64 addr, u32 limit)
{
	return perf_map_ranges__last(&index->ranges, addr, 0, limit);
}

/* The loaded batch that has @entry, or else the first that is not loaded. */
size_t listing_index__batch(const struct listing_index *index, u32 entry);
/* The range and the times of @entry, with an empty name. */
struct jit_line listing_index__line(const struct listing_index *index, u32 entry);
/* Leaves @name empty, and marks the index as stale, if the file no longer has @entry. */
void listing_index__read_name(struct listing_index *index, int fd, u32 entry, struct strbuf *name);

/** struct listing_state - What the selection of a listing has to know besides its lines. */
struct listing_state {
	/** @info: The fields before absent_at, and is_shared. Also cut_at, if lines are untimed. */
	struct listing_info info;
	/** @gen_flags, @shared_at: Of the current generation, as in struct jit_generation. */
	u32 gen_flags;
	u64 shared_at;
	/** @poll_clock: rdclock() before the last poll. Copied code counts after a later poll. */
	u64 poll_clock;
	/** @is_sampled: The process, or a child that has its memory, has samples in this file. */
	bool is_sampled;
	/** @is_last: The process is forgotten, and the selection is to free itself. */
	bool is_last;
};

/**
 * struct polled_listing - A listing that perf record follows.
 *
 * It is the first member of a struct of its source's, which is passed to free().
 */
struct polled_listing {
	struct list_head node;
	struct followed *followed;
	/** @lock: The table's. A poll uses @file and the source's own fields without it. */
	struct mutex *lock;
	int source;
	/**
	 * @file: Where the lines are read from. With its open_fixed, that can be /proc/PID/mem.
	 * Its fixed_arg is freed when no job can open the file any more.
	 */
	struct perf_map_file file;
	/** @since, @until: The lifetime of the address space that it is about. */
	u64 since, until;
	/** @exists: The last poll had a file. */
	bool exists;
	/** @selection: NULL until the process needs one. */
	struct selection *selection;
	/** @polled_at, @poll_clock: The time, and rdclock(), before the last settled poll. */
	u64 polled_at, poll_clock;

	/* The source sets the rest. */

	/** @is_eager: Poll it whenever its process is served, even once that is gone. */
	bool is_eager;
	/**
	 * @is_unsettled: The last poll caught a write halfway, or put work off. @polled_at stays,
	 * and the next tick polls it again.
	 */
	bool is_unsettled;
	/** @may_block_umount: A poll opens a file on a mount that the workload could unmount. */
	bool may_block_umount;
};

/** struct poll_context - The circumstances of a poll. */
struct poll_context {
	/** @is_last: There may be no other poll before a perf.data ends. */
	bool is_last;
	/** @is_thorough: It is the first or may be the last, so it should take no shortcut. */
	bool is_thorough;
	/** @may_jit: As in struct followed. */
	bool may_jit;
};

/** struct poll_result - What is new in a listing. */
struct poll_result {
	bool has_batch;
	/** @batch: The source sets absent_at. It may set end, is_backdated and is_final. */
	struct line_batch batch;
	/** @is_old: The lines were written before the recording began. */
	bool is_old;
	/** @is_rewritten: A new generation begins, at the offset @from. */
	bool is_rewritten;
	u64 from;
};

/**
 * struct jit_recorder - A source of JIT names, as perf record sees it.
 *
 * The follower polls each listing, and a worker indexes its ranges. Names and details are
 * read only for the lines that samples hit. perf record has one follower, so a source can
 * keep what its listings share in static variables.
 */
struct jit_recorder {
	/** @init, @exit: Optional. Before and after all other calls. */
	void (*init)(struct jit_follower *follower);
	void (*exit)(void);
	/** @index_size, @entry_size: Of an index's priv, and the source's memory for each line. */
	size_t index_size, entry_size;
	/** @outlives_exec: The next program of a process goes on with its listings. */
	bool outlives_exec;
	/** @looks_up: It has no list to read, but finds the code at each sampled address. */
	bool looks_up;
	/** @scan_stack: Optional. As in struct jit_filter, for the processes that it claims. */
	void (*scan_stack)(const struct stack_dump *stack, struct regs_dump *regs, size_t place,
			   void (*visit)(u64 address, void *arg), void *arg);

	/* These run under the table's lock, and must not block. */

	/** @claims: Optional. Does @event show that its process has a listing? */
	bool (*claims)(const struct perf_record_mmap2 *event);
	/**
	 * @discover: Call followed__add_listing() if this source has something for the process.
	 * It gets the events that it claims, and a NULL @event when the process is first followed.
	 */
	void (*discover)(struct followed *followed, const struct perf_record_mmap2 *event,
			 u64 time);
	/**
	 * @runs_jit_code: In place of @discover, for a source that has to search each process.
	 * It is called when a sample first needs a JIT name of the process's current program.
	 * Until such a listing exists, it costs only its polls, and leaves no record.
	 */
	void (*runs_jit_code)(struct followed *followed);
	/** @describe: Fill in what only the source knows. */
	void (*describe)(const struct polled_listing *listing, struct listing_state *state);
	/** @tick: Optional. Returns false if the watch must not sleep for long. */
	bool (*tick)(struct jit_follower *follower);
	/** @forget: Optional. The process is gone, and the listing is about to be freed. */
	void (*forget)(struct polled_listing *listing);

	/* These run in jobs, with no lock, and may block. @fd is the listing's file. */

	/** @poll: Tell how far the listing has grown, without reading its lines. */
	struct poll_result (*poll)(struct polled_listing *listing,
				   const struct poll_context *context);
	/**
	 * @delete_copy: Optional, for a listing that can vanish with no notice, and which @poll
	 * therefore copies. The copy is the file's fixed_arg, and this frees it in place of free().
	 * @poll and the functions below can run at the same time.
	 */
	void (*delete_copy)(void *copy);
	/** @clear_index: Optional. Free what @parse has allocated. It may be called again. */
	void (*clear_index)(struct listing_index *index);
	/**
	 * @parse: Add the ranges of @batch to the index, for about a millisecond, beginning at
	 * @index->from. Returns 1 if there are more, 0 if not, or -errno. May set @index->failure.
	 */
	int (*parse)(struct listing_index *index, const struct index_input *input,
		     const struct line_batch *batch);
	/** @describe_index: Optional. Set those fields of @info that parsing has found out. */
	void (*describe_index)(const struct listing_index *index, struct listing_info *info);
	/** @read_name: Returns false if the listing no longer has @entry. */
	bool (*read_name)(struct listing_index *index, int fd, u32 entry, struct strbuf *name);
	/** @read_details: Optional. Source lines and an unwind table, as in source-table.h. */
	void (*read_details)(struct listing_index *index, int fd, u32 entry, struct strbuf *out);
	/** @read_code: Optional. Without it, --jit-code copies from the process's memory. */
	u8 *(*read_code)(struct listing_index *index, int fd, u32 entry, u8 elf[SAVED_ELF_SIZE]);
};

static inline void jit_recorder__free_arg(const struct jit_recorder *recorder,
					  struct perf_map_file *file)
{
	(recorder->delete_copy ?: free)(file->fixed_arg);
}

#define JIT_SOURCE(name, ...) extern const struct jit_recorder name##__recorder;
#include "jit/source-list.h"
#undef JIT_SOURCE

static inline const struct jit_recorder *jit_recorder(int source)
{
	static const struct jit_recorder * const recorders[] = {
#define JIT_SOURCE(name, ...) &name##__recorder,
#include "jit/source-list.h"
#undef JIT_SOURCE
	};

	return recorders[source];
}

#endif /* __PERF_JIT_RECORD_RECORDER_H */
