/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_U64_ARRAY_H
#define __PERF_RECORD_WATCH_U64_ARRAY_H

#include <stdbool.h>
#include <stddef.h>
#include <linux/types.h>

/** struct u64_array - Starts zeroed. What adds to it returns false with no memory. */
struct u64_array {
	u64 *at;
	size_t nr, allocated;
};

bool u64_array__add(struct u64_array *array, const u64 *values, size_t nr);
void u64_array__exit(struct u64_array *array);

/* Add @new to the sorted @array, and leave in @new what was not there yet. */
bool u64_array__merge(struct u64_array *array, struct u64_array *new);
/* Does the sorted @array have any of the @size values from @start on? */
bool u64_array__has_any(const struct u64_array *array, u64 start, u64 size);

#endif /* __PERF_RECORD_WATCH_U64_ARRAY_H */
