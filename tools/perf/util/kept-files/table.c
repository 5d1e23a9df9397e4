// SPDX-License-Identifier: GPL-2.0
/*
 * Build ids for mappings whose path does not tell which file they were.
 *
 * The build-id table has one id for a path. But a path can lead to several files,
 * one after another or in several containers, and an archive holds several. So
 * these entries go by what an mmap event has: the inode, the offset and the time.
 * In memory, a table is an intlist from an inode number to a list of its entries.
 */
#include "table.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "debug.h"
#include "dso.h"
#include "event.h"
#include "evlist.h"
#include "evsel.h"
#include "header.h"
#include "intlist.h"
#include "machine.h"
#include "map-kind.h"
#include "map.h"
#include "maps.h"
#include "proc/open.h"
#include "sample.h"
#include "session.h"
#include "thread.h"
#include "util.h"

#define PREFIX "[kept %u:%u %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %u]"

const struct not_kept_reason not_kept__reasons[NOT_KEPT__NR] = {
	[NOT_KEPT__GONE] = {
		"it was gone before perf record could copy it",
		"Have the process live a little longer, or leave the file in place",
	},
	[NOT_KEPT__PRIVILEGE] = {
		"only its process still had it, and perf record lacked the privilege to take it",
		"Record as root, or with CAP_CHECKPOINT_RESTORE",
	},
	[NOT_KEPT__UNREADABLE] = {
		"perf record keeps no file that the user of its process may not read",
		"Let that user read it, or leave the file in place",
	},
	[NOT_KEPT__CHANGED] = {
		"it was written to or touched while perf recorded",
		"Replace a file by renaming a new one to its path",
	},
	[NOT_KEPT__TOO_LARGE] = {
		"the kept files in the build-id cache would have exceeded their limit",
		"Make room with perf buildid-cache --purge-kept, or raise buildid.max-kept",
	},
	[NOT_KEPT__NO_ROOM] = {
		"the build-id cache had no room for it, or could not be written",
		"Make room, or choose another place with perf --buildid-dir",
	},
	[NOT_KEPT__NOT_HELD] = {
		"perf record was short of descriptors",
		"Raise ulimit -n, or leave the file in place",
	},
	[NOT_KEPT__NO_CACHE] = {
		"its path no longer led to it, and the build-id cache was turned off",
		"Record without -N. With --switch-output, add --no-no-buildid-cache",
	},
	[NOT_KEPT__LEASED] = {
		"it had a write lease, which reading it would have broken",
		"Leave the file in place",
	},
	[NOT_KEPT__NO_TIME] = {
		"the recording ended before its copy was finished",
		"Leave the file in place, and do not cut perf record's copies short",
	},
};

enum not_kept not_kept__from_errno(int err, enum not_kept otherwise)
{
	switch (-err) {
	case 0:
		return NOT_KEPT__NONE;
	case EPERM:
		return NOT_KEPT__PRIVILEGE;
	case EACCES:
		return NOT_KEPT__UNREADABLE;
	case EFBIG:
		return NOT_KEPT__TOO_LARGE;
	case ENOSPC:
		return NOT_KEPT__NO_ROOM;
	case EMFILE:
	case ENFILE:
		return NOT_KEPT__NOT_HELD;
	case EWOULDBLOCK:
		return NOT_KEPT__LEASED;
	default:
		return otherwise;
	}
}

bool kept_file__to_event(const struct kept_file *file, union perf_event *event)
{
	struct perf_record_header_build_id *entry = &event->build_id;
	int len;

	memset(event, 0, sizeof(*event));
	len = snprintf((char *)event + sizeof(*entry), PATH_MAX, PREFIX "%s", file->maj, file->min,
		       file->ino, file->generation, file->since, file->offset, file->size,
		       file->why_not, file->name);

	entry->header.type = PERF_RECORD_HEADER_BUILD_ID;
	entry->header.misc = PERF_RECORD_MISC_USER | PERF_RECORD_MISC_BUILD_ID_SIZE;
	entry->header.size = PERF_ALIGN(sizeof(*entry) + len + 1, sizeof(u64));
	entry->pid = HOST_KERNEL_ID;
	entry->size = file->bid.size;
	memcpy(entry->data, file->bid.data, entry->size);

	/* A reader rejects a name of PATH_MAX bytes or more, padding included. */
	return len < PATH_MAX - NAME_ALIGN;
}

static bool kept_file__is_of(const struct kept_file *file, const struct perf_record_mmap2 *event)
{
	size_t len = map_name__path_length(event->filename);

	if (file->maj != event->maj || file->min != event->min || file->ino != event->ino ||
	    strncmp(file->name, event->filename, len))
		return false;

	/* A synthesized event has no generation. */
	if (file->generation && event->ino_generation && file->generation != event->ino_generation)
		return false;

	if (file->size)
		return strstarts(file->name + len, "!/") &&
		       event->pgoff - file->offset < file->size;
	return map_name__path_length(file->name) == len;
}

static const struct kept_file *kept_files__find(struct machine *machine,
						const struct perf_record_mmap2 *event, u64 time)
{
	struct int_node *node = intlist__find(machine->kept_files, event->ino);
	const struct kept_file *latest = NULL;

	/* Among entries of the same time, prefer one with the event's generation. */
	for (const struct kept_file *file = node ? node->priv : NULL; file; file = file->next) {
		if (file->since <= time && kept_file__is_of(file, event) &&
		    (!latest || file->since > latest->since ||
		     (file->since == latest->since && latest->generation != event->ino_generation)))
			latest = file;
	}

	/* A synthesized event has time 0. After --switch-output it may be of any entry. */
	return latest || time ? latest : kept_files__find(machine, event, UINT64_MAX);
}

const struct kept_file *kept_files__find_event(struct machine *machine, union perf_event *event,
					       u64 time)
{
	const struct kept_file *file = NULL;

	if (machine->kept_files && event->header.type == PERF_RECORD_MMAP2 &&
	    !(event->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) && event->mmap2.ino)
		file = kept_files__find(machine, &event->mmap2, time);
	return file && build_id__is_defined(&file->bid) ? file : NULL;
}

union perf_event *kept_files__translate(struct machine *machine, union perf_event *event, u64 time,
					union perf_event *copy)
{
	const struct kept_file *file = kept_files__find_event(machine, event, time);
	struct perf_record_mmap2 *mmap2 = &copy->mmap2;

	if (!file)
		return event;

	memcpy(mmap2, event, offsetof(struct perf_record_mmap2, filename));
	strlcpy(mmap2->filename, file->size ? file->name : event->mmap2.filename, PATH_MAX);
	mmap2->header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
	mmap2->pgoff -= file->offset;
	mmap2->maj = 0;
	mmap2->build_id_size = file->bid.size;
	memcpy(mmap2->build_id, file->bid.data, sizeof(mmap2->build_id));
	return copy;
}

void map__to_event(struct map *map, pid_t pid, struct perf_record_mmap2 *event)
{
	struct dso *dso = map__dso(map);

	*event = (struct perf_record_mmap2){
		.header = { PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, sizeof(*event) },
		.pid = pid, .tid = pid,
		.start = map__start(map), .len = map__size(map), .pgoff = map__pgoff(map),
		.prot = map__prot(map), .flags = map__flags(map),
	};
	strlcpy(event->filename, dso__long_name(dso), sizeof(event->filename));
	if (dso__has_build_id(dso)) {
		event->header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
		event->build_id_size = dso__bid(dso)->size;
		memcpy(event->build_id, dso__bid(dso)->data, sizeof(event->build_id));
	} else {
		event->maj = dso__id(dso)->maj;
		event->min = dso__id(dso)->min;
		event->ino = dso__id(dso)->ino;
		event->ino_generation = dso__id(dso)->ino_generation;
	}
}

/* The maps of @file that a machine already has, as events. */
struct old_maps {
	const struct kept_file *file;
	pid_t pid;
	struct perf_record_mmap2 *events;
	size_t nr, allocated;
};

static int old_maps__add_map(struct map *map, void *arg)
{
	struct dso *dso = map__dso(map);
	struct old_maps *old = arg;

	if (dso__id(dso)->ino != old->file->ino || dso__has_build_id(dso) ||
	    realloc_array_as_needed(old->events, old->allocated, old->nr, NULL))
		return 0;

	map__to_event(map, old->pid, &old->events[old->nr]);
	old->nr += kept_file__is_of(old->file, &old->events[old->nr]);
	return 0;
}

static int old_maps__add_process(struct thread *thread, void *arg)
{
	struct old_maps *old = arg;

	old->pid = thread__pid(thread);
	if (old->pid == thread__tid(thread) && thread__maps(thread))
		maps__for_each_map(thread__maps(thread), old_maps__add_map, old);
	return 0;
}

static void delete_node(struct rblist *rblist __maybe_unused, struct rb_node *rb_node)
{
	struct int_node *node = rb_entry(rb_node, struct int_node, rb_node);

	for (struct kept_file *next, *file = node->priv; file; file = next) {
		next = file->next;
		free(file);
	}
	free(node);
}

const struct kept_file *kept_files__add(struct intlist **table, const struct kept_file *file)
{
	size_t name_size = strlen(file->name) + 1;
	struct int_node *node;
	struct kept_file *copy;

	*table = *table ?: intlist__new(NULL);
	node = *table ? intlist__findnew(*table, file->ino) : NULL;
	copy = node ? malloc(sizeof(*copy) + name_size) : NULL;
	if (!copy)
		return NULL;

	/* With this, intlist__delete() frees the entries too. */
	(*table)->rblist.node_delete = delete_node;
	*copy = *file;
	copy->name = memcpy(copy + 1, file->name, name_size);
	copy->next = node->priv;
	node->priv = copy;
	return copy;
}

void kept_files__remove_newest(struct machine *machine, u64 ino)
{
	struct int_node *node = intlist__find(machine->kept_files, ino);
	struct kept_file *file = node ? node->priv : NULL;

	if (file)
		node->priv = file->next;
	free(file);
}

bool kept_files__add_late(struct machine *machine, const struct kept_file *file)
{
	struct perf_sample sample = { .cpumode = PERF_RECORD_MISC_USER, .time = file->since };
	struct old_maps old = { .file = file };

	kept_files__add(&machine->kept_files, file);
	if (file->ino && build_id__is_defined(&file->bid))
		machine__for_each_thread(machine, old_maps__add_process, &old);
	/* Not during the walk, which holds the locks of the threads and their maps. */
	for (size_t i = 0; i < old.nr; i++)
		machine__process_mmap2_event(machine, (void *)&old.events[i], &sample);
	free(old.events);
	return old.nr;
}

/* In a pipe an entry comes late: perf may already have loaded the symbols of a newer file. */
static int dso__warn_if_replaced(struct dso *dso, void *arg)
{
	struct kept_file *file = arg;
	char name[PATH_MAX];
	bool is_replaced;
	struct stat st;
	int fd;

	if (dso__id(dso)->ino != file->ino || strcmp(dso__long_name(dso), file->name) ||
	    !dso__has_symbols(dso) || dso__build_id_equal(dso, &file->bid))
		return 0;

	fd = recorded_file__open(file->name, dso__nsinfo(dso));
	if (fd < 0)
		return 0;

	is_replaced = file->why_not == NOT_KEPT__CHANGED ||
		      fstat(fd, &st) || st.st_ino != file->ino;
	close(fd);
	if (is_replaced) {
		printable_name(name, file->name, sizeof(name));
		pr_warning("The names so far in %s may be wrong:\n", name);
		pr_warning("  another file has its path now, and a pipe tells that late.\n");
		pr_warning("  Record to a file.\n");
	}
	return is_replaced;
}

bool kept_files__decode(struct machine *machine, const char *name,
			const struct perf_record_header_build_id *entry)
{
	struct kept_file file = {};
	unsigned int why_not;
	int len = 0;

	if (sscanf(name, PREFIX "%n", &file.maj, &file.min, &file.ino, &file.generation,
		   &file.since, &file.offset, &file.size, &why_not, &len) != 8 || !len)
		return false;

	file.why_not = why_not < NOT_KEPT__NR ? why_not : NOT_KEPT__NONE;
	file.name = (char *)name + len;
	build_id__init(&file.bid, entry->data, min_t(u8, entry->size, BUILD_ID_SIZE));
	if (file.ino)
		dsos__for_each_dso(&machine->dsos, dso__warn_if_replaced, &file);
	kept_files__add_late(machine, &file);
	return true;
}

int kept_files__for_each(struct machine *machine, int (*fn)(union perf_event *entry, void *arg),
			 void *arg)
{
	union perf_event event;
	struct int_node *node;
	int err = 0;

	if (!machine->kept_files)
		return 0;

	intlist__for_each_entry(node, machine->kept_files) {
		for (struct kept_file *file = node->priv; file && !err; file = file->next) {
			if (kept_file__to_event(file, &event))
				err = fn(&event, arg);
		}
	}
	return err;
}

const struct kept_file *kept_files__find_map(struct machine *machine, struct map *map, u64 time)
{
	const struct build_id *bid = dso__bid(map__dso(map));
	struct perf_record_mmap2 event;
	struct int_node *node;

	if (!machine->kept_files)
		return NULL;

	if (!build_id__is_defined(bid)) {
		map__to_event(map, /*pid=*/0, &event);
		return kept_files__find(machine, &event, time);
	}

	intlist__for_each_entry(node, machine->kept_files) {
		for (const struct kept_file *file = node->priv; file; file = file->next) {
			if (file->bid.size == bid->size &&
			    !memcmp(file->bid.data, bid->data, bid->size))
				return file;
		}
	}
	return NULL;
}

bool kept_files__have_table_alone(struct perf_session *session)
{
	struct evsel *evsel;

	evlist__for_each_entry(session->evlist, evsel) {
		if (evsel->core.attr.build_id)
			return session->machines.host.kept_files;
	}
	return false;
}

bool kept_files__are_all_to_record(struct perf_session *session)
{
	return session->data && perf_data__is_write(session->data) &&
	       kept_files__have_table_alone(session);
}
