/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_FIRST_PASS_H
#define __PERF_JIT_FIRST_PASS_H

#include <stdbool.h>

struct perf_session;
union perf_event;

/* Is the recording in a file? One in the format of a pipe can be. */
bool perf_session__can_read_ahead(struct perf_session *session);

/*
 * Visit the records of JIT names in that file, until @cb fails. Returns 0 or that failure.
 * A clock means something only in its place, so only the first is among them.
 */
int perf_session__visit_jit_records(struct perf_session *session,
				    int (*cb)(void *arg, union perf_event *event), void *arg);

#endif /* __PERF_JIT_FIRST_PASS_H */
