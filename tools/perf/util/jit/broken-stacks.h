/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_BROKEN_STACKS_H
#define __PERF_JIT_BROKEN_STACKS_H

#include <sys/types.h>
#include <linux/types.h>

struct perf_sample;
struct strbuf;
struct thread;

/** enum stack_break - Why a call chain through JIT code is cut short. */
enum stack_break {
	STACK_BREAK__NO_FRAME_POINTER,
	STACK_BREAK__SHORT_DUMP,
	STACK_BREAK__NOT_COPIED,
	STACK_BREAK__MAX_STACK,
	STACK_BREAK__NR,
};

/** struct broken_stacks - The chains that are cut short, by cause. Starts zeroed. */
struct broken_stacks {
	struct broken_by {
		u64 nr;
		/** @pid, @comm, @remedy: Of a process that has many of them. @lead: By how many. */
		pid_t pid;
		char comm[16];
		const char *remedy;
		u64 lead;
	} causes[STACK_BREAK__NR];
	/** @most_frames: In any chain that the kernel has made. */
	u64 most_frames;
};

/* Does the chain that the kernel made for @sample end in JIT code, and not at its limit? */
bool broken_stacks__check(struct broken_stacks *stacks, const struct perf_sample *sample,
			  struct thread *thread);

void broken_stacks__add(struct broken_stacks *stacks, struct thread *thread,
			enum stack_break cause);
/* Add a note to @out if they are many of @nr_samples. */
void broken_stacks__format(const struct broken_stacks *stacks, u64 nr_samples, struct strbuf *out);

#endif /* __PERF_JIT_BROKEN_STACKS_H */
