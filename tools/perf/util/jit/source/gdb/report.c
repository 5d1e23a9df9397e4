// SPDX-License-Identifier: GPL-2.0
/* The GDB JIT interface in perf top. A report has only what the recording holds. */
#include <stdlib.h>
#include <string.h>
#include <linux/zalloc.h>

#include "config.h"
#include "debug.h"
#include "jit/record/recorder.h"
#include "jit/report/process.h"
#include "jit/report/remedy.h"
#include "list.h"
#include "machine.h"
#include "perf-map/reader.h"
#include "symbol.h"
#include "time-utils.h"
#include "watch/headroom.h"

#define UPDATE_NS	(10 * NSEC_PER_MSEC)
/* Least time between searches for the list. It also takes a new file, and a sample with no name. */
#define SEARCH_NS	(2 * NSEC_PER_SEC)

struct live_list {
	struct gdb_list *list;
	u64 updated_at;
	/* That of the process, at the last search. */
	unsigned int nr_files;
	/* The order of its first line. Those of all lists differ, as pids are reused. */
	u64 first_order;
	/* For the line that was found last. */
	struct symbol *sym;
	u32 entry;
	bool has_warned;
};

static void live_list__delete(void *arg)
{
	struct live_list *live = arg;

	if (live->sym)
		symbol__delete(live->sym);
	gdb_list__delete(live->list);
	free(live);
}

static void discover(struct jit_process *process,
		     const struct perf_record_mmap2 *event __maybe_unused, u64 time __maybe_unused)
{
	struct machine *machine = process->names->machine;

	if (machine->is_live && machine__is_host(machine) && perf_config_is_enabled("jit.gdb"))
		jit_process__add_listing(process, JIT_SOURCE__gdb, /*key=*/0);
}

static void warn(pid_t pid, const char *problem)
{
	pr_warning("The GDB JIT interface of process %d: %s\n", pid, problem);
}

/* Returns NULL outside perf top. */
static struct live_list *listing__update(struct jit_listing *listing)
{
	static u64 last_order = 1ULL << 63;
	static struct budget memory;
	struct live_list *live = listing->priv;
	pid_t pid = listing->process->pid;
	int fd;

	if (listing->key)
		return NULL;
	if (live && rdclock() - live->updated_at < UPDATE_NS)
		return live;

	/* perf top can run for ever, so it begins anew where a recording gives up. */
	if (!live || live->list->ranges.nr >= GDB_MAX_LINES) {
		memory.limit = memory.limit ?: headroom__memory();
		live = zalloc(sizeof(*live));
		if (live)
			live->list = gdb_list__new(pid, &memory);
		if (!live || !live->list) {
			free(live);
			return NULL;
		}
		if (listing->priv)
			live_list__delete(listing->priv);
		live->first_order = last_order += GDB_MAX_LINES;
		live->nr_files = listing->process->nr_files;
		listing->priv = live;
		listing->delete_priv = live_list__delete;
	}

	fd = live->list->needs_search || live->list->nr_descriptors ? proc__open_memory(pid) : -1;
	if (fd >= 0) {
		gdb_list__update(live->list, fd, /*is_urgent=*/false);
		close(fd);
	}
	live->updated_at = rdclock();
	if (live->list->problem && !live->has_warned)
		warn(pid, live->list->problem);
	live->has_warned = live->list->problem;
	return live;
}

static bool exists(struct jit_listing *listing, const char **refusal __maybe_unused)
{
	struct live_list *live = listing__update(listing);

	return live && live->list->ranges.nr;
}

static struct jit_hit find(struct jit_listing *listing, const struct jit_query *query)
{
	struct live_list *live = listing__update(listing);
	struct jit_hit hit = { .seen_at = TIME_LATEST, .time = query->time };
	struct perf_map_ranges *ranges;
	const char *name;
	u32 entry;

	if (!live)
		return hit;

	ranges = &live->list->ranges;
	entry = perf_map_ranges__last(ranges, query->addr, 0, ranges->nr);
	name = entry == PERF_MAP_NO_ENTRY ? NULL : gdb_list__name(live->list, entry);
	if (!name) {
		if (live->nr_files != listing->process->nr_files &&
		    live->updated_at - live->list->searched_at > SEARCH_NS) {
			live->nr_files = listing->process->nr_files;
			live->list->needs_search = true;
		}
		return hit;
	}

	if (!live->sym || live->entry != entry) {
		if (live->sym)
			symbol__delete(live->sym);
		live->entry = entry;
		live->sym = perf_map_line__symbol(&(struct perf_map_line){
			.start = ranges->starts[entry],
			.size = perf_map_ranges__size(ranges, entry),
			.name = name, .name_len = strnlen(name, PERF_MAP_MAX_NAME + 8),
		});
	}
	hit.sym = live->sym;
	hit.order = live->first_order + entry;
	/* The sample may be older than the line. */
	hit.has_rival = perf_map_ranges__last(ranges, query->addr, 0, entry) != PERF_MAP_NO_ENTRY;
	return hit;
}

static bool is_complete(struct jit_listing *listing)
{
	struct live_list *live = listing->priv;

	return listing->saved ? listing->saved->info.exists : live && live->list->is_complete;
}

static void *listing__open(struct jit_listing *listing)
{
	return listing->priv;
}

static void read_details(void *handle, u64 order, struct strbuf *out)
{
	struct live_list *live = handle;

	gdb_list__read_details(live->list, order - live->first_order, out);
}

static const struct jit_remedy remedies[] = {
	REMEDY(NULL, COMPLETE, "Have the JIT register all its code, before that runs",
	       .source = JIT_SOURCE__gdb),
	REMEDY(NULL, REFRESH, "Give perf record a free CPU, and register code before it runs",
	       .source = JIT_SOURCE__gdb),
	{}
};

const struct jit_reporter gdb__reporter = {
	.discover = discover,
	.exists = exists,
	.find = find,
	.warn = warn,
	.remedies = remedies,
	.has_no_history = true,
	.is_complete = is_complete,
	.open = listing__open,
	.read_details = read_details,
};
