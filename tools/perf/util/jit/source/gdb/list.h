/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_SOURCE_GDB_LIST_H
#define __PERF_JIT_SOURCE_GDB_LIST_H

#include <linux/list.h>

#include "hashmap.h"
#include "mutex.h"
#include "perf-map/ranges.h"
#include "proc/memory.h"

/* Each copy of LLVM in a process has a descriptor of its own. */
#define GDB_MAX_DESCRIPTORS	8
#define GDB_MAX_LINES		(4 << 20)

struct budget;
struct strbuf;

/** struct gdb_line - One function of an image. A NULL @name marks an unregistered range. */
struct gdb_line {
	/** @name: Points into the copy of @image. Use gdb_list__name(). */
	const char *name;
	struct gdb_image *image;
};

/** struct gdb_list - perf's copy of what a process has registered, as a growing listing. */
struct gdb_list {
	/** @lock: For its user, if that has two threads. */
	struct mutex lock;
	pid_t pid;
	/** @ranges, @lines: The listing. */
	struct perf_map_ranges ranges;
	struct gdb_line *lines;
	size_t allocated;
	/** @problem: The first thing that was wrong with the process's list, or NULL. */
	const char *problem;
	/** @needs_search: Set by the caller when the process may have loaded a library. */
	bool needs_search;
	/** @is_complete: The process has a list, and an update has read all of it. */
	bool is_complete;
	struct proc_symbol descriptors[GDB_MAX_DESCRIPTORS];
	int nr_descriptors;

	/* The rest is private. */

	struct budget *memory;
	u64 memory_used;
	/**
	 * @by_entry, @live: The registered images.
	 * @leaving: Unregistered, but still named in doubt until the next update.
	 * @gone: The copy is kept for KEEP_NS. @freed: The copy is freed, but lines point here.
	 */
	struct hashmap by_entry;
	struct list_head live, leaving, gone, freed;
	/** @stamp: Tells whether the descriptors have changed since the last whole walk. */
	u64 stamp;
	/** @searched_at, @walked_at: By rdclock(). @nr_steps: The entries in the last walk. */
	u64 searched_at, walked_at, nr_steps;
	/** @nr_bytes: How much of images the update at @read_at has read. */
	u64 read_at, nr_bytes;
	u32 nr_updates, nr_walks, nr_torn;
	/** @details: Of the image @opened, which was the last to be asked for any. */
	struct gdb_image *opened;
	struct gdb_details *details;
	/** @max_rows: The source lines of @details that the budget was charged for. */
	u64 max_rows;
};

/**
 * enum gdb_update - What an update did.
 *
 * That tells the caller the earliest time at which the new lines can have appeared.
 */
enum gdb_update {
	/** @GDB_UPDATE__QUICK: The descriptors are as before, so the list was not walked. */
	GDB_UPDATE__QUICK,
	/** @GDB_UPDATE__PROMPTED: They have changed since the last update that was not put off. */
	GDB_UPDATE__PROMPTED,
	/** @GDB_UPDATE__ROUTINE: They have not, so any change dates from the last walk. */
	GDB_UPDATE__ROUTINE,
	/** @GDB_UPDATE__PUT_OFF: There are changes that a later update has to read. */
	GDB_UPDATE__PUT_OFF,
	/** @GDB_UPDATE__GONE: The process's memory is gone, and any changes with it. */
	GDB_UPDATE__GONE,
};

/* The copies of images are charged to @memory. Returns NULL with no memory. */
struct gdb_list *gdb_list__new(pid_t pid, struct budget *memory);
void gdb_list__delete(void *list);

/* Add lines for what has changed. @fd is the process's memory. @is_urgent: put nothing off. */
enum gdb_update gdb_list__update(struct gdb_list *list, int fd, bool is_urgent);
/* NULL for a line with no name, and some seconds after the code was unregistered. */
const char *gdb_list__name(const struct gdb_list *list, u32 entry);
void gdb_list__read_details(struct gdb_list *list, u32 entry, struct strbuf *out);

#endif /* __PERF_JIT_SOURCE_GDB_LIST_H */
