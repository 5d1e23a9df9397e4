// SPDX-License-Identifier: GPL-2.0
/* Find the line that named an address at a given time. */
#include "timeline.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "perf-map/lines.h"
#include "perf-map/reader.h"
#include "symbol.h"
#include "util.h"

/* How many earlier lines at an address are asked for another name. */
#define MAX_RIVALS 8

int jit_timeline__add(struct jit_timeline *timeline, const struct jit_line *line)
{
	struct jit_line *copy;

	if (realloc_array_as_needed(timeline->lines, timeline->allocated, timeline->nr, NULL))
		return -ENOMEM;

	copy = malloc(sizeof(*copy) + line->name_len);
	if (!copy)
		return -ENOMEM;

	*copy = *line;
	copy->name = memcpy(copy + 1, line->name, line->name_len);
	copy->sym = NULL;
	timeline->lines[timeline->nr++] = copy;
	return 0;
}

void jit_timeline__exit(struct jit_timeline *timeline)
{
	for (size_t i = 0; i < timeline->nr; i++) {
		if (timeline->lines[i]->sym)
			symbol__delete(timeline->lines[i]->sym);
		free(timeline->lines[i]);
	}
	free(timeline->lines);
	perf_map_ranges__exit(&timeline->ranges);
	*timeline = (struct jit_timeline){};
}

static int jit_line__cmp(const void *a, const void *b)
{
	u64 left = (*(struct jit_line * const *)a)->order;
	u64 right = (*(struct jit_line * const *)b)->order;

	return (left > right) - (left < right);
}

/* In a pipe a few lines come with each round, so only those are sorted, and merged in. */
static int timeline__sort(struct jit_timeline *timeline)
{
	size_t nr_old = timeline->nr_sorted, nr_new = timeline->nr - nr_old;
	struct jit_line **lines = timeline->lines, **new;
	int err = 0;

	if (!nr_new)
		return 0;

	new = memdup(lines + nr_old, nr_new * sizeof(*new));
	if (!new)
		return -ENOMEM;

	qsort(new, nr_new, sizeof(*new), jit_line__cmp);
	for (size_t to = timeline->nr; nr_new; ) {
		if (nr_old && lines[nr_old - 1]->order > new[nr_new - 1]->order)
			lines[--to] = lines[--nr_old];
		else
			lines[--to] = new[--nr_new];
	}
	free(new);

	perf_map_ranges__exit(&timeline->ranges);
	for (size_t i = 0; i < timeline->nr && !err; i++)
		err = perf_map_ranges__add(&timeline->ranges, lines[i]->start, lines[i]->size);
	timeline->nr_sorted = timeline->nr;
	return err ?: perf_map_ranges__build(&timeline->ranges);
}

/* The first line that was still absent at @time. */
static u32 timeline__absent_from(const struct jit_timeline *timeline, u64 time)
{
	u32 low = 0, high = timeline->nr;

	/* What was there at the first look has always been there. */
	time = time ?: 1;
	if (!high || timeline->lines[high - 1]->absent_at < time)
		return high;

	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (timeline->lines[middle]->absent_at < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The first look to find a name for @addr in the lines from @from on: which did it find last? */
static u32 timeline__search_from(const struct jit_timeline *timeline, u64 addr, u32 from)
{
	u32 entry = perf_map_ranges__first(&timeline->ranges, addr, from, timeline->nr);
	u32 end;

	if (entry == PERF_MAP_NO_ENTRY)
		return entry;

	end = timeline__absent_from(timeline, timeline->lines[entry]->absent_at + 1);
	return perf_map_ranges__last(&timeline->ranges, addr, entry, max(end, entry + 1));
}

/* The last line before @entry that gives @addr another name, or NULL. */
static const struct jit_line *timeline__rival(const struct jit_timeline *timeline, u64 addr,
					      u32 entry)
{
	const struct jit_line *line = timeline->lines[entry];

	for (int i = 0; i < MAX_RIVALS; i++) {
		entry = perf_map_ranges__last(&timeline->ranges, addr, 0, entry);
		if (entry == PERF_MAP_NO_ENTRY)
			break;
		if (timeline->lines[entry]->name_len != line->name_len ||
		    memcmp(timeline->lines[entry]->name, line->name, line->name_len))
			return timeline->lines[entry];
	}
	return NULL;
}

static struct symbol *jit_line__symbol(struct jit_line *line)
{
	if (!line->sym && line->name_len) {
		line->sym = perf_map_line__symbol(&(struct perf_map_line){
			.start = line->start, .size = line->size,
			.name = line->name, .name_len = line->name_len,
		});
	}
	return line->sym;
}

struct jit_hit jit_timeline__find(struct jit_timeline *timeline, u64 addr, u64 time)
{
	struct jit_hit hit = { .is_lost = timeline__sort(timeline) };
	u32 limit = timeline__absent_from(timeline, time);
	u32 entry = perf_map_ranges__last(&timeline->ranges, addr, 0, limit);
	const struct jit_line *rival;
	struct jit_line *line;

	/* With no line yet, take a later one: JITs buffer lines, or write them at exit. */
	if (entry == PERF_MAP_NO_ENTRY)
		entry = timeline__search_from(timeline, addr, limit);

	/* A name is lost when its file is written anew, most often with the same name. */
	while (entry != PERF_MAP_NO_ENTRY && !timeline->lines[entry]->name_len) {
		hit.is_lost = true;
		entry = timeline__search_from(timeline, addr, entry + 1);
	}
	if (entry == PERF_MAP_NO_ENTRY)
		return hit;

	line = timeline->lines[entry];
	hit.sym = jit_line__symbol(line);
	hit.seen_at = line->seen_at;
	hit.is_late = entry >= limit;
	rival = time <= line->seen_at ? timeline__rival(timeline, addr, entry) : NULL;
	if (rival) {
		hit.is_guess = hit.is_late || rival->seen_at == line->seen_at ||
			       line->seen_at == TIME_LATEST;
		hit.is_changing = !hit.is_guess;
	}
	return hit;
}

struct symbol *jit_timeline__find_next(struct jit_timeline *timeline, u64 addr, u64 time)
{
	u32 entry;

	if (timeline__sort(timeline))
		return NULL;

	entry = timeline__search_from(timeline, addr, timeline__absent_from(timeline, time));
	return entry == PERF_MAP_NO_ENTRY ? NULL : jit_line__symbol(timeline->lines[entry]);
}
