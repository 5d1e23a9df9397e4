// SPDX-License-Identifier: GPL-2.0
/* Find the line of a perf map that named an address at a given time. */
#include <stdlib.h>
#include <string.h>
#include <linux/bitops.h>
#include <linux/hash.h>
#include <linux/kernel.h>

#include "reader-state.h"
#include "symbol.h"

/* How many earlier lines at an address are asked for another name. */
#define MAX_RIVALS	8
#define MIN_MEMO_BITS	10
#define MAX_MEMO_BITS	16

/* The last search for an address. It spares a search through all lines of a reused one. */
struct memo {
	u64 addr;
	u32 limit;
	u32 entry;
	/* The latest earlier entry that gives the address another name. */
	u32 rival;
	struct symbol *sym;
	u64 seen_at;
};

/* The first entry of the first batch that was still absent at @time. */
static u32 reader__entries_at(const struct perf_map_reader *map, u64 time)
{
	size_t low = 0, high = map->nr_batches;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		/* What was there at the first look has always been there. */
		if (map->batches[middle].absent_at < time || !map->batches[middle].absent_at)
			low = middle + 1;
		else
			high = middle;
	}
	return low < map->nr_batches ? map->batch_entries[low] : map->content.ranges.nr;
}

static size_t reader__batch_of(const struct perf_map_reader *map, u32 entry)
{
	size_t low = 0, high = map->nr_batches;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (map->batch_entries[middle] <= entry)
			low = middle;
		else
			high = middle;
	}
	return low;
}

static u32 reader__find_rival(struct perf_map_reader *map, u64 addr, u32 entry, const char *name)
{
	for (int i = 0; i < MAX_RIVALS; i++) {
		struct named_entry *named;

		entry = perf_map_ranges__last(&map->content.ranges, addr, 0, entry);
		if (entry == PERF_MAP_NO_ENTRY)
			break;

		named = perf_map_reader__name(map, entry);
		if (!named || strcmp(named->sym->name, name))
			return entry;
	}
	return PERF_MAP_NO_ENTRY;
}

/* In the first batch from entry @from on that covers @addr, the last entry that does. */
static u32 reader__search_from(const struct perf_map_reader *map, u64 addr, u32 from)
{
	const struct perf_map_ranges *ranges = &map->content.ranges;
	u32 entry = perf_map_ranges__first(ranges, addr, from, ranges->nr);
	size_t next;

	if (entry == PERF_MAP_NO_ENTRY)
		return entry;

	next = reader__batch_of(map, entry) + 1;
	return perf_map_ranges__last(ranges, addr, entry,
				    next < map->nr_batches ? map->batch_entries[next] : ranges->nr);
}

/* Bring @memo to the last entry before @limit that covers @addr. */
static void reader__search(struct perf_map_reader *map, struct memo *memo, u64 addr, u32 limit)
{
	const struct perf_map_ranges *ranges = &map->content.ranges;
	struct named_entry *named;
	u32 entry;

	if (!memo->limit || memo->addr != addr || memo->limit > limit)
		*memo = (struct memo){ .addr = addr };
	else if (memo->limit == limit)
		return;

	entry = perf_map_ranges__last(ranges, addr, memo->limit, limit);

	/* With no line yet, take a later one: JITs buffer lines, or write them at exit. */
	if (entry == PERF_MAP_NO_ENTRY && !memo->limit)
		entry = reader__search_from(map, addr, limit);

	memo->limit = limit;
	if (entry == PERF_MAP_NO_ENTRY)
		return;

	named = perf_map_reader__name(map, entry);
	if (!named) {
		*memo = (struct memo){};
		return;
	}
	memo->entry = entry;
	memo->sym = named->sym;
	memo->rival = reader__find_rival(map, addr, entry, named->sym->name);
	memo->seen_at = map->nr_batches ? map->batches[reader__batch_of(map, entry)].seen_at :
					  TIME_LATEST;
}

/* An address has a second place, for when another has taken its first. */
static struct memo *content__memo(const struct content *content, u64 addr)
{
	u32 place = hash_64(addr, content->memo_bits);
	struct memo *first = &content->memos[place];

	return !first->limit || first->addr == addr ? first : &content->memos[place ^ 1];
}

static struct perf_map_hit __perf_map__find(struct perf_map_reader *map, u64 addr, u64 time)
{
	struct content *content = &map->content;
	struct memo scratch = {}, *memo = &scratch;
	struct perf_map_hit hit = {};

	perf_map_reader__update(map);
	if (!content->ranges.nr)
		return hit;

	if (!content->memos && content->ranges.nr >= 1 << MIN_MEMO_BITS) {
		content->memo_bits = min(fls(content->ranges.nr), MAX_MEMO_BITS);
		content->memos = calloc(1 << content->memo_bits, sizeof(*memo));
	}
	if (content->memos)
		memo = content__memo(content, addr);

	reader__search(map, memo, addr, reader__entries_at(map, time));
	if (!memo->sym)
		return hit;

	hit.sym = memo->sym;
	hit.seen_at = memo->seen_at;
	hit.is_late = memo->entry >= memo->limit;
	if (memo->rival != PERF_MAP_NO_ENTRY) {
		hit.is_guess = !map->nr_batches || hit.is_late;
		hit.is_changing = !hit.is_guess && time <= hit.seen_at;
	}
	return hit;
}

struct perf_map_hit perf_map_reader__find(struct perf_map_reader *map, u64 addr, u64 time)
{
	struct perf_map_hit hit;

	mutex_lock(&map->lock);
	hit = __perf_map__find(map, addr, time);
	/* A poll that is due at once means that the search met a rewritten file. */
	if (!map->next_poll)
		hit = __perf_map__find(map, addr, time);
	mutex_unlock(&map->lock);
	return hit;
}

struct symbol *perf_map_reader__find_next(struct perf_map_reader *map, u64 addr, u64 time)
{
	struct named_entry *named = NULL;
	u32 entry = PERF_MAP_NO_ENTRY;

	mutex_lock(&map->lock);
	perf_map_reader__update(map);
	if (map->content.ranges.nr)
		entry = reader__search_from(map, addr, reader__entries_at(map, time));
	if (entry != PERF_MAP_NO_ENTRY)
		named = perf_map_reader__name(map, entry);
	mutex_unlock(&map->lock);
	return named ? named->sym : NULL;
}
