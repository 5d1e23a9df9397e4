// SPDX-License-Identifier: GPL-2.0
/* Read a ring buffer beside its real reader, and while the kernel writes to it. */
#include "ring-walk.h"

#include <string.h>
#include <internal/lib.h>
#include <linux/kernel.h>

#include "event.h"
#include "mmap.h"

struct ring_walk ring_walk__new(struct perf_mmap *ring, u64 old, u64 new, bool is_paused,
				void *copy)
{
	u64 size = (u64)ring->mask + 1;

	/* The kernel writes such a ring backwards. An event is under way before the head moves. */
	if (ring->overwrite)
		return (struct ring_walk){ ring, new, old, is_paused ? size : size / 2, copy };
	return (struct ring_walk){ ring, old, new, size, copy };
}

union perf_event *ring_walk__next(struct ring_walk *walk)
{
	struct perf_mmap *ring = walk->ring;
	char *data = ring->base + page_size;
	size_t offset = walk->pos & ring->mask;
	size_t before_end = (size_t)ring->mask + 1 - offset;
	union perf_event *event = (void *)(data + offset);
	size_t size;

	if (walk->pos == walk->end)
		return NULL;

	size = READ_ONCE(event->header.size);
	if (size < sizeof(event->header) || size > min(walk->end - walk->pos, walk->reach))
		return NULL;

	walk->pos += size;
	if (size <= before_end && !ring->overwrite)
		return event;

	memcpy(walk->copy, event, min(size, before_end));
	if (size > before_end)
		memcpy(walk->copy + before_end, data, size - before_end);
	if (!ring->overwrite)
		return walk->copy;

	/* The kernel may have come round to the event meanwhile. */
	smp_rmb();
	return walk->pos - perf_mmap__read_head(ring) <= walk->reach ? walk->copy : NULL;
}
