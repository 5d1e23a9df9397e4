/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_KEPT_FILES_MISSING_H
#define __PERF_KEPT_FILES_MISSING_H

#include <stddef.h>
#include <linux/types.h>

struct intlist;
struct machine;
struct map;
struct missing_file;
struct strbuf;

/** struct missing_files - Starts out as zeroes. */
struct missing_files {
	struct intlist *by_dso;
	struct missing_file *all;
};

/* For a sample that has no name in @map, whose symbols have been looked for. */
void missing_files__count(struct missing_files *files, struct machine *machine, struct map *map,
			  u64 time);
void missing_files__format(const struct missing_files *files, u64 nr_samples, struct strbuf *out);
void missing_files__exit(struct missing_files *files);

#endif /* __PERF_KEPT_FILES_MISSING_H */
