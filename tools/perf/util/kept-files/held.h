/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_KEPT_FILES_HELD_H
#define __PERF_KEPT_FILES_HELD_H

#include <stdbool.h>
#include <sys/stat.h>

#include "cache.h"
#include "table.h"

/** struct held_file - The ELF file behind some mappings, on its way into the cache. */
struct held_file {
	/** @id: What the recording is to say. Its @why_not also tells why it is not held. */
	struct kept_file id;
	/** @path, @pgoff, @has_event_id: Of its first mmap event. */
	char *path;
	u64 pgoff;
	bool has_event_id;
	/** @stamp: If @was_opened, what fstat() said then. */
	struct stat stamp;
	bool was_opened;
	/** @part: Its descriptor is -1 unless it is held. */
	struct file_part part;
	/** @is_copy: That descriptor is of a temporary copy. */
	bool is_copy;
	/** @fs_type: The magic number of its file system. */
	u32 fs_type;
};

enum held_result {
	HELD__OPEN,
	HELD__OUT_OF_REACH,
	HELD__NOT_ELF,
	/* The offset is in no ELF member, but another may be. */
	HELD__OTHER_PART_OF_ARCHIVE,
};

bool held_file__init(struct held_file *file, const struct perf_record_mmap2 *event, u64 time);
void held_file__exit(struct held_file *file);

/* Open it through a mapping of a live process. @search is as for mapped_file__open_elf(). */
enum held_result held_file__open(struct held_file *file, pid_t pid, u64 start, u64 end,
				 bool search);
void held_file__close(struct held_file *file, enum not_kept why);

/* Is it neither held nor in the cache, for a reason that another try may not meet? */
bool held_file__is_wanted(const struct held_file *file);
/* Give it an id that no file has, which keeps the one at its path from lending its names. */
void held_file__make_up_id(struct held_file *file);

/* Is @st of that file, with the content that it had when it was opened? */
bool held_file__is(const struct held_file *file, const struct stat *st);
/* Are both the same file for sure, though its numbers were free to be reused in between? */
bool held_file__is_again(const struct held_file *file, const struct held_file *later);
/* Would a perf that goes by its path get this ELF file? */
bool held_file__is_at_path(const struct held_file *file);

/* These two take long, and only one thread at a time may call them. */

/* Hold a temporary copy instead, which leaves its file system alone. */
void held_file__copy(struct held_file *file);
/* Put it into the cache if it is held and there is one, close it, and complete its @id. */
void held_file__keep(struct held_file *file, bool has_cache);

#endif /* __PERF_KEPT_FILES_HELD_H */
