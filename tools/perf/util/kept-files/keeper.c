// SPDX-License-Identifier: GPL-2.0
/* Follow which files the processes of perf record map and run, while those can be opened. */
#include "keeper.h"

#include <stdlib.h>
#include <string.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/zalloc.h>

#include "debug.h"
#include "event.h"
#include "file-set.h"
#include "header.h"
#include "map-kind.h"
#include "record-watch/outbox.h"
#include "record-watch/process-table.h"
#include "record-watch/watch.h"
#include "session.h"

#define MAX_MAPPINGS	4096
/* A JIT can have a memfd for each function, and each search reads all its mappings. */
#define MAX_MISSES	16

struct mapping {
	struct tracked_file *file;
	u64 start, end;
	bool is_hit;
};

struct process {
	/* The newest is last. */
	struct mapping *mappings;
	int nr_mappings, nr_misses;
	/* The inode of a file that is no ELF file. A JIT maps its memfd over and over. */
	u64 last_not_elf;
	bool is_sampled, is_all_hit;
};

struct file_keeper {
	struct process_client client;
	struct record_watch *watch;
	struct file_set set;
	bool counts_all;
};

static void mapping__open(const struct mapping *mapping, struct process *process, pid_t pid)
{
	struct held_file *held = &mapping->file->held;
	bool search = held->has_event_id || process->nr_misses < MAX_MISSES;
	enum held_result result = held_file__open(held, pid, mapping->start, mapping->end, search);

	if (search && result != HELD__OPEN && map_name__is_deleted(held->path) &&
	    !build_id__is_defined(&held->id.bid)) {
		pr_debug("Searched in vain for an ELF file behind %s\n", held->path);
		process->nr_misses++;
	}
	if (result == HELD__NOT_ELF)
		process->last_not_elf = held->id.ino;
	mapping->file->is_ignored = result != HELD__OPEN &&
				    (result != HELD__OUT_OF_REACH || !search);
}

/* Where one process was gone too soon, or out of our reach, another may not be. */
static void mapping__take(struct mapping *mapping, struct process *process, pid_t pid)
{
	struct tracked_file *file = mapping->file;

	if (file->is_ignored || tracked_file__has_job(file) || !held_file__is_wanted(&file->held))
		return;

	mapping__open(mapping, process, pid);
	file->is_kept &= file->held.part.fd < 0;
	tracked_file__hold(file, pid);
}

static void mapping__hit(struct mapping *mapping, struct process *process, pid_t pid)
{
	struct tracked_file *file = mapping->file;
	bool is_first = !file->is_hit;

	if (mapping->is_hit)
		return;

	mapping->is_hit = true;
	file->is_hit = true;
	if (is_first || file->is_kept) {
		mapping__take(mapping, process, pid);
		tracked_file__keep_if_lost(file);
	}
}

/*
 * Events with one inode number need not be of one file. It can be written to, and the
 * number, even the device's, can pass to another. Opens @mapping's file where in doubt.
 */
static bool tracked_file__is_mapped_again(struct tracked_file *old, const struct mapping *mapping,
					  struct process *process, pid_t pid)
{
	struct held_file *new = &mapping->file->held;

	if (new->has_event_id || (!old->held.was_opened && old->nr_mappings) ||
	    (old->held.was_opened && held_file__is_at_path(&old->held)))
		return true;

	mapping__open(mapping, process, pid);
	if (new->was_opened)
		return old->nr_mappings ? held_file__is(&old->held, &new->stamp) :
					  held_file__is_again(&old->held, new);
	return old->nr_mappings;
}

/* Fills in @mapping->file, or returns false. With @is_urgent, a new file is taken at once. */
static bool keeper__find_file(struct file_keeper *keeper, struct mapping *mapping,
			      struct process *process, const struct perf_record_mmap2 *event,
			      u64 time, bool is_urgent)
{
	struct tracked_file *old, *file = file_set__add(&keeper->set, event, time, &old);

	if (!file)
		return false;

	mapping->file = file;
	if (old && tracked_file__is_mapped_again(old, mapping, process, event->pid)) {
		tracked_file__delete(file);
		mapping->file = old;
		return !old->is_ignored;
	}

	if (old && !record_watch__has_times(keeper->watch)) {
		old->is_ambiguous = true;
		file->is_ambiguous = true;
	}
	if (!old && is_urgent)
		mapping__open(mapping, process, event->pid);
	if (file->is_ignored) {
		tracked_file__delete(file);
		return false;
	}
	tracked_file__hold(file, event->pid);
	return true;
}

static struct file_keeper *to_keeper(struct process_client *client)
{
	return container_of(client, struct file_keeper, client);
}

static struct process *process__findnew(struct process_client *client,
					struct watched_process *watched)
{
	if (!watched->client_data[client->id])
		watched->client_data[client->id] = zalloc(sizeof(struct process));
	return watched->client_data[client->id];
}

static void keeper__forget(struct process_client *client, struct watched_process *watched)
{
	struct process *process = watched->client_data[client->id];

	for (int i = 0; process && i < process->nr_mappings; i++)
		process->mappings[i].file->nr_mappings--;
	if (process)
		free(process->mappings);
	zfree(&watched->client_data[client->id]);
}

/* The kernel sends no event for munmap(), so a mapping stays until another covers it. */
static bool process__add(struct process *process, const struct mapping *new)
{
	struct mapping *mappings = reallocarray(process->mappings, process->nr_mappings + 1,
						sizeof(*mappings));
	int nr = 0;

	if (!mappings)
		return false;

	new->file->nr_mappings++;
	for (int i = 0; i < process->nr_mappings; i++) {
		if (new->start <= mappings[i].start && mappings[i].end <= new->end)
			mappings[i].file->nr_mappings--;
		else
			mappings[nr++] = mappings[i];
	}
	mappings[nr++] = *new;
	process->mappings = mappings;
	process->nr_mappings = nr;
	return true;
}

static void keeper__mapped(struct process_client *client, struct watched_process *watched,
			   const struct perf_record_mmap2 *event, u64 time, enum verdict verdict)
{
	struct mapping mapping = { .start = event->start, .end = event->start + event->len };
	bool has_build_id = event->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
	struct file_keeper *keeper = to_keeper(client);
	struct process *process;
	bool is_urgent;

	if ((verdict != VERDICT__FILE && verdict != VERDICT__FILE_OR_JIT) ||
	    event->filename[0] != '/' || (!has_build_id && !event->ino))
		return;

	process = process__findnew(client, watched);
	if (!process || process->nr_mappings >= MAX_MAPPINGS ||
	    (!has_build_id && event->ino == process->last_not_elf))
		return;

	/* Most processes that were there before perf are never sampled, and can wait for that. */
	is_urgent = time || process->is_sampled || map_name__is_deleted(event->filename);
	if (!keeper__find_file(keeper, &mapping, process, event, time, is_urgent) ||
	    !process__add(process, &mapping))
		return;

	if (process->is_all_hit || keeper->counts_all)
		mapping__hit(&process->mappings[process->nr_mappings - 1], process, event->pid);
}

static void keeper__ran(struct process_client *client, struct watched_process *watched, u64 ip)
{
	struct process *process = watched->client_data[client->id];

	if (!process || process->is_all_hit)
		return;

	for (int i = process->nr_mappings - 1; i >= 0; i--) {
		struct mapping *mapping = &process->mappings[i];

		if (!ip || (mapping->start <= ip && ip < mapping->end)) {
			mapping__hit(mapping, process, watched->pid);
			if (ip)
				break;
		}
	}
	process->is_all_hit = !ip;

	/* The others are held from now on: they may be deleted before their first sample. */
	for (int i = 0; !process->is_sampled && i < process->nr_mappings; i++) {
		struct tracked_file *file = process->mappings[i].file;

		if (!file->is_hit && !file->held.was_opened)
			mapping__take(&process->mappings[i], process, watched->pid);
	}
	process->is_sampled = true;
}

static void keeper__forked(struct process_client *client, struct watched_process *watched,
			   struct watched_process *watched_parent)
{
	struct process *child = NULL, *parent = watched_parent->client_data[client->id];

	keeper__forget(client, watched);
	if (parent && parent->nr_mappings)
		child = process__findnew(client, watched);
	if (!child)
		return;

	child->mappings = memdup(parent->mappings, parent->nr_mappings * sizeof(struct mapping));
	child->nr_mappings = child->mappings ? parent->nr_mappings : 0;
	for (int i = 0; i < child->nr_mappings; i++) {
		child->mappings[i].is_hit = false;
		child->mappings[i].file->nr_mappings++;
	}
}

static void keeper__named(struct process_client *client, struct watched_process *watched,
			  bool is_exec)
{
	if (is_exec)
		keeper__forget(client, watched);
}

/* The folder's link count is 2 plus the number of threads, of which an exited main one is one. */
static bool has_other_threads(pid_t pid)
{
	char path[32];
	struct stat st;

	scnprintf(path, sizeof(path), "/proc/%d/task", pid);
	return !stat(path, &st) && st.st_nlink > 3;
}

static void keeper__exited(struct process_client *client, struct watched_process *watched)
{
	struct process *process = watched->client_data[client->id];

	/* Only the main thread has exited, and the table will not tell what the others hit. */
	if (process && !process->is_all_hit && has_other_threads(watched->pid)) {
		for (int i = 0; i < process->nr_mappings; i++) {
			struct tracked_file *file = process->mappings[i].file;

			file->is_hit |= !list_empty(&file->held_node);
		}
	}
	keeper__forget(client, watched);
}

static enum watch_pace keeper__tick(struct process_client *client, u64 now __maybe_unused)
{
	file_set__sweep(&to_keeper(client)->set);
	return PACE__ANY;
}

void file_keeper__end_file(struct file_keeper *keeper, struct perf_session *session)
{
	if (!keeper)
		return;

	/* The watch goes on while files are copied. One that had a job gets a second look. */
	for (int round = 0; round < 2; round++) {
		record_watch__pause(keeper->watch);
		file_set__keep_all_lost(&keeper->set);
		record_watch__resume(keeper->watch);
		worker__flush(&keeper->set.worker);
	}

	record_watch__pause(keeper->watch);
	file_set__end_file(&keeper->set, &session->machines.host);
	record_watch__resume(keeper->watch);

	if (keeper->set.pipe)
		outbox__flush(keeper->set.pipe, /*all=*/true);
	else if (session->machines.host.kept_files)
		perf_header__set_feat(&session->header, HEADER_BUILD_ID);
}

static void keeper__delete(struct process_client *client)
{
	file_set__exit(&to_keeper(client)->set);
	free(to_keeper(client));
}

struct file_keeper *file_keeper__new(struct record_watch *watch,
				     const struct file_keeper_opts *opts)
{
	struct file_keeper *keeper = watch && opts->has_build_ids ? zalloc(sizeof(*keeper)) : NULL;

	if (!keeper)
		return NULL;

	keeper->client = (struct process_client){
		.mapped = keeper__mapped,
		.named = keeper__named,
		.forked = keeper__forked,
		.ran = keeper__ran,
		.exited = keeper__exited,
		.tick = keeper__tick,
		.forget = keeper__forget,
		.delete = keeper__delete,
	};
	keeper->watch = watch;
	keeper->counts_all = opts->counts_all;
	keeper->set.pipe = opts->is_pipe ? record_watch__outbox(watch) : NULL;
	keeper->set.has_cache = opts->caches_build_ids && strcmp(buildid_dir, "/dev/null");
	if (!file_set__init(&keeper->set)) {
		keeper__delete(&keeper->client);
		return NULL;
	}

	process_table__add_client(record_watch__table(watch), &keeper->client);
	return keeper;
}
