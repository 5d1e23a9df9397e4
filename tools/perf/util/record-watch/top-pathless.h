/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_TOP_PATHLESS_H
#define __PERF_RECORD_WATCH_TOP_PATHLESS_H

struct machine;
struct perf_sample;

/*
 * If @sample or its call chain is the first in an ELF file that has no path, take
 * the file from the process into the build-id cache. Call before the sample is
 * resolved.
 */
void top_pathless__sample(struct machine *machine, const struct perf_sample *sample);

#endif /* __PERF_RECORD_WATCH_TOP_PATHLESS_H */
