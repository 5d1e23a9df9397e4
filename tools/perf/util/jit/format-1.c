// SPDX-License-Identifier: GPL-2.0
/* Read the perf maps that earlier versions saved in the build-id cache. Nothing writes them. */
#include "format-1.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <linux/string.h>

#include "build-id.h"
#include "debug.h"
#include "dso.h"
#include "evlist.h"
#include "evsel.h"
#include "perf-map/lines.h"
#include "proc/open.h"
#include "saved.h"
#include "session.h"
#include "util.h"

#define INDEX_NAME	"/tmp/perf-map-index (saved)"
#define CODE_MAGIC	"perf-jit-code 1\n"
#define NOT_IN_CACHE	"they are not in this build-id cache; perf archive brings them along"

/* What the index has said of one process. */
struct entry {
	struct saved_process *process;
	char map_id[SBUILD_ID_SIZE], code_id[SBUILD_ID_SIZE];
	struct batch {
		u64 absent_at, seen_at, offset;
	} *batches;
	size_t nr_batches, allocated;
};

bool dso__is_format_1(struct dso *dso)
{
	const char *mark = strrchr(dso__long_name(dso), '(');

	return mark && mark != dso__long_name(dso) && strstarts(mark - 1, " (saved") &&
	       dso__header_build_id(dso);
}

static bool find_index(struct machine *machine, char id[SBUILD_ID_SIZE])
{
	struct dso *dso = dsos__find(&machine->dsos, INDEX_NAME, /*cmp_short=*/false);
	bool found = dso && dso__is_format_1(dso) && dso__hit(dso);

	if (found)
		build_id__snprintf(dso__bid(dso), id, SBUILD_ID_SIZE);
	dso__put(dso);
	return found;
}

static FILE *open_saved(const char *id)
{
	char path[PATH_MAX];

	if (!id[0] || !build_id_cache__linkname(id, path, sizeof(path) - sizeof("/saved")))
		return NULL;

	/* An archive can put anything in the build-id cache. */
	return fdopen(untrusted_file__open(strcat(path, "/saved")), "r");
}

bool format_1__is_in_cache(const char *id)
{
	FILE *file = open_saved(id);

	if (file)
		fclose(file);
	return file;
}

static struct batch entry__batch_at(const struct entry *entry, u64 offset)
{
	size_t low = 0, high = entry->nr_batches;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (entry->batches[middle].offset <= offset)
			low = middle;
		else
			high = middle;
	}
	return high ? entry->batches[low] : (struct batch){ .seen_at = TIME_LATEST };
}

static bool entry__read_map(const struct entry *entry, int fd)
{
	int utf8_fd = perf_map_lines__from_utf16(fd, lseek(fd, 0, SEEK_END));
	struct process_facts *facts = &entry->process->facts;
	struct perf_map_bad_lines bad = {};
	struct perf_map_lines lines;
	struct perf_map_line line;
	int err = 0;

	if (utf8_fd >= 0)
		fd = utf8_fd;
	perf_map_lines__init(&lines, fd, 0, lseek(fd, 0, SEEK_END), 64 * 1024);
	for (u64 number = 1; !err && perf_map_lines__next(&lines, &line); number++) {
		struct batch batch = entry__batch_at(entry, line.offset);

		perf_map_bad_lines__note(&bad, &line, number);
		if (line.name)
			err = jit_timeline__add(&entry->process->names.lines, &(struct jit_line){
				.order = line.offset, .start = line.start, .size = line.size,
				.absent_at = batch.absent_at, .seen_at = batch.seen_at,
				.name = line.name, .name_len = line.name_len,
			});
	}
	perf_map_lines__exit(&lines);
	if (utf8_fd >= 0)
		close(utf8_fd);
	if (bad.count)
		perf_map_bad_lines__describe(&bad, facts->remark, sizeof(facts->remark));
	return !err && !lines.err;
}

static void entry__read_code(const struct entry *entry, FILE *file)
{
	struct saved_process *process = entry->process;
	char magic[sizeof(CODE_MAGIC) - 1];
	__le64 offset_and_size[2];
	bool ok = fread(magic, sizeof(magic), 1, file) &&
		  !memcmp(magic, CODE_MAGIC, sizeof(magic)) &&
		  fread(process->elf, sizeof(process->elf), 1, file);

	process->facts.has_code = true;
	while (ok && fread(offset_and_size, sizeof(offset_and_size), 1, file)) {
		u64 offset = le64toh(offset_and_size[0]), size = le64toh(offset_and_size[1]);
		void *bytes = size <= SAVED_CODE_MAX_SIZE ? malloc(size) : NULL;

		ok = bytes && fread(bytes, size, 1, file) &&
		     !saved_process__add_code(process, offset,
					      entry__batch_at(entry, offset).seen_at, bytes, size);
		free(bytes);
	}
}

static void entry__finish(struct entry *entry)
{
	FILE *map = open_saved(entry->map_id), *code = open_saved(entry->code_id);
	struct saved_process *process = entry->process;

	if (process && entry->map_id[0]) {
		process->facts.has_map = true;
		process->facts.map_absent_at = entry__batch_at(entry, 0).absent_at;
		if (map)
			process->is_damaged |= !entry__read_map(entry, fileno(map));
		else
			strcpy(process->facts.gap, NOT_IN_CACHE);
		if (code)
			entry__read_code(entry, code);
	}
	if (map)
		fclose(map);
	if (code)
		fclose(code);
	free(entry->batches);
	*entry = (struct entry){};
}

/* Lines of other kinds tell nothing that is needed. */
static void entry__parse(struct entry *entry, const char *line)
{
	struct process_facts *facts = &entry->process->facts;
	struct batch batch;

	if (sscanf(line, "identity %" SCNu64 " %u %u",
		   &facts->start_time, &facts->uid, &facts->fsuid) == 3 ||
	    sscanf(line, "parent %d", &facts->parent) == 1 ||
	    sscanf(line, "refused %127[ -~]", facts->refusal) == 1 ||
	    sscanf(line, "map %40[0-9a-f]", entry->map_id) == 1 ||
	    sscanf(line, "code %40[0-9a-f]", entry->code_id) == 1 ||
	    sscanf(line, "batch %" SCNu64 " %" SCNu64 " %" SCNu64,
		   &batch.absent_at, &batch.seen_at, &batch.offset) != 3)
		return;

	if (realloc_array_as_needed(entry->batches, entry->allocated, entry->nr_batches, NULL))
		entry->process->is_damaged = true;
	else
		entry->batches[entry->nr_batches++] = batch;
}

void format_1__read(struct machine *machine, struct saved_names *names)
{
	char id[SBUILD_ID_SIZE], line[256];
	struct entry entry = {};
	u64 since, until;
	FILE *index;
	pid_t pid;

	if (!find_index(machine, id))
		return;

	index = open_saved(id);
	if (!index || !fgets(line, sizeof(line), index) || strcmp(line, "perf-map-index 1\n"))
		names->missing = NOT_IN_CACHE;

	while (!names->missing && fgets(line, sizeof(line), index)) {
		if (sscanf(line, "process %d %" SCNu64 " %" SCNu64, &pid, &since, &until) == 3) {
			entry__finish(&entry);
			entry.process = saved_names__findnew(names, pid, names->nr_processes);
			if (!entry.process)
				break;
			entry.process->facts.since = since;
			entry.process->facts.until = until;
			entry.process->has_ended = true;
		} else if (entry.process) {
			entry__parse(&entry, line);
		}
	}
	entry__finish(&entry);
	if (index)
		fclose(index);
}

bool format_1__has_table_alone(struct perf_session *session)
{
	char id[SBUILD_ID_SIZE];
	struct evsel *evsel;

	if (!find_index(&session->machines.host, id))
		return false;

	evlist__for_each_entry(session->evlist, evsel) {
		if (evsel->core.attr.build_id)
			return true;
	}
	return false;
}

static int unlist(struct dso *dso, void *arg __maybe_unused)
{
	if (dso__is_format_1(dso))
		dso__clear_hit(dso);
	return 0;
}

bool format_1__leave_out(struct perf_session *session, bool is_pipe, bool is_disguised)
{
	char id[SBUILD_ID_SIZE];

	if (!find_index(&session->machines.host, id))
		return false;

	if (is_disguised) {
		/* The new table has the dsos that are hit. */
		perf_session__dsos_hit_all(session);
		dsos__for_each_dso(&session->machines.host.dsos, unlist, /*data=*/NULL);
	} else if (is_pipe) {
		pr_warning("A pipe cannot carry the saved perf maps: JIT names will come from /tmp.\n");
	}
	return is_disguised;
}
