/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_KEPT_FILES_TOP_H
#define __PERF_KEPT_FILES_TOP_H

struct machine;
struct perf_sample;

/* Call before the sample is resolved, which loads the symbols of its files for good. */
void kept_files__top_sample(struct machine *machine, const struct perf_sample *sample);

#endif /* __PERF_KEPT_FILES_TOP_H */
