/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_KEPT_FILES_FILE_SET_H
#define __PERF_KEPT_FILES_FILE_SET_H

#include <stdbool.h>
#include <linux/list.h>

#include "held.h"
#include "record-watch/worker.h"

struct intlist;
struct outbox;
struct strlist;

/** struct tracked_file - A file that recorded processes map. */
struct tracked_file {
	struct held_file held;
	struct file_set *set;
	/** @node, @held_node: In the set's lists. */
	struct list_head node, held_node;
	/** @older: The next with the same key. */
	struct tracked_file *older;
	int nr_mappings;
	bool is_hit, is_kept;
	/** @is_ignored: It is no ELF file, or one of too many that may be none. */
	bool is_ignored;
	/** @is_ambiguous: A reader cannot tell its events from another file's. */
	bool is_ambiguous;
	/** @has_job: While this is set, only the job may change @held, or read its id. */
	bool has_job;
	struct job job;
};

struct file_set {
	/** @pipe: Where the entries for the build-id table go at once, or NULL. */
	struct outbox *pipe;
	bool has_cache;
	struct worker worker;
	struct list_head files, held;
	struct intlist *by_key;
	/** @lost_paths: Each has led to several files, so all files with these are kept. */
	struct strlist *lost_paths;
	/** @nr_waiting: Files that are no longer @held, and have a descriptor for their job. */
	int nr_held, nr_waiting, max_held;
	u64 next_sweep;
};

/* The caller has set the first two fields. Call file_set__exit() even if this fails. */
bool file_set__init(struct file_set *set);
void file_set__exit(struct file_set *set);

/* Sets @old to the latest file that had such an event, which may or may not be the same. */
struct tracked_file *file_set__add(struct file_set *set, const struct perf_record_mmap2 *event,
				   u64 time, struct tracked_file **old);
void tracked_file__delete(struct tracked_file *file);
bool tracked_file__has_job(const struct tracked_file *file);

/* Decide how to hold a file that has just been opened through process @pid, if at all. */
void tracked_file__hold(struct tracked_file *file, pid_t pid);
/* The rule: keep it if it was sampled, and its path does not tell what it is. */
void tracked_file__keep_if_lost(struct tracked_file *file);

/* Apply that to the files that are held, every now and then. Or to all, now. */
void file_set__sweep(struct file_set *set);
void file_set__keep_all_lost(struct file_set *set);
/* Give @machine the entries for one perf.data, and forget the files that nobody maps. */
void file_set__end_file(struct file_set *set, struct machine *machine);

#endif /* __PERF_KEPT_FILES_FILE_SET_H */
