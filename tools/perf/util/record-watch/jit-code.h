/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_JIT_CODE_H
#define __PERF_RECORD_WATCH_JIT_CODE_H

#include <stdbool.h>
#include <linux/types.h>

struct option;
struct perf_map_extra;

/* For --jit-code, whose value is the limit as a u64. */
int jit_code__parse_limit(const struct option *opt, const char *str, int unset);

/* Has a follower of perf maps save up to @limit bytes of code with them. NULL for a limit of 0. */
struct perf_map_extra *jit_code_copier__new(u64 limit, bool is_pipe);

#endif /* __PERF_RECORD_WATCH_JIT_CODE_H */
