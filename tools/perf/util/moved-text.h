/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_MOVED_TEXT_H
#define __PERF_MOVED_TEXT_H

/*
 * Moved text is code of an ELF file that a process has copied to other memory
 * at the same address.
 */

#include <stdbool.h>
#include <linux/types.h>

struct thread;

/* The core.recover-moved-text setting. */
extern bool moved_text__enabled;

/*
 * Why a mapping that may be moved text does not get the file's names. It is
 * kept in the top bits of the flags of an MMAP2 record and of a map. To mmap()
 * they are part of MAP_HUGE_*, but the kernel's events never have those. The
 * values are thus part of the perf.data format.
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

static inline u32 moved_text_refusal__to_flags(enum moved_text_refusal refusal)
{
	return (u32)refusal << MOVED_TEXT__REFUSAL_SHIFT;
}

static inline enum moved_text_refusal moved_text_refusal__from_flags(u32 flags)
{
	return flags >> MOVED_TEXT__REFUSAL_SHIFT;
}

/* @err is from untrusted_file__open() or elf_layout__read(). */
enum moved_text_refusal moved_text_refusal__from_errno(int err);
const char *moved_text_refusal__str(enum moved_text_refusal refusal);

/* Why @addr was left raw, or NULL if it is not suspected to be in moved text. */
const char *moved_text__refusal(struct thread *thread, u64 addr);

/* Is this the kind of mapping that programs move their text to? */
bool moved_text__is_overlay(const char *name, u32 prot, u32 flags);
/* Would a mapping of this range replace a file's code, or a suspected copy of it? */
bool moved_text__covers_text(struct thread *thread, u64 start, u64 end);

#endif /* __PERF_MOVED_TEXT_H */
