// SPDX-License-Identifier: GPL-2.0
/*
 * Write the JIT names of a recording as perf maps, for tools that read only those.
 *
 * A perf map has no times, and tools differ in which of two lines for an address they
 * take. So each address gets the name that most of its samples had, and no lines overlap.
 */
#include "export.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <linux/err.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "addr_location.h"
#include "auxtrace.h"
#include "data.h"
#include "debug.h"
#include "dso.h"
#include "event.h"
#include "hashmap.h"
#include "header.h"
#include "lookup.h"
#include "machine.h"
#include "map-kind.h"
#include "map.h"
#include "perf-map/site.h"
#include "record-watch/code-addresses.h"
#include "sample.h"
#include "session.h"
#include "symbol.h"
#include "thread.h"

/* How often an address had a name, or none, among those that the map of pid is to name. */
struct tally {
	pid_t pid;
	u64 addr;
	struct symbol *sym;
	/* As a sample's own address, and elsewhere in a sample. */
	u64 nr_samples, nr_frames;
	/* Of nr_samples, those that are not counted for another map too. */
	u64 nr_counted;
};

struct jit_export {
	struct perf_tool tool;
	/* Each tally is its own key. */
	struct hashmap tallies;
	size_t nr_samples, nr_ambiguous, nr_misnamed;
	int nr_maps, err;

	/* Of the current sample. */
	struct perf_sample *sample;
	struct thread *thread;
	bool has_own_address;
};

static size_t tally__hash(long key, void *ctx __maybe_unused)
{
	const struct tally *tally = (const void *)key;

	return tally->addr * 31 + tally->pid + (unsigned long)tally->sym;
}

static bool tally__equal(long a, long b, void *ctx __maybe_unused)
{
	const struct tally *left = (const void *)a, *right = (const void *)b;

	return left->pid == right->pid && left->addr == right->addr && left->sym == right->sym;
}

static void export__tally(struct jit_export *export, struct tally key, bool is_own, bool counts)
{
	struct tally *tally;

	if (!hashmap__find(&export->tallies, &key, &tally)) {
		tally = memdup(&key, sizeof(key));
		if (!tally || hashmap__add(&export->tallies, tally, tally)) {
			free(tally);
			export->err = -ENOMEM;
			return;
		}
	}
	tally->nr_samples += is_own;
	tally->nr_frames += !is_own;
	tally->nr_counted += is_own && counts;
}

static void export__address(u64 addr, void *arg)
{
	struct jit_export *export = arg;
	bool is_own = !export->has_own_address && addr == export->sample->ip;
	int pid = thread__pid(export->thread), map_pid = pid;
	struct addr_location al;
	struct tally key;

	export->has_own_address |= is_own;
	addr_location__init(&al);
	if (thread__find_map(export->thread, PERF_RECORD_MISC_USER, addr, &al) &&
	    map__is_jit(al.map)) {
		/* For inherited memory, older versions of perf read the map of who mapped it. */
		perf_pid_map_tid(dso__long_name(map__dso(al.map)), &map_pid);
		addr_location__find_symbol(&al, export->sample->time);
		key = (struct tally){ .pid = map_pid, .addr = addr, .sym = al.sym };
		export__tally(export, key, is_own, /*counts=*/true);
		key.pid = pid;
		if (pid != map_pid)
			export__tally(export, key, is_own, /*counts=*/false);
	}
	addr_location__exit(&al);
}

int jit_export__sample(const struct perf_tool *tool, struct perf_sample *sample,
		       struct machine *machine)
{
	struct jit_export *export = container_of(tool, struct jit_export, tool);

	export->nr_samples++;
	export->sample = sample;
	export->has_own_address = false;
	export->thread = machine__findnew_thread(machine, sample->pid, sample->tid);
	if (export->thread)
		perf_sample__visit_code_addresses(sample, /*filter=*/NULL, export__address, export);
	thread__put(export->thread);
	return export->err;
}

static const char *tally__name(const struct tally *tally)
{
	return tally->sym ? tally->sym->name : "";
}

static int cmp(u64 a, u64 b)
{
	return (a > b) - (a < b);
}

static int tally__cmp(const void *a, const void *b)
{
	const struct tally *left = a, *right = b;

	return cmp(left->pid, right->pid) ?: cmp(left->addr, right->addr) ?:
	       strcmp(tally__name(left), tally__name(right));
}

/* Of the sorted tallies for one address, return the winner. Lines with one name count as one. */
static struct tally export__elect(struct jit_export *export, struct tally *tallies, size_t nr)
{
	struct tally best = {}, sum = {};
	u64 nr_counted = 0;
	int nr_names = 0;

	for (size_t i = 0; i < nr; i++) {
		if (i && !tally__cmp(&tallies[i - 1], &tallies[i])) {
			sum.nr_samples += tallies[i].nr_samples;
			sum.nr_frames += tallies[i].nr_frames;
			sum.nr_counted += tallies[i].nr_counted;
		} else {
			sum = tallies[i];
			nr_names++;
		}
		nr_counted += tallies[i].nr_counted;
		if (sum.nr_samples > best.nr_samples ||
		    (sum.nr_samples == best.nr_samples && sum.nr_frames > best.nr_frames))
			best = sum;
	}
	if (nr_names > 1) {
		export->nr_ambiguous += nr_counted;
		export->nr_misnamed += nr_counted - best.nr_counted;
	}
	return best;
}

/* Each line is as much of its symbol's range as the winners on both sides leave. */
static void write_lines(FILE *file, const struct tally *winners, size_t nr)
{
	u64 taken = 0;

	for (size_t first = 0, next; first < nr; first = next) {
		const struct symbol *sym = winners[first].sym;
		u64 start, end;

		for (next = first + 1; next < nr && winners[next].sym == sym; )
			next++;

		end = winners[next - 1].addr + 1;
		if (sym) {
			u64 limit = next == nr ? UINT64_MAX : winners[next].sym ?
				    max(end, winners[next].sym->start) : winners[next].addr;

			start = max(sym->start, taken);
			end = min(sym->end, limit);
			fprintf(file, "%" PRIx64 " %" PRIx64 " %s\n",
				start, end - start, sym->name);
		}
		taken = end;
	}
}

static int export__write_map(struct jit_export *export, const struct tally *winners, size_t nr,
			     const char *dir, bool force)
{
	char path[PATH_MAX];
	bool has_names = false;
	FILE *file;
	int fd;

	for (size_t i = 0; i < nr; i++)
		has_names |= !!winners[i].sym;
	if (!has_names)
		return 0;

	/* The folder may be /tmp itself, where anybody can have put a link. */
	scnprintf(path, sizeof(path), "%s" PERF_MAP_FORMAT, dir, winners->pid);
	if (force)
		unlink(path);
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	file = fd < 0 ? NULL : fdopen(fd, "w");
	if (file)
		write_lines(file, winners, nr);
	if (file && !(ferror(file) | fclose(file))) {
		export->nr_maps++;
		return 0;
	}
	pr_err("Cannot write %s: %m%s\n", path, errno == EEXIST ? ". -f replaces it" : "");
	return -1;
}

static int export__write(struct jit_export *export, const char *dir, bool force)
{
	struct tally *all = calloc(hashmap__size(&export->tallies) + 1, sizeof(*all));
	size_t nr = 0, nr_winners = 0, bucket;
	struct hashmap_entry *entry;
	int err = 0;

	if (!all)
		return -ENOMEM;

	hashmap__for_each_entry((&export->tallies), entry, bucket)
		all[nr++] = *(struct tally *)entry->pvalue;
	qsort(all, nr, sizeof(*all), tally__cmp);

	/* The winners of each process take the place of tallies that have been dealt with. */
	for (size_t first = 0, next; first < nr && !err; first = next) {
		pid_t pid = all[first].pid;

		next = first;
		while (next < nr && all[next].pid == pid && all[next].addr == all[first].addr)
			next++;
		all[nr_winners++] = export__elect(export, all + first, next - first);
		if (next == nr || all[next].pid != pid) {
			err = export__write_map(export, all, nr_winners, dir, force);
			nr_winners = 0;
		}
	}
	free(all);
	return err;
}

static void export__init_tool(struct perf_tool *tool, event_sample sample_fn)
{
	perf_tool__init(tool, /*ordered_events=*/true);
	tool->sample = sample_fn;
	tool->mmap = perf_event__process_mmap;
	tool->mmap2 = perf_event__process_mmap2;
	tool->comm = perf_event__process_comm;
	tool->namespaces = perf_event__process_namespaces;
	tool->exit = perf_event__process_exit;
	tool->fork = perf_event__process_fork;
	tool->attr = perf_event__process_attr;
	tool->feature = perf_event__process_feature;
#ifdef HAVE_LIBTRACEEVENT
	tool->tracing_data = perf_event__process_tracing_data;
#endif
	tool->build_id = perf_event__process_build_id;
	tool->id_index = perf_event__process_id_index;
	tool->auxtrace_info = perf_event__process_auxtrace_info;
	tool->auxtrace = perf_event__process_auxtrace;
	tool->ordering_requires_timestamps = true;
}

int jit_export__run(const char *input, const char *dir, bool force, event_sample sample_fn)
{
	struct perf_data data = { .path = input, .mode = PERF_DATA_MODE_READ, .force = force };
	struct itrace_synth_opts itrace = {};
	struct jit_export export = {};
	struct perf_session *session;
	struct hashmap_entry *entry;
	char tmp[PATH_MAX];
	size_t bucket;
	int err;

	export__init_tool(&export.tool, sample_fn);
	session = perf_session__new(&data, &export.tool);
	if (IS_ERR(session))
		return PTR_ERR(session);

	session->itrace_synth_opts = &itrace;
	hashmap__init(&export.tallies, tally__hash, tally__equal, /*ctx=*/NULL);
	scnprintf(tmp, sizeof(tmp), "%s/tmp", strcmp(dir, "/") ? dir : "");
	mkdir(dir, 0755);
	err = mkdir(tmp, 0755) && errno != EEXIST ? -1 : 0;
	if (err)
		pr_err("Cannot make %s: %m\n", tmp);

	err = err ?: symbol__init(&session->header.env) ?: perf_session__process_events(session) ?:
	      export__write(&export, dir, force);
	if (!err)
		fprintf(stderr, "[ perf data convert: Wrote %d perf map%s to %s ]\n",
			export.nr_maps, export.nr_maps == 1 ? "" : "s", tmp);
	if (!err && export.nr_ambiguous)
		pr_warning("%zu of the %zu samples are at addresses that had several names.\n"
			   "A perf map holds one, so %zu get a wrong name or none from these files.\n",
			   export.nr_ambiguous, export.nr_samples, export.nr_misnamed);

	hashmap__for_each_entry((&export.tallies), entry, bucket)
		free(entry->pvalue);
	hashmap__clear(&export.tallies);
	perf_session__delete(session);
	return err;
}
