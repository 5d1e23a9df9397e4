// SPDX-License-Identifier: GPL-2.0
/* Find the line of a perf map that names an address. */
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

/* The last search for an address. In a large map, each search misses the CPU's caches. */
struct memo {
	u64 addr;
	struct perf_map_hit hit;
};

static struct perf_map_hit reader__search(struct perf_map_reader *map, u64 addr)
{
	struct perf_map_hit hit = {};
	u32 entry = map->content.ranges.nr;

	for (int i = 0; i <= MAX_RIVALS && !hit.has_rival; i++) {
		struct named_entry *named;

		entry = perf_map_ranges__last(&map->content.ranges, addr, 0, entry);
		if (entry == PERF_MAP_NO_ENTRY)
			break;

		named = perf_map_reader__name(map, entry);
		if (hit.sym)
			hit.has_rival = !named || strcmp(named->sym->name, hit.sym->name);
		else if (named)
			hit.sym = named->sym;
		else
			break;
	}
	return hit;
}

/* An address has a second place, for when another has taken its first. */
static struct memo *content__memo(const struct content *content, u64 addr)
{
	u32 place = hash_64(addr, content->memo_bits);
	struct memo *first = &content->memos[place];

	return !first->hit.sym || first->addr == addr ? first : &content->memos[place ^ 1];
}

static struct perf_map_hit reader__find(struct perf_map_reader *map, u64 addr)
{
	struct content *content = &map->content;
	struct memo *memo;

	perf_map_reader__update(map);
	if (!content->memos && content->ranges.nr >= 1 << MIN_MEMO_BITS) {
		content->memo_bits = min(fls(content->ranges.nr), MAX_MEMO_BITS);
		content->memos = calloc(1 << content->memo_bits, sizeof(*memo));
	}
	if (!content->memos)
		return reader__search(map, addr);

	memo = content__memo(content, addr);
	if (!memo->hit.sym || memo->addr != addr)
		*memo = (struct memo){ addr, reader__search(map, addr) };
	return memo->hit;
}

struct perf_map_hit perf_map_reader__find(struct perf_map_reader *map, u64 addr)
{
	struct perf_map_hit hit;

	mutex_lock(&map->lock);
	hit = reader__find(map, addr);
	/* A poll that is due at once means that the search met a rewritten file. */
	if (!map->next_poll)
		hit = reader__find(map, addr);
	mutex_unlock(&map->lock);
	return hit;
}
