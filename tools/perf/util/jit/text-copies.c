// SPDX-License-Identifier: GPL-2.0
/*
 * Tell a second mapping of a file's code from the one that the loader made.
 *
 * V8 maps its builtins again beside its JIT code, so that short calls reach them. An
 * unwinder knows a file at one address, where its unwind tables are mapped too.
 */
#include "text-copies.h"

#include <string.h>
#include <sys/mman.h>
#include <linux/kernel.h>

#include "dso.h"
#include "load-bias.h"
#include "map.h"
#include "maps.h"

#define MAX_PLACES 16
/* By how much a file's segments can differ in their address less their offset. */
#define MAX_SKEW (4UL << 20)

/* The code that puts a file at one address. mprotect() and huge pages cut it in pieces. */
struct place {
	u64 base, size;
	/* It has the code in question. Other parts of the file are mapped to go with it. */
	bool has_offset, has_data;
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

static int note_code(struct map *map, void *arg)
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
		search->places[search->nr++].base = base_of(map);

	place->size += map__size(map);
	place->has_offset |= search->offset - map__pgoff(map) < map__size(map);
	return 0;
}

/* Data has no build id in its event, and so can have another dso. */
static int note_data(struct map *map, void *arg)
{
	struct search *search = arg;

	if ((map__prot(map) & PROT_EXEC) ||
	    strcmp(dso__long_name(map__dso(map)), dso__long_name(search->dso)))
		return 0;

	for (struct place *place = search->places; place < search->places + search->nr; place++)
		place->has_data |= base_of(map) - place->base + MAX_SKEW < 2 * MAX_SKEW;
	return 0;
}

/* A loader maps all of the code, and the data with it. A file can be loaded several times. */
static u64 find_distance(struct maps *maps, struct map *map)
{
	struct search search = {
		.dso = map__dso(map), .offset = map__pgoff(map) + map__size(map) / 2,
	};
	u64 distance = 0;

	maps__for_each_map(maps, note_code, &search);
	if (search.nr < 2)
		return 0;

	maps__for_each_map(maps, note_data, &search);
	for (struct place *place = search.places; place < search.places + search.nr; place++) {
		if (!place->has_offset || !place->has_data ||
		    place->size < map__segment_size(map, maps__machine(maps)))
			continue;
		if (place->base == base_of(map))
			return 0;
		distance = place->base - base_of(map);
	}
	return distance;
}

/* No event tells that a file was unloaded, but other memory may have taken its place. */
static bool original_is_there(struct maps *maps, struct map *map, u64 distance)
{
	struct map *original = maps__find(maps, map__start(map) + map__size(map) / 2 + distance);
	bool is_there = original && RC_CHK_EQUAL(map__dso(original), map__dso(map));

	map__put(original);
	return is_there;
}

u64 maps__distance_to_original(struct maps *maps, struct map *map)
{
	struct map_unwind *known = map__unwind(map);

	if (known->distance && !original_is_there(maps, map, known->distance))
		known->has_distance = false;
	if (!known->has_distance && (map__prot(map) & PROT_EXEC) && !map__is_jit(map))
		known->distance = find_distance(maps, map);
	known->has_distance = true;
	return known->distance;
}
