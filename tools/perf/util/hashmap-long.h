/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_HASHMAP_LONG_H
#define __PERF_HASHMAP_LONG_H

#include <linux/compiler.h>

#include "hashmap.h"

/* For a hashmap whose keys are numbers. It mixes their bits itself. */
static inline size_t long_hash(long key, void *ctx __maybe_unused)
{
	return key;
}

static inline bool long_equal(long a, long b, void *ctx __maybe_unused)
{
	return a == b;
}

#endif /* __PERF_HASHMAP_LONG_H */
