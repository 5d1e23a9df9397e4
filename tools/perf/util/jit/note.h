/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_NOTE_H
#define __PERF_JIT_NOTE_H

#include "broken-stacks.h"
#include "lookup.h"

struct addr_location;
struct machine;

/* Have jit_notes__count() keep track of this machine's samples. */
void jit_notes__start(struct machine *machine);
/* For each sample, after its own address has been resolved. */
void jit_notes__count(struct machine *machine, struct addr_location *al, u64 time,
		      enum jit_naming naming);
/* Say why samples have no name or a doubtful one, if they are many, and stop counting. */
void jit_notes__finish(struct machine *machine);

/* For perf top, whose other thread goes on counting: say it as soon as there is enough. */
void jit_notes__show(struct machine *machine);
void jit_notes__stop(struct machine *machine);

/* One word for the doubt of a struct addr_location. */
const char *jit_doubt__name(u8 doubt);

/* For the chain that the kernel made, and for one that an unwinder could not finish. */
void jit_notes__count_chain(struct machine *machine, struct addr_location *al,
			    const struct perf_sample *sample);
void jit_notes__count_stack(struct thread *thread, enum stack_break cause);

void thread__printable_comm(struct thread *thread, char *comm, size_t size);

#endif /* __PERF_JIT_NOTE_H */
