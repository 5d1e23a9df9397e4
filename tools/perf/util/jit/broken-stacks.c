// SPDX-License-Identifier: GPL-2.0
/* Tell the user when many chains through JIT code are cut: a flame graph of them has no root. */
#include "broken-stacks.h"

#include <string.h>
#include <sys/mman.h>
#include <linux/kernel.h>

#include "addr_location.h"
#include "event.h"
#include "map.h"
#include "note.h"
#include "runtimes.h"
#include "sample.h"
#include "strbuf.h"
#include "thread.h"

/* Some samples always catch a function as it makes its frame. */
#define MIN_PERCENT	10
#define LOWEST_LIMIT	4

static const struct {
	const char *why, *remedy;
} cause_texts[STACK_BREAK__NR] = {
	[STACK_BREAK__NO_FRAME_POINTER] = {
		"its JIT code keeps no frame pointer",
		"Have the JIT keep frame pointers",
	},
	[STACK_BREAK__SHORT_DUMP] = {
		"the stack is deeper than the stack dump",
		"Record with a larger one, up to --call-graph dwarf,65528",
	},
	[STACK_BREAK__NOT_COPIED] = {
		"the kernel stops a stack dump at 64 KiB, or at a page that is not in memory",
		"If the code keeps frame pointers, record with -g",
	},
	[STACK_BREAK__MAX_STACK] = {
		"it has more frames than perf shows",
		"Raise --max-stack",
	},
};

bool broken_stacks__check(struct broken_stacks *stacks, const struct perf_sample *sample,
			  struct thread *thread)
{
	const struct ip_callchain *chain = sample->callchain;
	bool is_code = false, is_jit = false;
	u64 nr_frames = 0;

	for (u64 i = 0; chain && i < chain->nr; i++)
		nr_frames += chain->ips[i] < PERF_CONTEXT_MAX;

	/* A recording need not tell what the kernel's limit was, but no chain is longer. */
	stacks->most_frames = max(stacks->most_frames, nr_frames);
	if (!nr_frames || (nr_frames == stacks->most_frames && nr_frames >= LOWEST_LIMIT))
		return false;

	/* A register that is no frame pointer can lead to a few more addresses, of no code. */
	for (u64 i = chain->nr; !is_code && i-- && chain->ips[i] < PERF_CONTEXT_MAX; ) {
		struct addr_location al;

		addr_location__init(&al);
		is_code = thread__find_map(thread, PERF_RECORD_MISC_USER, chain->ips[i], &al) &&
			  (map__prot(al.map) & PROT_EXEC);
		is_jit = is_code && map__is_jit(al.map);
		addr_location__exit(&al);
	}
	return is_jit;
}

static const char *frame_pointer_remedy(struct thread *thread)
{
	static const char * const remedies[][2] = {
		{ "libjvm.so", "Start java with -XX:+PreserveFramePointer" },
		{ "beam.", "Start erl with +JPperf true, which keeps them" },
		{ "libphp", "PHP's JIT cannot keep them. For whole stacks, turn it off" },
	};
	const char *file = maps__jit_runtime(thread__maps(thread)).files[0];

	for (size_t i = 0; file && i < ARRAY_SIZE(remedies); i++) {
		if (!strcmp(file, remedies[i][0]))
			return remedies[i][1];
	}
	return cause_texts[STACK_BREAK__NO_FRAME_POINTER].remedy;
}

void broken_stacks__add(struct broken_stacks *stacks, struct thread *thread,
			enum stack_break cause)
{
	struct broken_by *by = &stacks->causes[cause];

	/* This finds the process that has most of them, if one has over half. */
	by->nr++;
	if (by->lead && by->pid != thread__pid(thread)) {
		by->lead--;
		return;
	}
	if (by->lead++ || (by->remedy && by->pid == thread__pid(thread)))
		return;

	by->pid = thread__pid(thread);
	by->remedy = cause == STACK_BREAK__NO_FRAME_POINTER ? frame_pointer_remedy(thread) :
		     cause_texts[cause].remedy;
	thread__printable_comm(thread, by->comm, sizeof(by->comm));
}

void broken_stacks__format(const struct broken_stacks *stacks, u64 nr_samples, struct strbuf *out)
{
	const struct broken_by *most = stacks->causes;
	u64 nr = 0;

	for (int cause = 0; cause < STACK_BREAK__NR; cause++) {
		nr += stacks->causes[cause].nr;
		if (stacks->causes[cause].nr > most->nr)
			most = &stacks->causes[cause];
	}
	if (!nr || nr * 100 < nr_samples * MIN_PERCENT)
		return;

	strbuf_addf(out,
		    "%.1f%% of the samples have a call chain that is cut short, as in %s (pid %d):\n",
		    100.0 * nr / nr_samples, most->comm, most->pid);
	strbuf_addf(out, "  %s.\n  %s.\n", cause_texts[most - stacks->causes].why, most->remedy);
}
