// SPDX-License-Identifier: GPL-2.0
/* A set of addresses that grows by a batch at a time, in one pass for each batch. */
#include "u64-array.h"

#include <stdlib.h>
#include <string.h>

#include "util.h"

bool u64_array__add(struct u64_array *array, const u64 *values, size_t nr)
{
	if (!nr)
		return true;
	if (realloc_array_as_needed(array->at, array->allocated, array->nr + nr - 1, NULL))
		return false;

	memcpy(array->at + array->nr, values, nr * sizeof(*values));
	array->nr += nr;
	return true;
}

void u64_array__exit(struct u64_array *array)
{
	free(array->at);
	*array = (struct u64_array){};
}

bool u64_array__has_any(const struct u64_array *array, u64 start, u64 size)
{
	size_t low = 0, high = array->nr;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (array->at[middle] < start)
			low = middle + 1;
		else
			high = middle;
	}
	return low < array->nr && array->at[low] - start < size;
}

static int u64_cmp(const void *a, const void *b)
{
	return (*(const u64 *)a > *(const u64 *)b) - (*(const u64 *)a < *(const u64 *)b);
}

bool u64_array__merge(struct u64_array *array, struct u64_array *new)
{
	size_t nr_old = array->nr, nr_new = 0;

	if (new->nr)
		qsort(new->at, new->nr, sizeof(u64), u64_cmp);
	for (size_t i = 0; i < new->nr; i++) {
		if ((!nr_new || new->at[i] != new->at[nr_new - 1]) &&
		    !u64_array__has_any(array, new->at[i], 1))
			new->at[nr_new++] = new->at[i];
	}
	new->nr = nr_new;
	if (!u64_array__add(array, new->at, nr_new))
		return false;

	for (size_t to = array->nr; nr_new; ) {
		if (nr_old && array->at[nr_old - 1] > new->at[nr_new - 1])
			array->at[--to] = array->at[--nr_old];
		else
			array->at[--to] = new->at[--nr_new];
	}
	return true;
}
