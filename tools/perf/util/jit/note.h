/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_NOTE_H
#define __PERF_JIT_NOTE_H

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

#endif /* __PERF_JIT_NOTE_H */
