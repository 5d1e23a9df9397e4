/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_MOVED_TEXT_COMPARE_H
#define __PERF_MOVED_TEXT_COMPARE_H

#include <stdbool.h>
#include <sys/types.h>
#include <linux/types.h>

enum comparison { BYTES_SAME, BYTES_DIFFER, BYTES_DENIED, BYTES_GONE };

/** struct text_copy - Memory of a live process that may be a copy of a part of a file. */
struct text_copy {
	const char *root_dir;
	pid_t pid;
	u64 addr, size;
	int fd;
	u64 offset;
	/** @may_be_unfilled: The process may have yet to write to it. */
	bool may_be_unfilled;
};

enum comparison text_copy__compare(const struct text_copy *copy);

#endif /* __PERF_MOVED_TEXT_COMPARE_H */
