// SPDX-License-Identifier: GPL-2.0
/*
 * Keep the ELF files of a recording that have no path by the time it ends.
 *
 * A memfd or a deleted file says so in its mmap event. A file that is deleted,
 * renamed or replaced later sends no event, so sampled processes are polled.
 * Holding every mapped file open would miss nothing, but would keep file systems
 * from being unmounted.
 */
#include "pathless.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/time64.h>
#include <linux/zalloc.h>

#include "debug.h"
#include "dso.h"
#include "event.h"
#include "hashmap.h"
#include "machine.h"
#include "map-kind.h"
#include "pathless-cache.h"
#include "proc/lost-path.h"
#include "proc/mapped-file.h"
#include "process-table.h"
#include "time-utils.h"
#include "watch.h"
#include "worker.h"

/* Polls grow rarer as there are more files, which keeps their cost even. */
#define MIN_POLL_NS	(100 * NSEC_PER_MSEC)
#define NS_PER_FILE	NSEC_PER_MSEC
#define MAX_OPEN_FILES	32
/* A JIT can have a memfd for each function, and each search reads all its mappings. */
#define MAX_MISSES	16

struct file {
	/* What the mmap event had: an inode number, or else a build id. */
	u64 ino;
	u32 generation;
	struct build_id bid;
	/* Open while it waits to be saved. Else -errno; -EALREADY if there is nothing to do. */
	int fd;
	int nr_mappings;
	unsigned int last_poll;
	bool pathless, sampled;
	/* Its events went out with no build id, so perf.data's header has to give it one. */
	bool for_header;
	char name[];
};

struct mapping {
	struct file *file;
	u64 start, end;
};

/* What a watched process maps. */
struct process {
	/* One for each file. */
	struct mapping *mappings;
	int nr_mappings;
	/* The inode of a file that is no ELF file. A JIT maps its memfd over and over. */
	u64 last_not_elf;
	int nr_misses;
	bool sampled;
};

struct record_pathless {
	struct process_client client;
	struct record_watch *watch;
	struct process_table *table;
	/* Whether files go into the cache, and whether at once, sampled or not. */
	bool saves, saves_all;
	/* By name, which several can share. */
	struct hashmap files;
	int nr_open;
	unsigned int nr_polls;
	u64 next_poll;

	struct worker worker;
	/* Only its jobs use these. */
	int nr_unsaved, first_error;
	char *first_unsaved;
};

struct save_job {
	struct job job;
	struct record_pathless *rp;
	/* Or why the file could not be opened. */
	int fd;
	struct build_id bid;
	char name[];
};

static bool save_job__run(struct job *base)
{
	struct save_job *job = container_of(base, struct save_job, job);
	struct record_pathless *rp = job->rp;
	int err = job->fd < 0 ? job->fd : pathless_cache__add(job->fd, job->name, &job->bid);

	if (err && !pathless_cache__has(&job->bid) && !rp->nr_unsaved++) {
		rp->first_unsaved = strdup(job->name);
		rp->first_error = -err;
	}
	if (job->fd >= 0)
		close(job->fd);
	free(job);
	return false;
}

/* Let go of the file, and save it if it was sampled. */
static void file__save(struct record_pathless *rp, struct file *file)
{
	struct save_job *job = NULL;
	struct rlimit limit;

	if (file->sampled && file->fd != -EALREADY)
		job = malloc(sizeof(*job) + strlen(file->name) + 1);
	if (job) {
		*job = (struct save_job){
			.job.run = save_job__run, .rp = rp, .fd = file->fd, .bid = file->bid,
		};
		memcpy(job->name, file->name, strlen(file->name) + 1);
		worker__add(&rp->worker, &job->job);

		/* Each job holds a descriptor, and the recording must not run out of them. */
		if (!getrlimit(RLIMIT_NOFILE, &limit) && file->fd > 0 &&
		    (rlim_t)file->fd > limit.rlim_cur - limit.rlim_cur / 4)
			worker__flush(&rp->worker);
	} else if (file->fd >= 0) {
		close(file->fd);
	}
	rp->nr_open -= file->fd >= 0;
	file->fd = -EALREADY;
}

static struct mapped_file mapping__file(const struct mapping *mapping, pid_t pid)
{
	return (struct mapped_file){
		.pid = pid,
		.start = mapping->start,
		.end = mapping->end,
		.name = mapping->file->name,
		.ino = mapping->file->ino,
		.generation = mapping->file->generation,
		.bid = mapping->file->bid,
	};
}

/* Learn the file's build id, and hold the file if it has to be saved. */
static void file__take(struct record_pathless *rp, struct file *file, struct mapped_file *mapped,
		       bool search)
{
	if (file->fd >= 0 || (file->pathless && file->fd == -EALREADY))
		return;

	file->pathless = true;
	file->fd = mapped_file__open_elf(mapped, search);
	file->bid = mapped->bid;
	if (!rp->saves || !build_id__is_defined(&file->bid) || pathless_cache__has(&file->bid)) {
		if (file->fd >= 0)
			close(file->fd);
		file->fd = -EALREADY;
	} else if (file->fd >= 0 && (++rp->nr_open > MAX_OPEN_FILES || rp->saves_all)) {
		file->sampled = true;
		file__save(rp, file);
	}
}

static void file__delete(struct record_pathless *rp, struct file *file)
{
	struct hashmap_entry *entry, *first = NULL;

	/* hashmap__delete() takes the first entry of a name, so move that one to ours. */
	hashmap__for_each_key_entry((&rp->files), entry, (long)file->name) {
		first = first ?: entry;
		if (entry->pvalue == file) {
			entry->pkey = first->pkey;
			entry->pvalue = first->pvalue;
			break;
		}
	}
	hashmap__delete(&rp->files, file->name, NULL, NULL);
	free(file);
}

static void file__put(struct record_pathless *rp, struct file *file)
{
	if (--file->nr_mappings)
		return;

	file__save(rp, file);
	if (!file->for_header)
		file__delete(rp, file);
}

static struct process *process__findnew(struct record_pathless *rp, struct watched_process *watched)
{
	struct process *process = watched->client_data[rp->client.id];

	if (!process) {
		process = zalloc(sizeof(*process));
		if (process)
			process->sampled = rp->saves_all;
		watched->client_data[rp->client.id] = process;
	}
	return process;
}

static void process__add(struct process *process, const struct mapping *mapping)
{
	struct mapping *mappings = process->mappings;

	for (int i = process->nr_mappings - 1; i >= 0; i--) {
		if (mappings[i].file == mapping->file) {
			mappings[i] = *mapping;
			return;
		}
	}

	mappings = reallocarray(mappings, process->nr_mappings + 1, sizeof(*mappings));
	if (mappings) {
		mappings[process->nr_mappings++] = *mapping;
		process->mappings = mappings;
		mapping->file->nr_mappings++;
	}
}

static void process__remove(struct record_pathless *rp, struct process *process, int idx)
{
	struct file *file = process->mappings[idx].file;

	process->mappings[idx] = process->mappings[--process->nr_mappings];
	file->sampled |= process->sampled;
	file__put(rp, file);
}

static void process__clear(struct record_pathless *rp, struct process *process)
{
	while (process->nr_mappings)
		process__remove(rp, process, process->nr_mappings - 1);
	zfree(&process->mappings);
	process->nr_misses = 0;
}

/* A new file with the inode number and address of an old one is not that one, renamed. */
static void process__remove_reused(struct record_pathless *rp, struct process *process,
				   const struct mapping *new)
{
	for (int i = process->nr_mappings - 1; new->file->ino && i >= 0; i--) {
		const struct mapping *old = &process->mappings[i];

		if (old->start < new->end && new->start < old->end && !old->file->pathless &&
		    old->file != new->file && old->file->ino == new->file->ino)
			process__remove(rp, process, i);
	}
}

/* Returns how many files it looked at. */
static int process__poll(struct record_pathless *rp, struct process *process, pid_t pid,
			 const char *only_name)
{
	int nr_polled = 0;

	for (int i = process->nr_mappings - 1; i >= 0; i--) {
		struct mapping *mapping = &process->mappings[i];
		struct file *file = mapping->file;
		struct mapped_file mapped;
		enum path_state state;

		if (file->pathless || file->last_poll == rp->nr_polls ||
		    (only_name && strcmp(file->name, only_name)))
			continue;

		nr_polled++;
		mapped = mapping__file(mapping, pid);
		state = mapped_file__path_state(&mapped);
		if (state == PATH_STATE__UNMAPPED) {
			process__remove(rp, process, i);
			continue;
		}

		mapping->start = mapped.start;
		mapping->end = mapped.end;
		file->last_poll = rp->nr_polls;
		if (state == PATH_STATE__LOST) {
			file__take(rp, file, &mapped, /*search=*/true);
			file->for_header = file->ino && build_id__is_defined(&file->bid);
		}
	}
	return nr_polled;
}

/* Look for files that have lost their path: those of one name, or of sampled processes. */
static int poll_files(struct record_pathless *rp, const char *only_name)
{
	struct watched_process *watched;
	int nr_polled = 0;

	rp->nr_polls++;
	list_for_each_entry(watched, &rp->table->all, node) {
		struct process *process = watched->client_data[rp->client.id];

		if (process && (process->sampled || only_name))
			nr_polled += process__poll(rp, process, watched->pid, only_name);
	}
	return nr_polled;
}

static bool header_has_name(struct record_pathless *rp, const char *name)
{
	struct hashmap_entry *entry;

	hashmap__for_each_key_entry((&rp->files), entry, (long)name) {
		if (((struct file *)entry->pvalue)->for_header)
			return true;
	}
	return false;
}

/* The caller holds a mapping's reference to the result. */
static struct file *file__findnew(struct record_pathless *rp, const struct perf_record_mmap2 *event,
				  u64 time)
{
	struct hashmap_entry *entry;
	struct build_id bid = {};
	bool name_in_use = false;
	struct file *file;
	u64 ino = 0;

	if (event->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
		build_id__init(&bid, event->build_id,
			       min_t(u8, event->build_id_size, BUILD_ID_SIZE));
	else
		ino = event->ino;

	hashmap__for_each_key_entry((&rp->files), entry, (long)event->filename) {
		file = entry->pvalue;
		/* The inode number of a file that nobody maps may be another's by now. */
		if (file->nr_mappings && file->ino == ino &&
		    (ino || !memcmp(file->bid.data, bid.data, sizeof(bid.data)))) {
			file->nr_mappings++;
			return file;
		}
		name_in_use |= !file->pathless;
	}

	/* If this file has replaced another, the old one needs the name in the build-id table. */
	if (name_in_use && time)
		poll_files(rp, event->filename);

	file = zalloc(sizeof(*file) + strlen(event->filename) + 1);
	if (!file)
		return NULL;

	memcpy(file->name, event->filename, strlen(event->filename));
	file->ino = ino;
	file->generation = ino ? event->ino_generation : 0;
	file->bid = bid;
	file->fd = -EALREADY;
	file->nr_mappings = 1;
	if (hashmap__append(&rp->files, file->name, file))
		zfree(&file);
	return file;
}

/* Follow an event that has no build id with one that has. */
static void emit_build_id(struct record_pathless *rp, const struct perf_record_mmap2 *original,
			  u64 time, const char *prefix, const struct build_id *bid)
{
	const size_t fixed_size = offsetof(struct perf_record_mmap2, filename);
	union perf_event event = {};
	size_t len;

	memcpy(&event, original, fixed_size);
	len = scnprintf(event.mmap2.filename, sizeof(event.mmap2.filename), "%s%s", prefix,
			original->filename);
	event.header.size = fixed_size + PERF_ALIGN(len + 1, sizeof(u64));
	event.header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
	event.mmap2.build_id_size = bid->size;
	event.mmap2.__reserved_1 = 0;
	event.mmap2.__reserved_2 = 0;
	memcpy(event.mmap2.build_id, bid->data, sizeof(event.mmap2.build_id));

	/* The original may still be in its ring, and be written later. Readers sort by time. */
	rp->table->emit(rp->table, &event.mmap2, time ? time + 1 : 0);
}

static struct record_pathless *to_pathless(struct process_client *client)
{
	return container_of(client, struct record_pathless, client);
}

static void pathless__mapped(struct process_client *client, struct watched_process *watched,
			     const struct perf_record_mmap2 *event, u64 time, enum verdict verdict)
{
	struct mapping mapping = { .start = event->start, .end = event->start + event->len, };
	bool has_build_id = event->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
	bool deleted = map_name__is_deleted(event->filename);
	struct record_pathless *rp = to_pathless(client);
	struct process *process;
	struct file *file;

	if ((verdict != VERDICT__FILE && verdict != VERDICT__FILE_OR_JIT) ||
	    event->filename[0] != '/')
		return;

	process = process__findnew(rp, watched);
	if (!process || (deleted && !has_build_id && event->ino == process->last_not_elf))
		return;

	file = file__findnew(rp, event, time);
	if (!file)
		return;
	mapping.file = file;
	process__remove_reused(rp, process, &mapping);

	if (deleted || (!has_build_id && !file->for_header && header_has_name(rp, file->name))) {
		struct mapped_file mapped = mapping__file(&mapping, event->pid);
		bool search = !deleted || has_build_id || process->nr_misses < MAX_MISSES;

		file__take(rp, file, &mapped, search);
		if (!build_id__is_defined(&file->bid)) {
			process->last_not_elf = file->ino;
			if (search) {
				pr_debug("Searched in vain for a build id of %s\n", file->name);
				process->nr_misses++;
			}
			file__put(rp, file);
			return;
		}

		/*
		 * The header has one build id for a name, and the file that was
		 * replaced needs it. The new one gets another name for its path.
		 */
		if (!has_build_id)
			emit_build_id(rp, event, time, deleted ? "" : "/.", &file->bid);
	}

	process__add(process, &mapping);
	file__put(rp, file);
}

static void pathless__forget(struct process_client *client, struct watched_process *watched)
{
	if (watched->client_data[client->id])
		process__clear(to_pathless(client), watched->client_data[client->id]);
	zfree(&watched->client_data[client->id]);
}

static void pathless__forked(struct process_client *client, struct watched_process *watched,
			     struct watched_process *watched_parent)
{
	struct process *child = NULL, *parent = watched_parent->client_data[client->id];

	pathless__forget(client, watched);
	if (parent && parent->nr_mappings)
		child = process__findnew(to_pathless(client), watched);
	if (!child)
		return;

	child->mappings = memdup(parent->mappings, parent->nr_mappings * sizeof(struct mapping));
	child->nr_mappings = child->mappings ? parent->nr_mappings : 0;
	for (int i = 0; i < child->nr_mappings; i++)
		child->mappings[i].file->nr_mappings++;
}

static void pathless__named(struct process_client *client, struct watched_process *watched,
			    bool is_exec)
{
	if (is_exec && watched->client_data[client->id])
		process__clear(to_pathless(client), watched->client_data[client->id]);
}

static void pathless__sampled(struct process_client *client, struct watched_process *watched)
{
	struct process *process = watched->client_data[client->id];

	if (process)
		process->sampled = true;
}

/* The folder's link count is 2 plus the number of threads, of which an exited main one is one. */
static bool has_other_threads(pid_t pid)
{
	char path[32];
	struct stat st;

	scnprintf(path, sizeof(path), "/proc/%d/task", pid);
	return !stat(path, &st) && st.st_nlink > 3;
}

static void pathless__exited(struct process_client *client, struct watched_process *watched)
{
	/* Without its main thread /proc shows no mappings, so it is now or never for the others. */
	if (to_pathless(client)->nr_open && has_other_threads(watched->pid))
		pathless__sampled(client, watched);
	pathless__forget(client, watched);
}

static enum watch_pace pathless__tick(struct process_client *client, u64 now __maybe_unused)
{
	struct record_pathless *rp = to_pathless(client);

	if (rdclock() >= rp->next_poll)
		rp->next_poll = rdclock() + MIN_POLL_NS + (u64)poll_files(rp, NULL) * NS_PER_FILE;
	return PACE__ANY;
}

static int set_build_id(struct dso *dso, struct machine *machine __maybe_unused, void *arg)
{
	const char *name = dso__long_name(dso);
	struct record_pathless *rp = arg;
	struct hashmap_entry *entry;

	hashmap__for_each_key_entry((&rp->files), entry, (long)name) {
		struct file *file = entry->pvalue;

		if (file->for_header && file->ino == dso__id(dso)->ino)
			dso__set_build_id(dso, &file->bid);
	}
	return 0;
}

void record_pathless__set_build_ids(struct record_pathless *rp, struct machine *machine)
{
	if (!rp)
		return;

	record_watch__pause(rp->watch);
	poll_files(rp, NULL);
	machine__for_each_dso(machine, set_build_id, rp);
	record_watch__resume(rp->watch);

	/* With --switch-output, the file may be read as soon as it is announced. */
	worker__flush(&rp->worker);
}

static void warn_unsaved(struct record_pathless *rp)
{
	/* A process chose the name, and could put escape sequences in it. */
	for (char *c = rp->first_unsaved; *c; c++) {
		if ((unsigned char)*c < ' ' || *c == 0x7f)
			*c = '?';
	}

	pr_warning("Could not save %d ELF file(s) with no path, whose symbols may be missing.\n",
		   rp->nr_unsaved);
	errno = rp->first_error;
	pr_warning("The first is %s: %m\n", rp->first_unsaved);
	if (rp->first_error == EPERM)
		pr_warning("It takes CAP_CHECKPOINT_RESTORE to read a deleted library.\n");
}

static void pathless__delete(struct process_client *client)
{
	struct record_pathless *rp = to_pathless(client);
	struct hashmap_entry *entry;
	size_t bucket;

	hashmap__for_each_entry((&rp->files), entry, bucket)
		free(entry->pvalue);
	hashmap__clear(&rp->files);

	worker__exit(&rp->worker);
	if (rp->first_unsaved)
		warn_unsaved(rp);
	free(rp->first_unsaved);
	free(rp);
}

static size_t name_hash(long key, void *ctx __maybe_unused)
{
	return str_hash((const char *)key);
}

static bool name_equal(long a, long b, void *ctx __maybe_unused)
{
	return !strcmp((const char *)a, (const char *)b);
}

struct record_pathless *record_pathless__new(struct record_watch *watch,
					     const struct pathless_opts *opts)
{
	struct record_pathless *rp = watch && opts->has_build_ids ? zalloc(sizeof(*rp)) : NULL;

	if (!rp)
		return NULL;

	rp->client = (struct process_client){
		.mapped = pathless__mapped,
		.named = pathless__named,
		.forked = pathless__forked,
		.sampled = pathless__sampled,
		.exited = pathless__exited,
		.tick = pathless__tick,
		.forget = pathless__forget,
		.delete = pathless__delete,
	};
	rp->watch = watch;
	rp->table = record_watch__table(watch);
	rp->saves = opts->caches_build_ids;
	/* A pipe or an early file is read before perf ends. Tail events come after the samples. */
	rp->saves_all = rp->saves && (opts->all_build_ids || opts->is_pipe ||
				      opts->switches_output || opts->synthesizes_at_end);
	hashmap__init(&rp->files, name_hash, name_equal, /*ctx=*/NULL);
	worker__init(&rp->worker, "perf-copy-files");
	process_table__add_client(rp->table, &rp->client);
	return rp;
}
