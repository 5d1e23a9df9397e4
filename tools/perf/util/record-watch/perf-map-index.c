// SPDX-License-Identifier: GPL-2.0
/*
 * Index a perf map while it is written, so that the few lines that samples hit can be found.
 *
 * All work comes in small pieces, however large the file is: it is parsed in slices,
 * and its ranges are kept in segments of which only the last is ever built again.
 */
#include "perf-map-index.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>

#include "budget.h"
#include "code-addresses.h"
#include "dump-index.h"
#include "util.h"

#define SLICE_SIZE	(1024 * 1024)
#define SLICE_LINES	(16 * 1024)
#define SEGMENT_ENTRIES	(128 * 1024)
/* Up to so many new entries are searched one by one. */
#define MAX_UNBUILT	2048
/* A start, a size, an offset, and a place in a bucket. */
#define ENTRY_MEMORY	21
/* Real functions are smaller, and a line can claim any size. */
#define MAX_FILTER_SIZE	(16 << 20)

#define NO_MEMORY	"perf record had too little memory for its perf map"

struct segment {
	struct perf_map_ranges ranges;
	u32 nr_built;
	u32 *offsets;
	size_t offsets_allocated;
	/* All of its ranges lie between these. */
	u64 low, high;
};

struct perf_map_index *perf_map_index__new(u64 from, bool is_dump, struct budget *memory)
{
	struct perf_map_index *index = zalloc(sizeof(*index));

	if (index && is_dump) {
		index->dump = zalloc(sizeof(*index->dump));
		if (!index->dump)
			zfree(&index);
	}
	if (index) {
		index->from = from;
		index->parsed = from;
		index->memory = memory;
	}
	return index;
}

static void index__clear(struct perf_map_index *index)
{
	while (index->nr_segments--) {
		perf_map_ranges__exit(&index->segments[index->nr_segments].ranges);
		free(index->segments[index->nr_segments].offsets);
	}
	dump_index__delete(index->dump);
	index->dump = NULL;
	zfree(&index->segments);
	zfree(&index->batches);
	index->nr_segments = 0;
	index->nr_batches = 0;
	index->nr_loaded = 0;
	index->nr = 0;
	budget__give_back(index->memory, &index->memory_used);
}

static void index__fail(struct perf_map_index *index, const char *why)
{
	index->failure = why;
	index__clear(index);
}

void perf_map_index__delete(struct perf_map_index *index)
{
	index__clear(index);
	free(index);
}

bool perf_map_index__add_batch(struct perf_map_index *index, struct perf_map_batch batch)
{
	size_t nr = index->nr_batches;

	if (index->failure)
		return false;

	if (nr) {
		const struct perf_map_batch *last = &index->batches[nr - 1];

		if (batch.end < last->end + !batch.takes_open_line)
			return true;

		/* Another process that shares the file may have had a later look. */
		batch.absent_at = max(batch.absent_at,
				      batch.is_backdated ? last->absent_at : last->looked_at);
		batch.seen_at = max(batch.seen_at, batch.absent_at);
		batch.seen_at = max(batch.seen_at, last->seen_at);
		/* It adds only the open line, which has been there since. */
		if (batch.end == last->end) {
			batch.absent_at = last->absent_at;
			batch.seen_at = last->seen_at;
		}
	}
	if (!budget__take(index->memory, &index->memory_used, sizeof(batch)) ||
	    realloc_array_as_needed(index->batches, index->batches_allocated, nr, NULL))
		index__fail(index, NO_MEMORY);
	else
		index->batches[index->nr_batches++] = batch;
	return !index->failure;
}

static int segment__build(struct segment *segment)
{
	int err = perf_map_ranges__build(&segment->ranges);

	segment->nr_built = err ? 0 : segment->ranges.nr;
	return err;
}

static int index__add(struct perf_map_index *index, const struct perf_map_line *line)
{
	size_t nr = index->nr_parsed / SEGMENT_ENTRIES;
	u32 place = index->nr_parsed % SEGMENT_ENTRIES;
	struct segment *segment;

	if (!budget__take(index->memory, &index->memory_used, ENTRY_MEMORY) ||
	    realloc_array_as_needed(index->segments, index->segments_allocated, nr, NULL))
		return -ENOMEM;

	segment = &index->segments[nr];
	if (!place) {
		*segment = (struct segment){ .low = UINT64_MAX };
		index->nr_segments++;
	}
	if (realloc_array_as_needed(segment->offsets, segment->offsets_allocated, place, NULL) ||
	    perf_map_ranges__add(&segment->ranges, line->start, line->size))
		return -ENOMEM;

	segment->offsets[place] = line->offset;
	segment->low = min(segment->low, line->start);
	segment->high = max(segment->high, line->start + line->size);
	return ++index->nr_parsed % SEGMENT_ENTRIES ? 0 : segment__build(segment);
}

/* Returns whether all of @batch has been parsed. */
static bool index__parse_slice(struct perf_map_index *index, int fd,
			       const struct perf_map_batch *batch, struct jit_filter *filter)
{
	u64 start = index->parsed - index->open_len;
	/* Holes have no lines, and let a process claim any size at no cost. */
	off_t data = lseek(fd, start, SEEK_DATA);
	u64 from = data >= 0 ? (u64)data : errno == ENXIO ? batch->end : start;
	u64 to = min(batch->end, from + SLICE_SIZE + PERF_MAP_MAX_LINE + 2);
	struct perf_map_lines lines;
	struct perf_map_line line;
	int nr_left = SLICE_LINES, err = 0;
	bool is_open = false;

	index->parsed = max(start, min(from, batch->end));
	index->nr_lines -= !!index->open_len;
	index->open_len = 0;
	perf_map_lines__init(&lines, fd, from, to, 64 * 1024);
	while (nr_left-- && !err && index->parsed < from + SLICE_SIZE &&
	       perf_map_lines__next(&lines, &line)) {
		/* Half a line would be a wrong name, so wait for the rest while that can come. */
		bool is_cut = !line.is_whole && to - line.offset > PERF_MAP_MAX_LINE;

		is_open = !line.is_whole && !is_cut && !batch->takes_open_line;
		if (is_open)
			break;

		if (!index->is_in_long_line)
			perf_map_bad_lines__note(&index->bad, &line, ++index->nr_lines);
		if (!index->is_in_long_line && !is_cut && line.name) {
			err = index__add(index, &line);
			jit_filter__add(filter, line.start, min_t(u64, line.size, MAX_FILTER_SIZE),
					/*is_late=*/true);
		}
		/* A long run of NULs is no line, so the text behind it begins one. */
		index->is_in_long_line = is_cut &&
					 (index->is_in_long_line || line.name || line.problem);
		index->parsed = perf_map_lines__tell(&lines);
		if (!line.is_whole && !is_cut)
			index->open_len = index->parsed - line.offset;
	}
	perf_map_lines__exit(&lines);

	if (err || lines.err == -ENOMEM) {
		index__fail(index, NO_MEMORY);
		return false;
	}
	index->is_stale |= !!lines.err;
	return is_open || index->parsed >= batch->end;
}

/* The same for a jitdump. */
static bool index__parse_dump(struct perf_map_index *index, int fd,
			      const struct perf_map_batch *batch, struct jit_filter *filter)
{
	const struct dump_content *content = &index->dump->content;
	int ret = dump_index__parse(index->dump, fd, batch);

	while (ret >= 0 && index->nr_parsed < content->nr) {
		const struct dump_entry *entry = &content->entries[index->nr_parsed];
		struct perf_map_line line = { .start = entry->start, .size = entry->size };

		if (!budget__take(index->memory, &index->memory_used, DUMP_ENTRY_MEMORY) ||
		    index__add(index, &line))
			ret = -ENOMEM;
		jit_filter__add(filter, line.start, min_t(u64, line.size, MAX_FILTER_SIZE),
				/*is_late=*/true);
	}
	index->parsed = content->parsed;
	if (ret < 0)
		index__fail(index, "perf record had too little memory for its jitdump");
	return !ret;
}

bool perf_map_index__load(struct perf_map_index *index, int fd, struct jit_filter *filter)
{
	u64 start = index->parsed;

	if (index->is_stale || index->nr_loaded == index->nr_batches)
		return false;

	if (!start && !index->dump && perf_map_lines__is_utf16(fd))
		index__fail(index, "its perf map is in UTF-16, which perf record does not save");

	while (index->nr_loaded < index->nr_batches && index->parsed < start + SLICE_SIZE &&
	       (index->dump ? index__parse_dump : index__parse_slice)
			(index, fd, &index->batches[index->nr_loaded], filter) &&
	       !index->is_stale)
		index->batches[index->nr_loaded++].end_entry = index->nr_parsed;

	/* What was parsed may be from a file that was being written anew. */
	index->is_stale |= !perf_map_version__is_in(&index->version, fd);
	if (index->nr_loaded && !index->is_stale)
		index->nr = index->batches[index->nr_loaded - 1].end_entry;
	return !index->is_stale && index->nr_loaded < index->nr_batches;
}

static u32 segment__last(struct segment *segment, u64 addr, u32 limit)
{
	const struct perf_map_ranges *ranges = &segment->ranges;

	if (addr < segment->low || addr >= segment->high)
		return PERF_MAP_NO_ENTRY;

	if (limit > segment->nr_built + MAX_UNBUILT)
		segment__build(segment);
	while (limit > segment->nr_built) {
		limit--;
		if (addr - ranges->starts[limit] < perf_map_ranges__size(ranges, limit))
			return limit;
	}
	return perf_map_ranges__last(ranges, addr, 0, limit);
}

u32 perf_map_index__last(struct perf_map_index *index, u64 addr, u32 limit)
{
	while (limit) {
		u32 first = (limit - 1) / SEGMENT_ENTRIES * SEGMENT_ENTRIES;
		u32 place = segment__last(&index->segments[first / SEGMENT_ENTRIES], addr,
					  limit - first);

		if (place != PERF_MAP_NO_ENTRY)
			return first + place;
		limit = first;
	}
	return PERF_MAP_NO_ENTRY;
}

u32 perf_map_index__nr_before(const struct perf_map_index *index, u64 time)
{
	size_t low = 0, high = index->nr_loaded;

	if (index->dump)
		return min(dump_index__nr_before(index->dump, time), index->nr);

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		/* What was there at the first look has always been there. */
		if (index->batches[middle].seen_at < time || !index->batches[middle].absent_at)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? min(index->batches[low - 1].end_entry, index->nr) : 0;
}

struct jit_line perf_map_index__range(const struct perf_map_index *index, u32 entry)
{
	const struct perf_map_ranges *ranges = &index->segments[entry / SEGMENT_ENTRIES].ranges;

	return (struct jit_line){
		.order = entry,
		.start = ranges->starts[entry % SEGMENT_ENTRIES],
		.size = perf_map_ranges__size(ranges, entry % SEGMENT_ENTRIES),
		.name = "",
	};
}

size_t perf_map_index__batch(const struct perf_map_index *index, u32 entry)
{
	size_t low = 0, high = index->nr_loaded;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (index->batches[middle].end_entry <= entry)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct jit_line perf_map_index__line(const struct perf_map_index *index, u32 entry)
{
	const struct perf_map_batch *batch = &index->batches[perf_map_index__batch(index, entry)];
	struct jit_line line = perf_map_index__range(index, entry);

	line.absent_at = index->dump ? index->dump->times[entry].absent_at : batch->absent_at;
	line.seen_at = index->dump ? index->dump->times[entry].seen_at : batch->seen_at;
	return line;
}

void perf_map_index__read_name(struct perf_map_index *index, int fd, struct perf_map_lines *lines,
			       struct jit_line *line)
{
	const struct segment *segment = &index->segments[line->order / SEGMENT_ENTRIES];
	struct perf_map_line text;

	perf_map_lines__init(lines, fd, segment->offsets[line->order % SEGMENT_ENTRIES],
			     max(index->parsed, index->batches[index->nr_loaded - 1].end), 256);
	if (fd < 0 || index->is_stale)
		return;

	if (index->dump) {
		free(index->dump->name);
		index->dump->name = dump_content__name(&index->dump->content, fd, line->order);
		index->is_stale = !index->dump->name;
		line->name = index->dump->name ?: "";
		line->name_len = strlen(line->name);
		return;
	}

	index->is_stale = !perf_map_lines__next(lines, &text) || !text.name ||
			  text.start != line->start || text.size != line->size ||
			  !perf_map_version__is_in(&index->version, fd);
	if (!index->is_stale) {
		line->name = text.name;
		line->name_len = text.name_len;
	}
}
