/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_SETTLED_H
#define __PERF_JIT_SETTLED_H

#include <linux/types.h>

struct jit_hit;
struct saved_process;
struct symbol;

/* Some of the addresses whose names are sure for a while. Pass it to free(). */
struct settled_names;

/* @hit is sure, and from the whole of @process's perf map. The first call makes @names. */
void settled_names__add(struct settled_names **names, struct saved_process *process, u64 addr,
			u64 time, const struct jit_hit *hit);
/* Returns NULL if it takes a search. @names can be NULL. An exec at @exec_time ends names. */
struct symbol *settled_names__find(const struct settled_names *names,
				   struct saved_process *process, u64 addr, u64 time,
				   u64 exec_time);

#endif /* __PERF_JIT_SETTLED_H */
