// SPDX-License-Identifier: GPL-2.0
/*
 * Tell a second mapping of a file's code from the one that the loader made.
 *
 * V8 maps its builtins again beside its JIT code, so that short calls reach them. An
 * unwinder knows a file at one address, where its unwind tables are mapped too.
 */
#include "text-copies.h"

#include <sys/mman.h>
#include <linux/kernel.h>

#include "dso.h"
#include "map.h"
#include "maps.h"

#define MAX_PLACES 16

/* The mappings that put a file at one address. mprotect() and huge pages cut them in pieces. */
struct place {
	u64 base, size, mapped_at;
	bool has_offset;
};

struct search {
	struct dso *dso;
	u64 offset;
	struct place places[MAX_PLACES];
	int nr;
};

static u64 base_of(const struct map *map)
{
	return map__start(map) - map__pgoff(map);
}

static int note_place(struct map *map, void *arg)
{
	struct search *search = arg;
	struct place *place = search->places;

	if (!RC_CHK_EQUAL(map__dso(map), search->dso) || !(map__prot(map) & PROT_EXEC))
		return 0;

	while (place < search->places + search->nr && place->base != base_of(map))
		place++;
	if (place == search->places + MAX_PLACES)
		return 0;
	if (place == search->places + search->nr)
		search->places[search->nr++] = (struct place){
			.base = base_of(map), .mapped_at = map__mapped_at(map),
		};

	place->size += map__size(map);
	place->has_offset |= search->offset - map__pgoff(map) < map__size(map);
	return 0;
}

/* The loader maps all the code, and does so first. */
static bool is_more_original(const struct place *place, const struct place *other)
{
	return place->size != other->size ? place->size > other->size :
					    place->mapped_at < other->mapped_at;
}

static u64 find_distance(struct maps *maps, struct map *map)
{
	struct search search = {
		.dso = map__dso(map), .offset = map__pgoff(map) + map__size(map) / 2,
	};
	const struct place *best = NULL;

	maps__for_each_map(maps, note_place, &search);
	for (int i = 0; i < search.nr; i++) {
		if (search.places[i].has_offset &&
		    (!best || is_more_original(&search.places[i], best)))
			best = &search.places[i];
	}
	return best ? best->base - base_of(map) : 0;
}

u64 maps__distance_to_original(struct maps *maps, struct map *map)
{
	struct map_unwind *known = map__unwind(map);

	if (!known->has_distance && (map__prot(map) & PROT_EXEC) && !map__is_jit(map))
		known->distance = find_distance(maps, map);
	known->has_distance = true;
	return known->distance;
}
