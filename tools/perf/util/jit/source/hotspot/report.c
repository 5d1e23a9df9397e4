// SPDX-License-Identifier: GPL-2.0
/* A JVM in perf top, which looks each sample up in its memory. A report has only the recording. */
#include <errno.h>
#include <stdlib.h>
#include <linux/hash.h>
#include <linux/zalloc.h>

#include "code.h"
#include "hotspot.h"
#include "jit/report/process.h"
#include "jit/report/remedy.h"
#include "jit/source-table.h"
#include "machine.h"
#include "perf-map/finder.h"
#include "perf-map/reader.h"
#include "proc/memory.h"
#include "symbol.h"
#include "time-utils.h"

#define CACHE_BITS	10
#define RETRY_NS	NSEC_PER_SEC
#define MAX_TRIES	4
/* A line is dated by a poll, which can be a little after the first sample that asked for it. */
#define GRACE_NS	(100 * NSEC_PER_MSEC)

struct live_jvm {
	struct hotspot_vm vm;
	/* Its memory, or -1 and why not. @next_try is by rdclock(). */
	int fd;
	char fault[LISTING_MESSAGE_SIZE];
	u64 next_try;
	int nr_tries;
	/* A hash of the code that has been hit, to save reading its name. @last: The latest. */
	struct named_code {
		struct hotspot_code code;
		struct symbol *sym;
	} cache[1 << CACHE_BITS];
	struct hotspot_code last;
};

static void live_jvm__delete(void *arg)
{
	struct live_jvm *jvm = arg;

	for (size_t i = 0; i < ARRAY_SIZE(jvm->cache); i++) {
		if (jvm->cache[i].sym)
			symbol__delete(jvm->cache[i].sym);
	}
	close_fd(&jvm->fd);
	free(jvm);
}

static void discover(struct jit_process *process, const struct perf_record_mmap2 *event,
		     u64 time __maybe_unused)
{
	struct machine *machine = process->names->machine;

	if (event && machine->is_live && machine__is_host(machine))
		jit_process__add_listing(process, JIT_SOURCE__hotspot, HOTSPOT_KEY);
}

static bool exists(struct jit_listing *listing, const char **refusal)
{
	struct live_jvm *jvm = listing->priv;

	if (!jvm) {
		jvm = listing->process->names->machine->is_live ? zalloc(sizeof(*jvm)) : NULL;
		if (!jvm)
			return false;

		jvm->fd = -1;
		listing->priv = jvm;
		listing->delete_priv = live_jvm__delete;
	}
	if (jvm->fd < 0 && jvm->nr_tries < MAX_TRIES && rdclock() >= jvm->next_try) {
		jvm->nr_tries++;
		jvm->fd = max(hotspot_vm__open(&jvm->vm, listing->process->pid, jvm->fault,
					       sizeof(jvm->fault)), -1);
		jvm->next_try = rdclock() + RETRY_NS;
	}
	if (jvm->fd < 0)
		*refusal = jvm->fault;
	return jvm->fd >= 0;
}

static u64 hotspot_code__hash(const struct hotspot_code *code)
{
	return ((code->start * GOLDEN_RATIO_64 + code->id) * GOLDEN_RATIO_64 + code->method) *
	       GOLDEN_RATIO_64;
}

static struct symbol *live_jvm__symbol(struct live_jvm *jvm, const struct hotspot_code *code)
{
	struct named_code *named = &jvm->cache[hotspot_code__hash(code) >> (64 - CACHE_BITS)];
	struct strbuf name = STRBUF_INIT;

	if (named->sym && !memcmp(&named->code, code, sizeof(*code)))
		return named->sym;

	if (named->sym)
		symbol__delete(named->sym);
	hotspot_code__name(code, &jvm->vm, jvm->fd, &name);
	named->code = *code;
	named->sym = !name.len ? NULL : perf_map_line__symbol(&(struct perf_map_line){
		.start = code->start, .size = code->size, .name = name.buf, .name_len = name.len,
	});
	strbuf_release(&name);
	return named->sym;
}

static struct jit_hit find(struct jit_listing *listing, const struct jit_query *query)
{
	struct jit_hit hit = { .time = query->time, .has_times = true };
	struct hotspot_code code;
	struct live_jvm *jvm;
	const char *refusal;

	if (!exists(listing, &refusal))
		return hit;

	jvm = listing->priv;
	hotspot_vm__begin(&jvm->vm, jvm->fd);
	/* An unwinder asks for an interpreted frame's Method, and then for its bytecode. */
	if ((jvm->last.kind == HOTSPOT__METHOD &&
	     hotspot_code__find_bytecode(&code, &jvm->vm, jvm->last.method) &&
	     query->addr - code.start < code.size) ||
	    hotspot_code__find(&code, &jvm->vm, query->addr)) {
		jvm->last = code;
		hit.sym = live_jvm__symbol(jvm, &code);
		hit.order = hotspot_code__hash(&code);
	}
	return hit;
}

static u64 grace(const char *name __maybe_unused)
{
	return GRACE_NS;
}

static void *listing__open(struct jit_listing *listing)
{
	return listing->priv;
}

/* This comes right after the find() that gave @order. */
static void read_details(void *handle, u64 order __maybe_unused, struct strbuf *out)
{
	struct live_jvm *jvm = handle;

	hotspot_code__details(&jvm->last, &jvm->vm, jvm->fd, out);
}

#define IF_READ .if_listed = BIT(JIT_SOURCE__hotspot)

static const struct jit_remedy remedies[] = {
	REMEDY("HotSpot", ENABLE, "Record with this version of perf, jit.hotspot on, and no -N"),
	REMEDY("HotSpot", KEEP, "Start java with -agentpath:libperf-jvmti.so",
	       .source = JIT_SOURCE__hotspot),
	REMEDY("HotSpot", COMPLETE,
	       "Before perf had looked, the JVM had ended, or a GC may have freed that code",
	       .source = JIT_SOURCE__hotspot),
	REMEDY("HotSpot", REFRESH, "Give perf record a free CPU",
	       .source = JIT_SOURCE__hotspot),
	/* A JVM that perf reads needs no restart with frame pointers. */
	REMEDY("HotSpot", FRAMES, NO_REMEDY, IF_READ, .if_given = "dwarf"),
	REMEDY("HotSpot", FRAMES, NO_REMEDY, IF_READ, .if_given = "+PreserveFramePointer"),
	REMEDY("HotSpot", FRAMES, "Record with --call-graph dwarf,65528", IF_READ),
	{}
};

const struct jit_reporter hotspot__reporter = {
	.claims = mmap_event__is_jvm,
	.discover = discover,
	.exists = exists,
	.find = find,
	.remedies = remedies,
	.has_frame_rules = true,
	.grace = grace,
	.demangle = jit_name__demangle_java,
	.open = listing__open,
	.read_details = read_details,
};
