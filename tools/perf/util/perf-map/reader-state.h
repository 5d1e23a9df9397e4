/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_PERF_MAP_READER_STATE_H
#define __PERF_PERF_MAP_READER_STATE_H

/* What reader.c loads and search.c searches. An entry is a good line; they are numbered from 0. */

#include "file.h"
#include "mutex.h"
#include "ranges.h"
#include "reader.h"

/* An entry that has been hit. */
struct named_entry {
	struct symbol *sym;
	bool is_in_tree;
	struct named_entry *next;
};

/* What depends on the file's text, and goes when that is rewritten. */
struct content {
	struct perf_map_ranges ranges;
	struct landmark *landmarks;
	size_t nr_landmarks, landmarks_allocated;
	/* From an entry's number to its named_entry. */
	struct hashmap *names;
	struct memo *memos;
	int memo_bits;
	/* Where the last whole line ends, and where the text does. */
	u64 parsed, size;
	u64 nr_lines;
	/* The last entry has no line end yet. */
	bool has_open_entry;
	/* Holds the text in place of the file, if that is in UTF-16. */
	int utf8_fd;
};

struct perf_map_reader {
	/* perf top's display thread looks up symbols too. */
	struct mutex lock;
	struct perf_map_file file;
	struct content content;
	u64 next_poll;
	/* Even those of earlier contents: histograms keep pointers to symbols. */
	struct named_entry *all_named;
	bool has_warned;
};

/* The caller of these holds the lock. Look at the file again, if that is due. */
void perf_map_reader__update(struct perf_map_reader *map);
/* Returns NULL if the entry's line is no longer in the file. */
struct named_entry *perf_map_reader__name(struct perf_map_reader *map, u32 entry);

#endif /* __PERF_PERF_MAP_READER_STATE_H */
