// SPDX-License-Identifier: GPL-2.0
/* The index of a recording's saved perf maps: see Documentation/jit-interface.txt. */
#include "saved.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <api/fs/fs.h>
#include <linux/ctype.h>
#include <linux/string.h>

#include "cache-blob.h"
#include "debug.h"
#include "evlist.h"
#include "evsel.h"
#include "session.h"
#include "util.h"

#define MAGIC	"perf-map-index"
#define VERSION	1

void saved_maps__write_header(FILE *out)
{
	fprintf(out, MAGIC " %d\n", VERSION);
}

void saved_process__write(const struct saved_process *process, FILE *out)
{
	const struct perf_map_version *version = &process->version;

	fprintf(out, "process %d %" PRIu64 " %" PRIu64 "\n",
		process->pid, process->since, process->until);
	if (process->info.start_time)
		fprintf(out, "identity %" PRIu64 " %u %u\n",
			process->info.start_time, process->info.uid, process->info.fsuid);
	if (process->parent)
		fprintf(out, "parent %d\n", process->parent);
	if (process->refusal)
		fprintf(out, "refused %s\n", process->refusal);
	if (!process->map_id[0])
		return;

	fprintf(out, "map %s\n", process->map_id);
	if (process->code_id[0])
		fprintf(out, "code %s\n", process->code_id);
	if (version->exists)
		fprintf(out, "file %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
			(u64)version->dev, (u64)version->ino, version->size,
			(u64)version->mtime.tv_sec, (u64)version->mtime.tv_nsec);
	for (size_t i = 0; i < process->nr_batches; i++) {
		const struct perf_map_batch *batch = &process->batches[i];

		fprintf(out, "batch %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
			batch->absent_at, batch->seen_at, batch->offset);
	}
}

static bool parse_numbers(char *text, u64 *numbers, int nr)
{
	for (int i = 0; i < nr; i++) {
		if (!text || !isdigit(*skip_spaces(text)))
			return false;
		numbers[i] = strtoull(text, &text, 10);
	}
	return true;
}

static bool parse_id(const char *text, char id[SBUILD_ID_SIZE])
{
	if (!text || strspn(text, "0123456789abcdef") != SBUILD_ID_SIZE - 1)
		return false;

	scnprintf(id, SBUILD_ID_SIZE, "%s", text);
	return true;
}

static bool saved_process__add_batch(struct saved_process *process, const u64 *n)
{
	struct perf_map_batch batch = { .absent_at = n[0], .seen_at = n[1], .offset = n[2] };
	size_t nr = process->nr_batches;

	if (nr && (batch.absent_at < process->batches[nr - 1].absent_at ||
		   batch.offset < process->batches[nr - 1].offset))
		return false;
	if (realloc_array_as_needed(process->batches, process->batches_allocated, nr, NULL))
		return false;

	process->batches[process->nr_batches++] = batch;
	return true;
}

static bool saved_process__parse(struct saved_process *process, const char *key, char *rest)
{
	u64 n[5];

	if (!strcmp(key, "batch"))
		return parse_numbers(rest, n, 3) && saved_process__add_batch(process, n);
	if (!strcmp(key, "map"))
		return parse_id(rest, process->map_id);
	if (!strcmp(key, "code"))
		return parse_id(rest, process->code_id);

	if (!strcmp(key, "identity")) {
		if (!parse_numbers(rest, n, 3))
			return false;
		process->info = (struct proc_info){
			.start_time = n[0], .uid = n[1], .fsuid = n[2],
		};
	} else if (!strcmp(key, "parent")) {
		if (!parse_numbers(rest, n, 1))
			return false;
		process->parent = n[0];
	} else if (!strcmp(key, "file")) {
		if (!parse_numbers(rest, n, 5))
			return false;
		process->version = (struct perf_map_version){
			.exists = true, .dev = n[0], .ino = n[1], .size = n[2],
			.mtime = { .tv_sec = n[3], .tv_nsec = n[4] },
		};
	} else if (!strcmp(key, "refused")) {
		for (const char *p = rest; p && *p; p++) {
			if (!isprint(*p))
				return false;
		}
		process->refusal = rest;
	}
	/* Other keys are for a later perf. */
	return true;
}

static bool saved_maps__parse(struct saved_maps *maps, char *text)
{
	char *line;
	u64 n[3];

	while ((line = strsep(&text, "\n"))) {
		const char *key = strsep(&line, " ");

		if (strcmp(key, "process")) {
			if (maps->nr &&
			    !saved_process__parse(&maps->processes[maps->nr - 1], key, line))
				return false;
			continue;
		}
		if (!parse_numbers(line, n, 3) ||
		    realloc_array_as_needed(maps->processes, maps->allocated, maps->nr, NULL))
			return false;
		maps->processes[maps->nr++] = (struct saved_process){
			.pid = n[0], .since = n[1], .until = n[2],
		};
	}
	return true;
}

static int saved_process__cmp(const void *a, const void *b)
{
	const struct saved_process *left = a, *right = b;

	return (left->pid > right->pid) - (left->pid < right->pid);
}

void saved_maps__read(struct saved_maps *maps, struct machine *machine)
{
	char id[SBUILD_ID_SIZE], path[PATH_MAX];
	const char *problem = NULL;
	size_t size;
	u64 version;

	memset(maps, 0, sizeof(*maps));
	if (!cache_blob__find_listed(machine, SAVED_MAPS_ORIGIN, id))
		return;

	if (!cache_blob__find(id, path)) {
		pr_debug("This recording's perf maps are not in %s: reading those in /tmp\n",
			 buildid_dir);
		maps->is_missing = true;
		return;
	}

	if (filename__read_str(path, &maps->text, &size))
		problem = "cannot be read";
	else if (!strstarts(maps->text, MAGIC " ") ||
		 !parse_numbers(maps->text + strlen(MAGIC), &version, 1))
		problem = "is damaged";
	else if (version > VERSION)
		problem = "needs a newer perf";
	else if (!saved_maps__parse(maps, maps->text))
		problem = "is damaged";

	if (problem) {
		pr_warning("Reading the perf maps in /tmp, not the saved ones: their index %s %s\n",
			   path, problem);
		saved_maps__exit(maps);
	} else if (maps->nr) {
		qsort(maps->processes, maps->nr, sizeof(*maps->processes), saved_process__cmp);
	}
}

void saved_maps__exit(struct saved_maps *maps)
{
	for (size_t i = 0; i < maps->nr; i++) {
		perf_map_reader__delete(maps->processes[i].copy);
		perf_map_reader__delete(maps->processes[i].live);
		free(maps->processes[i].batches);
	}
	free(maps->processes);
	free(maps->text);
	memset(maps, 0, sizeof(*maps));
}

static void saved_process__open(struct saved_process *process)
{
	bool is_known = process->info.start_time;
	struct perf_map_file *file;
	char path[PATH_MAX];
	struct proc_info now;

	process->has_readers = true;
	if (process->map_id[0] && cache_blob__find(process->map_id, path))
		process->copy = perf_map_reader__new_copy(process->pid, path, process->batches,
							  process->nr_batches);

	/* The live file adds what was written later, unless it was refused or may be another's. */
	if (is_known && (process->refusal || (proc_info__read(&now, process->pid) &&
					      now.start_time != process->info.start_time)))
		return;

	process->live = perf_map_reader__new(process->pid);
	if (!process->live)
		return;

	file = perf_map_reader__file(process->live);
	if (process->copy)
		file->version = process->version;
	if (is_known) {
		file->site.info = process->info;
		file->site.info.nspid = process->pid;
		file->site.is_known = true;
		file->site.is_pinned = true;
		perf_map_site__refresh(&file->site);
	}
}

const struct saved_process *saved_maps__find(struct saved_maps *maps, pid_t pid, u64 time,
					     bool *is_others)
{
	struct saved_process key = { .pid = pid }, *pos = NULL;

	if (maps->nr)
		pos = bsearch(&key, maps->processes, maps->nr, sizeof(key), saved_process__cmp);
	*is_others = pos;
	if (!pos)
		return NULL;

	while (pos > maps->processes && pos[-1].pid == pid)
		pos--;
	for (; pos < maps->processes + maps->nr && pos->pid == pid; pos++) {
		if (pos->since <= time && (time < pos->until || pos->until == TIME_LATEST)) {
			*is_others = false;
			if (!pos->has_readers)
				saved_process__open(pos);
			return pos;
		}
	}
	return NULL;
}

static bool perf_session__has_saved_maps(struct perf_session *session)
{
	char id[SBUILD_ID_SIZE];

	return cache_blob__find_listed(&session->machines.host, SAVED_MAPS_ORIGIN, id);
}

bool perf_session__leave_out_saved_maps(struct perf_session *session, bool is_pipe,
					bool is_disguised)
{
	if (!perf_session__has_saved_maps(session))
		return false;

	if (is_disguised) {
		/* The new table has the dsos that are hit. */
		perf_session__dsos_hit_all(session);
		cache_blob__unlist_all(&session->machines.host);
	} else if (is_pipe) {
		pr_warning("A pipe cannot carry the saved perf maps: JIT names will come from /tmp.\n");
	}
	return is_disguised;
}

bool perf_session__build_ids_are_in_events(struct perf_session *session)
{
	struct evsel *evsel;

	if (!perf_session__has_saved_maps(session))
		return false;

	evlist__for_each_entry(session->evlist, evsel) {
		if (evsel->core.attr.build_id)
			return true;
	}
	return false;
}
