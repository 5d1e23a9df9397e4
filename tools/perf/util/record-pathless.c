// SPDX-License-Identifier: GPL-2.0
/*
 * Keep the ELF files of a recording that have no path by the time it ends.
 *
 * A memfd or a deleted file says so in its mmap event. A file that is deleted,
 * renamed or replaced later sends no event, so sampled processes are polled.
 * Holding every mapped file open would miss nothing, but would keep file systems
 * from being unmounted.
 */
#include "record-pathless.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <linux/err.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/zalloc.h>

#include "build-id.h"
#include "debug.h"
#include "dso.h"
#include "event.h"
#include "hashmap-long.h"
#include "machine.h"
#include "map-kind.h"
#include "mapped-elf.h"
#include "mutex.h"
#include "pathless-cache.h"
#include "proc-info.h"
#include "record-watch.h"

#define MIN_POLL_TICKS	10
/* Polls grow rarer as there are more files, which keeps their cost even. */
#define FILES_PER_TICK	10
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
	/* Its events went out with no build id, so the table has to give it one. */
	bool for_table;
	char name[];
};

struct mapping {
	struct file *file;
	u64 start, end;
};

struct process {
	/* One for each file. */
	struct mapping *mappings;
	int nr_mappings;
	/* A JIT maps its memfd over and over. */
	u64 last_not_elf;
	int nr_misses;
	bool sampled;
};

struct record_pathless {
	struct record_watch_client client;
	struct record_watch *watch;
	enum pathless_save save;

	/* Guards the fields below. */
	struct mutex lock;
	/* By name, which several can share. */
	struct hashmap *files;
	struct hashmap *processes;
	int nr_open, ticks_to_poll;
	unsigned int nr_polls;

	int nr_unsaved, first_error;
	char *first_unsaved;
};

static void file__save(struct record_pathless *rp, struct file *file)
{
	int err = file->fd;

	if (file->fd >= 0) {
		err = file->sampled ? pathless_cache__add(file->fd, file->name, &file->bid) : 0;
		close(file->fd);
		rp->nr_open--;
	}
	file->fd = -EALREADY;

	if (!err || err == -EALREADY || !file->sampled || pathless_cache__has(&file->bid))
		return;

	if (!rp->nr_unsaved++) {
		rp->first_unsaved = strdup(file->name);
		rp->first_error = -err;
	}
}

static struct mapped_elf mapping__elf(const struct mapping *mapping, pid_t pid)
{
	return (struct mapped_elf){
		.pid = pid,
		.start = mapping->start,
		.end = mapping->end,
		.name = mapping->file->name,
		.ino = mapping->file->ino,
		.generation = mapping->file->generation,
	};
}

/* Learn the file's build id, and hold the file if it has to be saved. */
static void file__take(struct record_pathless *rp, struct file *file, const struct mapped_elf *elf)
{
	bool wanted;

	if (file->fd >= 0 || (file->pathless && file->fd == -EALREADY))
		return;

	file->pathless = true;
	file->fd = mapped_elf__open(elf, &file->bid);
	wanted = rp->save != PATHLESS_SAVE__NONE && build_id__is_defined(&file->bid) &&
		 !pathless_cache__has(&file->bid);
	if (!wanted) {
		if (file->fd >= 0)
			close(file->fd);
		file->fd = -EALREADY;
	} else if (file->fd >= 0 &&
		   (++rp->nr_open > MAX_OPEN_FILES || rp->save == PATHLESS_SAVE__ALL)) {
		file->sampled = true;
		file__save(rp, file);
	}
}

static void file__delete(struct record_pathless *rp, struct file *file)
{
	struct hashmap_entry *entry, *first = NULL;

	/* hashmap__delete() takes the first entry of a name, so move that one to ours. */
	hashmap__for_each_key_entry(rp->files, entry, (long)file->name) {
		first = first ?: entry;
		if (entry->pvalue == file) {
			entry->pkey = first->pkey;
			entry->pvalue = first->pvalue;
			break;
		}
	}
	hashmap__delete(rp->files, file->name, NULL, NULL);
	free(file);
}

static void file__put(struct record_pathless *rp, struct file *file)
{
	if (--file->nr_mappings)
		return;

	file__save(rp, file);
	if (!file->for_table)
		file__delete(rp, file);
}

static struct process *process__findnew(struct record_pathless *rp, pid_t pid)
{
	struct process *process;

	if (hashmap__find(rp->processes, (long)pid, &process))
		return process;

	process = zalloc(sizeof(*process));
	if (!process || hashmap__add(rp->processes, pid, process)) {
		free(process);
		return NULL;
	}
	process->sampled = rp->save == PATHLESS_SAVE__ALL;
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

static void process__delete(struct record_pathless *rp, pid_t pid)
{
	struct process *process;

	if (hashmap__delete(rp->processes, pid, NULL, &process)) {
		process__clear(rp, process);
		free(process);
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
		enum mapped_elf_state state;
		struct mapped_elf elf;

		if (file->pathless || file->last_poll == rp->nr_polls ||
		    (only_name && strcmp(file->name, only_name)))
			continue;

		nr_polled++;
		elf = mapping__elf(mapping, pid);
		state = mapped_elf__state(&elf, &file->bid);
		if (state == MAPPED_ELF__UNMAPPED) {
			process__remove(rp, process, i);
			continue;
		}

		mapping->start = elf.start;
		mapping->end = elf.end;
		file->last_poll = rp->nr_polls;
		if (state == MAPPED_ELF__PATHLESS) {
			file__take(rp, file, &elf);
			file->for_table = file->ino && build_id__is_defined(&file->bid);
		}
	}
	return nr_polled;
}

/* Look for files that have lost their path: those of one name, or of sampled processes. */
static int poll_files(struct record_pathless *rp, const char *only_name)
{
	struct hashmap_entry *entry;
	int nr_polled = 0;
	size_t bucket;

	rp->nr_polls++;
	hashmap__for_each_entry(rp->processes, entry, bucket) {
		struct process *process = entry->pvalue;

		if (process->sampled || only_name)
			nr_polled += process__poll(rp, process, entry->key, only_name);
	}
	return nr_polled;
}

static bool table_has_name(struct record_pathless *rp, const char *name)
{
	struct hashmap_entry *entry;

	hashmap__for_each_key_entry(rp->files, entry, (long)name) {
		if (((struct file *)entry->pvalue)->for_table)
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

	hashmap__for_each_key_entry(rp->files, entry, (long)event->filename) {
		file = entry->pvalue;
		/* The inode number of a file that nobody maps may be another's by now. */
		if (file->nr_mappings && file->ino == ino &&
		    (ino || !memcmp(file->bid.data, bid.data, sizeof(bid.data)))) {
			file->nr_mappings++;
			return file;
		}
		name_in_use |= !file->pathless;
	}

	/* An upgrade, perhaps. It has to be known before this event is dealt with. */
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
	if (hashmap__append(rp->files, file->name, file))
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

	/* It may come first in the file, so it has to be later in time. */
	record_watch__emit(rp->watch, &event, original->pid, original->tid, time ? time + 1 : 0);
}

static void on_mmap(struct record_pathless *rp, const struct perf_record_mmap2 *event, u64 time)
{
	struct mapping mapping = { .start = event->start, .end = event->start + event->len, };
	bool has_build_id = event->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
	bool deleted = map_name__is_deleted(event->filename);
	struct process *process;
	struct file *file;

	if (event->filename[0] != '/' ||
	    map_kind__classify(event->filename, event->prot, event->flags) != MAP_KIND__FILE)
		return;

	/* A loader maps privately. */
	if ((event->flags & MAP_SHARED) && !has_build_id)
		return;

	process = process__findnew(rp, event->pid);
	if (!process || (deleted && !has_build_id && event->ino == process->last_not_elf))
		return;

	file = file__findnew(rp, event, time);
	if (!file)
		return;
	mapping.file = file;
	process__remove_reused(rp, process, &mapping);

	if (deleted || (!has_build_id && !file->for_table && table_has_name(rp, file->name))) {
		struct mapped_elf elf = mapping__elf(&mapping, event->pid);

		elf.no_search = deleted && !has_build_id && process->nr_misses >= MAX_MISSES;
		file__take(rp, file, &elf);
		if (!build_id__is_defined(&file->bid)) {
			process->last_not_elf = file->ino;
			if (!elf.no_search) {
				pr_debug("Searched in vain for a build id of %s\n", file->name);
				process->nr_misses++;
			}
			file__put(rp, file);
			return;
		}

		/*
		 * The table has one build id for a name, and the file that was
		 * replaced needs it. The new one gets another name for its path.
		 */
		if (!has_build_id)
			emit_build_id(rp, event, time, deleted ? "" : "/.", &file->bid);
	}

	process__add(process, &mapping);
	file__put(rp, file);
}

static void on_fork(struct record_pathless *rp, const struct perf_record_fork *event)
{
	struct process *parent, *child;

	/* A synthesized fork is followed by the child's own mmap events. */
	if (event->pid == event->ppid || (event->header.misc & PERF_RECORD_MISC_FORK_EXEC) ||
	    !hashmap__find(rp->processes, (long)event->ppid, &parent))
		return;

	process__delete(rp, event->pid);
	child = process__findnew(rp, event->pid);
	if (!child || !parent->nr_mappings)
		return;

	child->mappings = memdup(parent->mappings, parent->nr_mappings * sizeof(struct mapping));
	child->nr_mappings = child->mappings ? parent->nr_mappings : 0;
	for (int i = 0; i < child->nr_mappings; i++)
		child->mappings[i].file->nr_mappings++;
}

/* /proc shows no mappings without the main thread, but others may yet be sampled. */
static void on_main_thread_exit(struct record_pathless *rp, pid_t pid)
{
	struct process *process;
	struct proc_info info;

	if (rp->nr_open && hashmap__find(rp->processes, (long)pid, &process) && !process->sampled)
		process->sampled = proc_info__read(&info, pid) && info.nr_threads > 1;
	process__delete(rp, pid);
}

static void record_pathless__event(struct record_watch_client *client,
				   const union perf_event *event, u64 time)
{
	struct record_pathless *rp = container_of(client, struct record_pathless, client);
	struct process *process;

	mutex_lock(&rp->lock);
	switch (event->header.type) {
	case PERF_RECORD_MMAP2:
		on_mmap(rp, &event->mmap2, time);
		break;
	case PERF_RECORD_FORK:
		on_fork(rp, &event->fork);
		break;
	case PERF_RECORD_COMM:
		if ((event->header.misc & PERF_RECORD_MISC_COMM_EXEC) &&
		    hashmap__find(rp->processes, (long)event->comm.pid, &process))
			process__clear(rp, process);
		break;
	case PERF_RECORD_EXIT:
		if (event->fork.pid == event->fork.tid)
			on_main_thread_exit(rp, event->fork.pid);
		break;
	default:
		break;
	}
	mutex_unlock(&rp->lock);
}

static void record_pathless__sampled(struct record_watch_client *client, pid_t pid)
{
	struct record_pathless *rp = container_of(client, struct record_pathless, client);
	struct process *process;

	mutex_lock(&rp->lock);
	if (hashmap__find(rp->processes, (long)pid, &process))
		process->sampled = true;
	mutex_unlock(&rp->lock);
}

static void record_pathless__tick(struct record_watch_client *client, u64 now __maybe_unused)
{
	struct record_pathless *rp = container_of(client, struct record_pathless, client);

	mutex_lock(&rp->lock);
	if (--rp->ticks_to_poll <= 0)
		rp->ticks_to_poll = MIN_POLL_TICKS + poll_files(rp, NULL) / FILES_PER_TICK;
	mutex_unlock(&rp->lock);
}

static int set_build_id(struct dso *dso, struct machine *machine __maybe_unused, void *arg)
{
	const char *name = dso__long_name(dso);
	struct record_pathless *rp = arg;
	struct hashmap_entry *entry;

	hashmap__for_each_key_entry(rp->files, entry, (long)name) {
		struct file *file = entry->pvalue;

		if (file->for_table && file->ino == dso__id(dso)->ino)
			dso__set_build_id(dso, &file->bid);
	}
	return 0;
}

void record_pathless__set_build_ids(struct record_pathless *rp, struct machine *machine)
{
	if (!rp)
		return;

	mutex_lock(&rp->lock);
	poll_files(rp, NULL);
	machine__for_each_dso(machine, set_build_id, rp);
	mutex_unlock(&rp->lock);
}

static void warn_unsaved(struct record_pathless *rp)
{
	/* A process chose the name. */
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

static void record_pathless__delete(struct record_watch_client *client)
{
	struct record_pathless *rp = container_of(client, struct record_pathless, client);
	struct hashmap_entry *entry, *next;
	size_t bucket;

	hashmap__for_each_entry_safe(rp->processes, entry, next, bucket)
		process__delete(rp, entry->key);
	hashmap__for_each_entry(rp->files, entry, bucket)
		free(entry->pvalue);

	if (rp->first_unsaved)
		warn_unsaved(rp);

	free(rp->first_unsaved);
	hashmap__free(rp->files);
	hashmap__free(rp->processes);
	mutex_destroy(&rp->lock);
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

struct record_pathless *record_pathless__new(struct record_watch *watch, enum pathless_save save)
{
	struct record_pathless *rp = watch ? zalloc(sizeof(*rp)) : NULL;

	if (!rp)
		return NULL;

	rp->files = hashmap__new(name_hash, name_equal, /*ctx=*/NULL);
	rp->processes = hashmap__new(long_hash, long_equal, /*ctx=*/NULL);
	if (IS_ERR(rp->files) || IS_ERR(rp->processes)) {
		hashmap__free(rp->files);
		hashmap__free(rp->processes);
		free(rp);
		return NULL;
	}

	rp->client.event = record_pathless__event;
	rp->client.sampled = record_pathless__sampled;
	rp->client.tick = record_pathless__tick;
	rp->client.delete = record_pathless__delete;
	rp->watch = watch;
	rp->save = save;
	mutex_init(&rp->lock);
	record_watch__add(watch, &rp->client);
	return rp;
}
