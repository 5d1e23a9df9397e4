// SPDX-License-Identifier: GPL-2.0
/* Put the copies of perf maps and their index in the build-id cache, and list them. */
#include "perf-map-save.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <linux/string.h>

#include "debug.h"
#include "jit/cache-blob.h"
#include "perf-map-copy.h"
#include "session.h"

/* Returns 0 or a negative errno. Either way, @process->who gets what there is. */
static int save_copy(struct process_to_save *process, struct machine *machine)
{
	struct saved_process *entry = &process->who;
	struct perf_map_copy *copy = process->copy;
	struct perf_map_extra *extra = copy->store->extra;
	int err = perf_map_copy__save(copy);
	char origin[32];

	if (err || !copy->saved.map_id[0])
		return err;

	snprintf(origin, sizeof(origin), PERF_MAP_FORMAT, entry->pid);
	err = cache_blob__list(machine, origin, copy->saved.map_id);
	if (!err && extra)
		err = extra->save(extra, copy, process->clock, machine);

	memcpy(entry->map_id, copy->saved.map_id, sizeof(entry->map_id));
	memcpy(entry->code_id, copy->saved.code_id, sizeof(entry->code_id));
	entry->version = copy->saved.version;
	entry->batches = copy->saved.batches;
	entry->nr_batches = copy->saved.nr_batches;
	return err;
}

/* Returns how many processes have a map or a refusal. @first_err is for those that failed. */
static int write_index(struct perf_map_save *save, FILE *index, int *first_err)
{
	int nr_saved = 0;

	saved_maps__write_header(index);
	for (size_t i = 0; i < save->nr; i++) {
		struct process_to_save *process = &save->processes[i];
		struct saved_process *entry = &process->who;
		int err = process->copy ? save_copy(process, &save->session->machines.host) : 0;

		if (entry->refusal)
			pr_warning("Not saving the perf map of process %d: %s\n",
				   entry->pid, entry->refusal);
		if (!save->has_times)
			entry->nr_batches = 0;
		if (entry->map_id[0] || entry->refusal || entry->parent || err)
			saved_process__write(entry, index);
		nr_saved += entry->map_id[0] || entry->refusal;
		*first_err = *first_err ?: err;
	}
	return nr_saved;
}

static int save_index(struct machine *machine, const char *text, size_t len)
{
	char id[SBUILD_ID_SIZE];
	struct cache_blob blob;

	cache_blob__init(&blob);
	cache_blob__write(&blob, text, len);
	return cache_blob__commit(&blob, SAVED_MAPS_ORIGIN, id) ?:
	       cache_blob__list(machine, SAVED_MAPS_ORIGIN, id);
}

void perf_map_save__run(void *arg)
{
	struct perf_map_save *save = arg;
	struct machine *machine = &save->session->machines.host;
	struct perf_header *header = &save->session->header;
	int err = -ENOMEM, first_err = 0, nr_saved = 0;
	char *text = NULL, buf[STRERR_BUFSIZE];
	size_t len = 0;
	FILE *index = open_memstream(&text, &len);

	/* With --switch-output, the session still lists what the file before needed. */
	cache_blob__unlist_all(machine);
	if (save->added_table)
		perf_header__clear_feat(header, HEADER_BUILD_ID);

	if (index) {
		nr_saved = write_index(save, index, &first_err);
		if (!fclose(index))
			err = nr_saved ? save_index(machine, text, len) : 0;
	}
	free(text);
	save->nr = 0;

	if (err || first_err) {
		pr_warning("Cannot save %s perf maps in %s: %s. Reports will need those in /tmp.\n",
			   err || !nr_saved ? "the" : "all", buildid_dir,
			   str_error_r(-(first_err ?: err), buf, sizeof(buf)));
	}
	if (err)
		cache_blob__unlist_all(machine);

	save->added_table = !err && nr_saved && !perf_header__has_feat(header, HEADER_BUILD_ID);
	if (save->added_table)
		perf_header__set_feat(header, HEADER_BUILD_ID);
}
