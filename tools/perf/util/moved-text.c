// SPDX-License-Identifier: GPL-2.0
/* What may be moved text, and why it was left without names. */
#include "moved-text.h"

#include <errno.h>
#include <internal/lib.h>
#include <uapi/linux/mman.h> /* To get things like MAP_HUGETLB even on older libc headers */

#include "dso.h"
#include "map.h"
#include "map-kind.h"
#include "maps.h"
#include "thread.h"

bool moved_text__enabled = true;

enum moved_text_refusal moved_text_refusal__from_errno(int err)
{
	if (err == -EACCES || err == -EPERM)
		return MOVED_TEXT__DENIED;
	return err == -ENOEXEC ? MOVED_TEXT__BAD_FILE : MOVED_TEXT__NO_FILE;
}

const char *moved_text_refusal__str(enum moved_text_refusal refusal)
{
	switch (refusal) {
	case MOVED_TEXT__NOT_REFUSED:
		return NULL;
	case MOVED_TEXT__DIFFERS:
		return "the code differs from the file's";
	case MOVED_TEXT__DENIED:
		return "permission to read the file was denied";
	case MOVED_TEXT__NO_FILE:
		return "the file is gone or was replaced";
	case MOVED_TEXT__BAD_FILE:
		return "the file is truncated or malformed";
	case MOVED_TEXT__UNCONFIRMED:
	default:
		return "nothing shows that it is a copy of the file's code";
	}
}

const char *moved_text__refusal(struct thread *thread, u64 addr)
{
	struct map *map = maps__find(thread__maps(thread), addr);
	u32 flags = map ? map__flags(map) : 0;

	map__put(map);
	return moved_text_refusal__str(moved_text_refusal__from_flags(flags));
}

bool moved_text__is_overlay(const char *name, u32 prot, u32 flags)
{
	return (prot & PROT_EXEC) &&
	       (map_kind__classify(name, prot, flags) == MAP_KIND__JIT ||
		(flags & MAP_HUGETLB) || map_name__is_deleted(name));
}

static bool is_text_at(struct thread *thread, u64 addr)
{
	struct map *map = maps__find(thread__maps(thread), addr);
	bool is_text = false;

	if (map && moved_text_refusal__from_flags(map__flags(map))) {
		is_text = true;
	} else if (map && map__kind(map) == MAP_KIND__FILE && (map__prot(map) & PROT_EXEC)) {
		is_text = !moved_text__is_overlay(dso__long_name(map__dso(map)), map__prot(map),
						  map__flags(map));
	}
	map__put(map);
	return is_text;
}

bool moved_text__covers_text(struct thread *thread, u64 start, u64 end)
{
	/* This runs for each mapping of a JIT, and no name depends on a miss: just probe. */
	if (is_text_at(thread, start))
		return true;
	return end - start > page_size &&
	       (is_text_at(thread, start + (end - start) / 2) || is_text_at(thread, end - 1));
}
