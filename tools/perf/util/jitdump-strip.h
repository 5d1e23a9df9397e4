/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JITDUMP_STRIP_H
#define __PERF_JITDUMP_STRIP_H

#include <stdbool.h>
#include <sys/types.h>

struct machine;
union perf_event;

/* Note where the process has code from a jitdump. Call once that has been injected. */
void jitdump_strip__add_process(struct machine *machine, pid_t pid);

/* Is this MMAP or MMAP2 event about JIT memory, and would it hide such code? */
bool jitdump_strip__hides_code(struct machine *machine, const union perf_event *event);

#endif /* __PERF_JITDUMP_STRIP_H */
