/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_MOVED_TEXT_MARKS_H
#define __PERF_MOVED_TEXT_MARKS_H

/*
 * Moved text is code of an ELF file that a process has copied to other memory
 * at the same address. That memory is an "overlay". A "correction" is an MMAP2
 * record that puts the file back in its place; a "refusal" says why there is none.
 */

#include <stdbool.h>
#include <linux/types.h>

/* The core.recover-moved-text setting. */
extern bool moved_text__enabled;

/*
 * Within perf, a refusal is kept in the top bits of the flags of an MMAP2 record and
 * of a map, which the kernel's events never use. The values are part of the perf.data format.
 */
enum moved_text_refusal {
	MOVED_TEXT__NOT_REFUSED	= 0,
	MOVED_TEXT__UNCONFIRMED	= 1,
	MOVED_TEXT__DIFFERS	= 2,
	MOVED_TEXT__DENIED	= 3,
	MOVED_TEXT__NO_FILE	= 4,
	MOVED_TEXT__BAD_FILE	= 5,
};

#define MOVED_TEXT__REFUSAL_SHIFT 28

/* Marks a correction in the same flags. It is MAP_FIXED, which the kernel never sets either. */
#define MOVED_TEXT__CORRECTION 0x10

static inline u32 moved_text_refusal__to_flags(enum moved_text_refusal refusal)
{
	return (u32)refusal << MOVED_TEXT__REFUSAL_SHIFT;
}

static inline enum moved_text_refusal moved_text_refusal__from_flags(u32 flags)
{
	return flags >> MOVED_TEXT__REFUSAL_SHIFT;
}

/* @err is from opening the file, or from elf_layout__read(). */
enum moved_text_refusal moved_text_refusal__from_errno(int err);
/* NULL for MOVED_TEXT__NOT_REFUSED. */
const char *moved_text_refusal__str(enum moved_text_refusal refusal);

/* Is this the kind of mapping that programs move their text to? */
bool moved_text__is_overlay(const char *name, u32 prot, u32 flags);

#endif /* __PERF_MOVED_TEXT_MARKS_H */
