// SPDX-License-Identifier: GPL-2.0
/*
 * The files of a recording, and which of them are held and kept:
 *
 *	mapped -> held -> sampled -> not at its path -> kept: the cache, the table
 *
 * Whether one was deleted, replaced or unmounted, or is a memfd, a container's or in
 * an archive, makes no difference.
 */
#include "file-set.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/magic.h>
#include <linux/time64.h>
#include <linux/zalloc.h>

#include "debug.h"
#include "event.h"
#include "intlist.h"
#include "machine.h"
#include "mounts.h"
#include "record-watch/outbox.h"
#include "strlist.h"
#include "time-utils.h"

#define MAX_HELD	1024
/* Looks at the paths grow rarer as there are more, which keeps their cost even. */
#define MIN_SWEEP_NS	(100 * NSEC_PER_MSEC)
#define NS_PER_FILE	(4 * NSEC_PER_MSEC)

bool tracked_file__has_job(const struct tracked_file *file)
{
	return __atomic_load_n(&file->has_job, __ATOMIC_ACQUIRE);
}

/* The events of a file that was kept say all, if they have its build id. */
static bool tracked_file__needs_entry(const struct tracked_file *file)
{
	enum not_kept why = file->held.id.why_not;

	return !file->held.has_event_id || (why && why != NOT_KEPT__NO_CACHE);
}

static void tracked_file__send_entry(const struct tracked_file *file)
{
	union perf_event event;

	if (kept_file__to_event(&file->held.id, &event))
		outbox__add_names(file->set->pipe, &event);
}

static bool tracked_file__run_job(struct job *job)
{
	struct tracked_file *file = container_of(job, struct tracked_file, job);

	if (!file->is_kept) {
		held_file__copy(&file->held);
	} else {
		held_file__keep(&file->held, file->set->has_cache);
		if (file->set->pipe && tracked_file__needs_entry(file))
			tracked_file__send_entry(file);
		__atomic_fetch_sub(&file->set->nr_waiting, 1, __ATOMIC_RELAXED);
	}
	__atomic_store_n(&file->has_job, false, __ATOMIC_RELEASE);
	return false;
}

static void tracked_file__start_job(struct tracked_file *file)
{
	file->has_job = true;
	file->job.run = tracked_file__run_job;
	worker__add(&file->set->worker, &file->job);
}

static void tracked_file__unlist_held(struct tracked_file *file)
{
	file->set->nr_held -= !list_empty(&file->held_node);
	list_del_init(&file->held_node);
}

void tracked_file__keep_if_lost(struct tracked_file *file)
{
	struct strlist *lost_paths = file->set->lost_paths;
	struct held_file *held = &file->held;

	if (!file->is_hit || file->is_kept || file->is_ignored || tracked_file__has_job(file))
		return;

	if (!held_file__is_at_path(held))
		strlist__add(lost_paths, held->path);
	else if (held->has_event_id || !strlist__has_entry(lost_paths, held->path))
		return;

	file->is_kept = true;
	tracked_file__unlist_held(file);
	__atomic_fetch_add(&file->set->nr_waiting, 1, __ATOMIC_RELAXED);
	tracked_file__start_job(file);
}

static unsigned long tracked_file__key(const struct tracked_file *file)
{
	u64 key = file->held.id.ino;

	if (file->held.has_event_id)
		memcpy(&key, file->held.id.bid.data, sizeof(key));
	return key ^ file->held.pgoff << 20;
}

static bool tracked_file__has_key(const struct tracked_file *file, const struct held_file *new)
{
	const struct held_file *old = &file->held;

	return old->id.ino == new->id.ino && old->id.generation == new->id.generation &&
	       old->id.maj == new->id.maj && old->id.min == new->id.min &&
	       old->pgoff == new->pgoff && !strcmp(old->path, new->path) &&
	       (new->id.ino || !memcmp(old->id.bid.data, new->id.bid.data, BUILD_ID_SIZE));
}

struct tracked_file *file_set__add(struct file_set *set, const struct perf_record_mmap2 *event,
				   u64 time, struct tracked_file **old)
{
	struct tracked_file *file = zalloc(sizeof(*file));
	struct int_node *node = NULL;

	if (!file)
		return NULL;
	if (held_file__init(&file->held, event, time))
		node = intlist__findnew(set->by_key, tracked_file__key(file));
	if (!node) {
		held_file__exit(&file->held);
		free(file);
		return NULL;
	}

	for (*old = node->priv; *old && !tracked_file__has_key(*old, &file->held); )
		*old = (*old)->older;

	file->set = set;
	file->older = node->priv;
	node->priv = file;
	INIT_LIST_HEAD(&file->held_node);
	list_add_tail(&file->node, &set->files);
	return file;
}

void tracked_file__delete(struct tracked_file *file)
{
	struct int_node *node = intlist__find(file->set->by_key, tracked_file__key(file));

	if (node->priv == file)
		node->priv = file->older;
	for (struct tracked_file *newer = node->priv; newer; newer = newer->older) {
		if (newer->older == file)
			newer->older = file->older;
	}
	if (!node->priv)
		intlist__remove(file->set->by_key, node);
	tracked_file__unlist_held(file);
	list_del(&file->node);
	held_file__exit(&file->held);
	free(file);
}

/* Let go of the file that is least likely to be missed. It is taken again if it is sampled. */
static void file_set__free_descriptor(struct file_set *set)
{
	struct tracked_file *file, *choice = NULL;

	list_for_each_entry(file, &set->held, held_node) {
		if (!tracked_file__has_job(file) && (!choice || (choice->is_hit && !file->is_hit)))
			choice = file;
	}
	if (choice)
		tracked_file__keep_if_lost(choice);
	if (choice && !choice->is_kept) {
		tracked_file__unlist_held(choice);
		held_file__close(&choice->held, NOT_KEPT__NOT_HELD);
	}
}

void tracked_file__hold(struct tracked_file *file, pid_t pid)
{
	struct file_set *set = file->set;
	struct held_file *held = &file->held;
	int fd = held->part.fd, private_fd = -1;
	bool is_in_the_way;

	tracked_file__unlist_held(file);
	if (fd < 0)
		return;
	if (!set->has_cache && build_id__is_defined(&held->id.bid))
		return held_file__close(held, NOT_KEPT__NO_CACHE);
	if (kept_cache__has(&held->id.bid))
		return held_file__close(held, NOT_KEPT__NONE);

	/* Holding such a file costs, so it waits for a sample. One in a tmpfs may not last. */
	is_in_the_way = fd__keeps_mount_busy(fd);
	if (is_in_the_way && !file->is_hit && held->fs_type != TMPFS_MAGIC)
		return held_file__close(held, NOT_KEPT__NOT_HELD);
	if (is_in_the_way)
		private_fd = fd__open_on_private_mount(fd, pid);
	if (private_fd >= 0) {
		close(fd);
		held->part.fd = private_fd;
	}

	list_add_tail(&file->held_node, &set->held);
	set->nr_held++;
	tracked_file__keep_if_lost(file);
	if (is_in_the_way && private_fd < 0 && !file->is_kept) {
		if (set->has_cache)
			tracked_file__start_job(file);
		else
			held_file__close(held, NOT_KEPT__NO_CACHE);
	}

	if (set->nr_held + __atomic_load_n(&set->nr_waiting, __ATOMIC_RELAXED) > set->max_held)
		worker__flush(&set->worker);
	if (set->nr_held > set->max_held * 3 / 4)
		file_set__free_descriptor(set);
}

/* A file that is held takes up its space, and keeps the device of its file system in use. */
void file_set__sweep(struct file_set *set)
{
	struct tracked_file *file, *next;

	if (rdclock() < set->next_sweep)
		return;

	list_for_each_entry_safe(file, next, &set->files, node) {
		if (!file->is_hit && !file->nr_mappings && !tracked_file__has_job(file))
			tracked_file__delete(file);
		else if (!list_empty(&file->held_node))
			tracked_file__keep_if_lost(file);
	}
	set->next_sweep = rdclock() + MIN_SWEEP_NS + (u64)set->nr_held * NS_PER_FILE;
}

void file_set__keep_all_lost(struct file_set *set)
{
	struct tracked_file *file;

	/* The first pass finds the paths that have led to several files. */
	for (int pass = 0; pass < 2; pass++) {
		list_for_each_entry(file, &set->files, node)
			tracked_file__keep_if_lost(file);
	}
}

static void warn_not_kept(const struct kept_file *first, int nr)
{
	char name[PATH_MAX];

	printable_name(name, first->name, sizeof(name));
	pr_warning("Could not keep %d ELF file(s), whose symbols may be missing. The first is\n",
		   nr);
	pr_warning("%s:\n  %s.\n  %s.\n", name, not_kept__cause(first->why_not),
		   not_kept__remedy(first->why_not));
}

/* Returns whether the user should hear of it. */
static bool tracked_file__add_entry(struct tracked_file *file, struct machine *machine)
{
	struct kept_file *id = &file->held.id;

	if (kept_cache__has(&id->bid))
		id->why_not = NOT_KEPT__NONE;
	if (file->is_ambiguous) {
		id->why_not = NOT_KEPT__CHANGED;
		held_file__make_up_id(&file->held);
	}
	if (tracked_file__needs_entry(file))
		kept_files__add(machine, id);

	/* Programs that run for a few milliseconds are always missed. The report tells of them. */
	return id->why_not && id->why_not != NOT_KEPT__NO_CACHE && id->why_not != NOT_KEPT__GONE &&
	       (file->held.was_opened || build_id__is_defined(&id->bid));
}

void file_set__end_file(struct file_set *set, struct machine *machine)
{
	struct tracked_file *file, *next, *first = NULL;
	int nr_failed = 0;

	kept_files__clear(machine);
	list_for_each_entry(file, &set->files, node) {
		if (file->is_kept && !tracked_file__has_job(file) &&
		    tracked_file__add_entry(file, machine) && !nr_failed++)
			first = file;
	}
	if (first)
		warn_not_kept(&first->held.id, nr_failed);

	list_for_each_entry_safe(file, next, &set->files, node) {
		if (!file->nr_mappings && !tracked_file__has_job(file))
			tracked_file__delete(file);
	}
}

/* The events are open by now, and on a large machine they take most. */
static long nr_free_descriptors(void)
{
	DIR *dir = opendir("/proc/self/fd");
	long nr = dir ? sysconf(_SC_OPEN_MAX) : 0;

	while (dir && readdir(dir))
		nr--;
	if (dir)
		closedir(dir);
	return max(nr, 0L);
}

bool file_set__init(struct file_set *set)
{
	set->max_held = min_t(long, nr_free_descriptors() / 2, MAX_HELD);
	INIT_LIST_HEAD(&set->files);
	INIT_LIST_HEAD(&set->held);
	worker__init(&set->worker, "perf-copy-files");
	set->by_key = intlist__new(NULL);
	set->lost_paths = strlist__new(NULL, NULL);
	return set->by_key && set->lost_paths;
}

void file_set__exit(struct file_set *set)
{
	struct tracked_file *file, *next;

	worker__exit(&set->worker);
	list_for_each_entry_safe(file, next, &set->files, node)
		tracked_file__delete(file);
	intlist__delete(set->by_key);
	strlist__delete(set->lost_paths);
}
