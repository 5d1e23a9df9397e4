/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_FRAMES_H
#define __PERF_JIT_FRAMES_H

#include <stdbool.h>
#include <linux/types.h>
#include "unwind.h"

struct map;
struct perf_sample;
struct thread;

/*
 * Like unwind__get_entries(), but the chain goes on through JIT code. A DWARF
 * unwinder's part in this is to stop at the first frame in JIT code, and to
 * give that entry its stack and frame pointers.
 */
int unwind_jit__get_entries(unwind_entry_cb_t cb, void *arg, struct thread *thread,
			    struct perf_sample *sample, int max_stack);

/*
 * Is an unwinder to stop there? It is in a second mapping of a file's code too.
 * @map is the result of thread__find_symbol(), and may be NULL. @time is the sample's.
 */
bool unwind_jit__is_jit_map(struct thread *thread, struct map *map, u64 time);
bool unwind_jit__is_jit_ip(struct thread *thread, u64 ip, u64 time);

/* The DWARF numbers of the two registers. False where JIT code ends the chain. */
bool unwind_jit__dwarf_regs(struct thread *thread, struct perf_sample *sample, int *sp, int *fp);

/* Is @addr likely to be on the stack, and missing from a dump that ends at @end? */
bool unwind_jit__is_past_dump(u64 addr, u64 end);

#endif /* __PERF_JIT_FRAMES_H */
