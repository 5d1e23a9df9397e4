/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_JIT_CODE_H
#define __PERF_RECORD_WATCH_JIT_CODE_H

#include <linux/types.h>

struct option;
struct selection_extra;

/* For --jit-code, whose value is the limit as a u64. */
int jit_code__parse_limit(const struct option *opt, const char *str, int unset);

/* Has a follower of perf maps put up to @limit bytes of code in each file. NULL if that is 0. */
struct selection_extra *jit_code_copier__new(u64 limit);

#endif /* __PERF_RECORD_WATCH_JIT_CODE_H */
