// SPDX-License-Identifier: GPL-2.0
/* What may be moved text, and why it was left without names. */
#include "marks.h"

#include <errno.h>
#include <stddef.h>
#include <uapi/linux/mman.h> /* To get things like MAP_HUGETLB even on older libc headers */

#include "map-kind.h"

bool moved_text__enabled = true;

enum moved_text_refusal moved_text_refusal__from_errno(int err)
{
	if (err == -EACCES)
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

bool moved_text__is_overlay(const char *name, u32 prot, u32 flags)
{
	/* A copy is filled through a shared or writable mapping, which may be the one to stay. */
	enum map_kind kind = map_kind__classify(name, prot & ~PROT_WRITE, flags & ~MAP_SHARED);

	return map_kind__may_be_jit(kind) && !(flags & MOVED_TEXT__CORRECTION);
}
