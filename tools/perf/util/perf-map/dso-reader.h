/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_PERF_MAP_DSO_READER_H
#define __PERF_PERF_MAP_DSO_READER_H

#include <linux/types.h>

struct dso;
struct perf_map_reader;

/* The reader of a /tmp/perf-PID.map dso, made on first use. Takes the dso's lock. */
struct perf_map_reader *dso__findnew_perf_map(struct dso *dso);

/* dso__load() for such a dso. */
int dso__load_perf_map(struct dso *dso);

/* For code that walks dso__symbols(), which is empty for a perf map until then. */
void dso__insert_perf_map_symbols(struct dso *dso);

/* Call before the dso's own symbols are deleted. */
void dso__free_perf_map(struct dso *dso);

#endif /* __PERF_PERF_MAP_DSO_READER_H */
