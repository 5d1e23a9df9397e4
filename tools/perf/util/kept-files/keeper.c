// SPDX-License-Identifier: GPL-2.0
/*
 * Follow which files the processes of perf record map and run, while those can be opened.
 *
 *	struct process --> struct mapping --> struct tracked_file, which has a job
 *	                                        |
 *	keep.c          is the file lost? Should it be held, or copied in advance?
 *	held.c, copy.c  do that, and put the copy into cache.c
 *	table.c         how a report finds the copy for an mmap event
 *	versions.c      how it knows the file from others with its build id
 *
 * The first half of this file is about files, the second about processes. All of it runs under
 * the process table's lock, which a job drops while it touches a file.
 */
#include "keeper.h"

#include <stdlib.h>
#include <string.h>
#include <linux/hash.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/time64.h>
#include <linux/zalloc.h>

#include "cache.h"
#include "debug.h"
#include "event.h"
#include "header.h"
#include "intlist.h"
#include "keep.h"
#include "map-kind.h"
#include "names-record.h"
#include "session.h"
#include "strlist.h"
#include "time-utils.h"
#include "versions.h"
#include "watch/process-table.h"
#include "watch/watch.h"

#define MAX_MAPPINGS	4096
/* Per process. A JIT can have a memfd for each function, and each search reads all maps. */
#define MAX_SEARCHES	16
#define NR_SEARCH_COUNTS 256
#define EVENT_HASH_BITS	12
/* The time between two sweeps grows with the number of files, which bounds their cost. */
#define MIN_SWEEP_NS	(100 * NSEC_PER_MSEC)
#define NS_PER_FILE	(4 * NSEC_PER_MSEC)
#define IDLE_SWEEP_NS	(5ULL * NSEC_PER_SEC)

/**
 * struct tracked_file - A file that recorded processes map.
 *
 * The process table's lock guards all, but for @state while the file has a job.
 */
struct tracked_file {
	/** @state: The job works on this, unlocked. @published: A copy after its last turn. */
	struct keep_state state, published;
	struct file_keeper *keeper;
	struct list_head node;
	/** @event_node: In the keeper's by_event, newest first. An alias is not in there. */
	struct hlist_node event_node;
	/** @may_be_older: An older file had the same event, and the two must be compared. */
	bool may_be_older;
	/** @is_later: They differed. @has_sent_version: To this perf.data. */
	bool is_later, has_sent_version;
	/** @same_as: If they proved equal, the older file. This alias counts as a mapping of it. */
	struct tracked_file *same_as;
	/** @via: The mapping through which the job opens the file. */
	struct file_access via;
	int nr_mappings;
	bool is_hit;
	/** @is_recent: Unmapped since the last --switch-output, so the next file may need it. */
	bool is_recent;
	/** @is_ambiguous: Another file has the same events, and those have no times. */
	bool is_ambiguous;

	struct job job;
	/** @has_job: @job is queued or running. @is_due: It needs a turn after this one. */
	bool has_job, is_due;
	/** @is_last_chance, @must_make_room: See keep_request. */
	bool is_last_chance, must_make_room;
	/** @awaited_node, @awaited_since: Samples after this time need that turn. */
	struct list_head awaited_node;
	u64 awaited_since;
	/** @turn_clock: rdclock() when its job was queued, or last finished a turn. */
	u64 turn_clock;
	/** @piped_reason: why_not of the last entry sent to the pipe, or NOT_KEPT__NR. */
	enum not_kept piped_reason;
};

struct mapping {
	struct tracked_file *file;
	u64 start, end;
	bool is_hit;
};

struct process {
	/* The newest is last. */
	struct mapping *mappings;
	int nr_mappings;
	/* is_all_hit: A sample may have had any address, so all mappings count as hit. */
	bool is_sampled, is_all_hit;
};

struct file_keeper {
	struct process_client client;
	struct process_table *table;
	struct outbox *outbox;
	bool is_pipe, has_cache, has_times, counts_all;

	struct worker worker;
	struct list_head files;
	/* The files whose next turn may send their version. */
	struct list_head awaited;
	/* The time of the last tick, and whether a perf.data has ended since. */
	u64 now;
	bool is_new_output;
	struct hlist_head by_event[1 << EVENT_HASH_BITS];
	/* The paths of lost files. Other files with such a path are lost too. */
	struct strlist *lost_paths;
	/* A hash by pid: the searches of a process that found no ELF file, or are under way. */
	struct search_count {
		pid_t pid;
		int nr;
	} searches[NR_SEARCH_COUNTS];

	u64 last_sweep, sweep_period;
	/* The table was idle at the last sweep. */
	bool was_idle;
	/* How often keeper__is_ready() has examined all files for the perf.data that is ending. */
	int nr_last_rounds;

	/* The table that perf-watch leaves for the main thread when a perf.data ends. */
	struct intlist *entries;
	/* The entries that deserve a warning. */
	const struct kept_file *first_failed;
	int nr_failed;
};

/* @file, or the file that it is an alias of. */
static struct tracked_file *tracked_file__real(struct tracked_file *file)
{
	while (file->same_as)
		file = file->same_as;
	return file;
}

static void tracked_file__unmap(struct tracked_file *file)
{
	file->nr_mappings--;
	file->is_recent = true;
}

/* The hash and the comparison use only what the first event said, which no job changes. */
static u32 held_file__hash(const struct held_file *file)
{
	u64 key = file->id.ino;

	if (file->has_event_id)
		memcpy(&key, file->id.bid.data, sizeof(key));
	return hash_64(key ^ file->pgoff << 20, EVENT_HASH_BITS);
}

/* The first file, from @node on, that had the same mmap event as @b. */
static struct tracked_file *find_same_event(struct hlist_node *node, const struct held_file *b)
{
	struct tracked_file *file = hlist_entry_safe(node, struct tracked_file, event_node);

	hlist_for_each_entry_from(file, event_node) {
		const struct held_file *a = &file->published.file;

		if (a->id.ino == b->id.ino && a->id.generation == b->id.generation &&
		    a->id.maj == b->id.maj && a->id.min == b->id.min && a->pgoff == b->pgoff &&
		    !strcmp(a->path, b->path) &&
		    (a->id.ino || !memcmp(a->id.bid.data, b->id.bid.data, BUILD_ID_SIZE)))
			break;
	}
	return file;
}

static void tracked_file__send_version(struct tracked_file *file)
{
	const struct held_file *held = &file->published.file;
	struct file_version version = {
		.maj = held->id.maj, .min = held->id.min, .ino = held->id.ino,
		.generation = held->id.generation, .print = held->id.print,
		.since = file->is_later && file->keeper->has_times ? held->id.since : 0,
	};
	struct names_writer out;

	if (file->has_sent_version || !fingerprint__is_defined(&version.print))
		return;

	if (!build_id__is_own(&held->id.bid))
		version.bid = held->id.bid;
	outbox__add_names(file->keeper->outbox, file_version__to_event(&version, held->path, &out));
	file->has_sent_version = true;
}

/* Queue the job of @file, which does whatever the file needs now. */
static void tracked_file__examine(struct tracked_file *file)
{
	file->is_due = true;
	if (file->published.is_finished)
		return;

	if ((file->may_be_older || (file->is_hit && !file->published.has_tried_print)) &&
	    list_empty(&file->awaited_node)) {
		file->awaited_since = file->keeper->now;
		list_add_tail(&file->awaited_node, &file->keeper->awaited);
	}
	if (file->has_job)
		return;

	file->has_job = true;
	file->turn_clock = rdclock();
	worker__add(&file->keeper->worker, &file->job);
}

static bool tracked_file__free(struct job *job)
{
	struct tracked_file *file = container_of(job, struct tracked_file, job);

	keep_state__exit(&file->state);
	free(file);
	return false;
}

static void tracked_file__delete(struct tracked_file *file)
{
	if (file->same_as)
		tracked_file__unmap(file->same_as);
	else
		hlist_del(&file->event_node);
	list_del(&file->node);

	/* Leave it to the worker: closing the last descriptor of a large file can take long. */
	file->job.run = tracked_file__free;
	if ((file->published.file.handle >= 0 || file->published.copy) &&
	    !file->keeper->table->is_closed)
		worker__add(&file->keeper->worker, &file->job);
	else
		tracked_file__free(&file->job);
}

static int *keeper__nr_searches(struct file_keeper *keeper, pid_t pid)
{
	struct search_count *count = &keeper->searches[pid % NR_SEARCH_COUNTS];

	if (count->pid != pid)
		*count = (struct search_count){ .pid = pid };
	return &count->nr;
}

static struct keep_request tracked_file__take_request(struct tracked_file *file)
{
	const struct held_file *held = &file->published.file;
	struct file_keeper *keeper = file->keeper;
	struct keep_request request = {
		.via = file->via,
		.has_cache = keeper->has_cache,
		.is_hit = file->is_hit,
		.is_later = file->may_be_older || file->is_later,
		.path_is_shared = strlist__has_entry(keeper->lost_paths, held->path),
		.must_make_room = file->must_make_room && !file->nr_mappings,
		.is_last_chance = file->is_last_chance,
	};

	request.via.may_search = held->has_event_id ||
				 *keeper__nr_searches(keeper, file->via.pid) < MAX_SEARCHES;
	request.via.may_use_path = file->is_last_chance || request.must_make_room;
	file->is_due = false;
	return request;
}

/*
 * Is @new the same file as @old? Equal events do not prove it: the file may have been rewritten,
 * and its inode number, or even the device number, may have been reused.
 */
static bool keep_state__is_same_file(struct keep_state *new, const struct keep_state *old,
				     bool old_is_mapped, const struct keep_request *request)
{
	struct held_file *file = &new->file;
	struct stat st;

	new->is_on_fuse = old->is_on_fuse;
	file->path_is_pinned = old->file.path_is_pinned;
	if (keep_state__must_leave_alone(new, request))
		return true;
	if (old->file.was_opened && !map_name__is_deleted(file->path) &&
	    held_file__may_use_path(file, &request->via) && !stat(file->path, &st) &&
	    held_file__is(&old->file, &st))
		return true;

	if (held_file__is_mapped(file, &request->via))
		held_file__identify(file, &request->via);
	if (!file->was_opened)
		return old_is_mapped;
	if (file_part__is_identical(&old->file.part, &file->part))
		return file->has_event_id || held_file__is(&old->file, &file->part.st);
	return old_is_mapped && held_file__is(&old->file, &file->part.st);
}

/* Returns whether @file has become an alias of the older file. Drops the lock for the I/O. */
static bool tracked_file__compare(struct tracked_file *file, const struct keep_request *request,
				  struct process_table *table)
	EXCLUSIVE_LOCKS_REQUIRED(table->lock)
{
	struct tracked_file *old = find_same_event(file->event_node.next, &file->published.file);
	bool is_same, old_is_mapped;
	struct keep_state old_state;

	file->may_be_older = false;
	if (!old)
		return false;

	old_state = old->published;
	/* The count keeps old alive while unlocked, and stays if file becomes its alias. */
	old_is_mapped = old->nr_mappings++;
	mutex_unlock(&table->lock);
	is_same = keep_state__is_same_file(&file->state, &old_state, old_is_mapped, request);
	if (is_same)
		held_file__release(&file->state.file);
	mutex_lock(&table->lock);

	/* Keep what mountinfo has told, as that is too slow to read for each mapping of a file. */
	if (is_same && !old->has_job && old->state.file.was_opened) {
		if (old->state.is_on_fuse < 0 && !file->state.is_on_fuse)
			old->state.is_on_fuse = 0;
		if (old->state.file.path_is_pinned < 0)
			old->state.file.path_is_pinned = file->state.file.path_is_pinned;
		old->published = old->state;
	}

	if (!is_same) {
		old->nr_mappings--;
		file->is_later = true;
		file->is_ambiguous = !file->keeper->has_times && !old_state.file.has_event_id;
		old->is_ambiguous |= file->is_ambiguous;
		return false;
	}

	hlist_del(&file->event_node);
	file->same_as = old;
	old = tracked_file__real(old);
	if (file->is_hit || !old->via.pid)
		old->via = file->via;
	if (file->is_hit && (!old->is_hit || old->published.is_lost)) {
		old->is_hit = true;
		old->is_last_chance |= file->is_last_chance;
		tracked_file__examine(old);
		old->awaited_since = min(old->awaited_since, file->awaited_since);
	}
	if (file->is_hit)
		tracked_file__send_version(old);
	return true;
}

static void tracked_file__send_entry(struct tracked_file *file)
{
	struct kept_file entry;
	union perf_event event;

	if (keep_state__get_entry(&file->published, /*is_ambiguous=*/false, &entry) &&
	    entry.why_not != file->piped_reason && kept_file__to_event(&entry, &event))
		outbox__add_names(file->keeper->outbox, &event);
	file->piped_reason = entry.why_not;
}

/* Does this turn take one of the searches of its process, unless it finds an ELF file? */
static bool held_file__is_searched(const struct held_file *held, const struct keep_request *request)
{
	return request->via.pid && request->via.may_search && !held->is_readable &&
	       map_name__is_deleted(held->path) && !build_id__is_defined(&held->id.bid);
}

static void tracked_file__publish(struct tracked_file *file, const struct keep_request *request)
{
	const struct held_file *held = &file->state.file;
	struct file_keeper *keeper = file->keeper;

	if (held_file__is_searched(held, request)) {
		pr_debug("Searched in vain for an ELF file behind %s\n", held->path);
		++*keeper__nr_searches(keeper, request->via.pid);
	}
	/* The process has used up its searches. Most such files are a JIT's, so do not warn. */
	if (!request->via.may_search && !held->is_readable) {
		file->state.is_lost = false;
		file->state.is_finished = true;
	}

	file->published = file->state;
	tracked_file__send_version(file);
	if (file->published.is_lost && keeper->has_cache &&
	    (file->published.is_copying || (file->published.is_finished && !held->id.why_not)))
		WRITE_ONCE(keeper->table->copy_clock, rdclock());
	if (file->published.is_lost)
		strlist__add(keeper->lost_paths, held->path);
	if (file->published.is_lost && !file->published.is_copying && keeper->is_pipe)
		tracked_file__send_entry(file);
}

static bool tracked_file__run(struct job *job)
{
	struct tracked_file *file = container_of(job, struct tracked_file, job);
	struct process_table *table = file->keeper->table;
	struct keep_request request;
	bool has_more = false;

	mutex_lock(&table->lock);
	request = tracked_file__take_request(file);
	if (!table->is_closed &&
	    !(file->may_be_older && tracked_file__compare(file, &request, table))) {
		/* Other jobs run meanwhile, so count the search before it proves to be in vain. */
		bool is_searched = held_file__is_searched(&file->state.file, &request);

		if (is_searched)
			++*keeper__nr_searches(file->keeper, request.via.pid);
		mutex_unlock(&table->lock);
		has_more = keep_state__step(&file->state, &request);
		mutex_lock(&table->lock);
		if (is_searched)
			--*keeper__nr_searches(file->keeper, request.via.pid);
		tracked_file__publish(file, &request);
		has_more |= file->is_due && !file->published.is_finished;
	}
	if (!has_more || file->published.has_tried_print)
		list_del_init(&file->awaited_node);
	file->has_job = has_more;
	/* The end of a perf.data waits for a turn that is due, or for a lost file's whole copy. */
	file->is_last_chance &= has_more && (file->published.is_lost || file->is_due);
	file->must_make_room &= has_more;
	file->turn_clock = rdclock();
	mutex_unlock(&table->lock);
	return has_more;
}

/* The file behind @event, or NULL. It may later turn out to be an alias of an older one. */
static struct tracked_file *keeper__findnew_file(struct file_keeper *keeper,
						 const struct perf_record_mmap2 *event, u64 time)
{
	struct tracked_file *old, *file = zalloc(sizeof(*file));
	struct hlist_head *head;

	if (!file || !keep_state__init(&file->state, event, time)) {
		free(file);
		return NULL;
	}
	head = &keeper->by_event[held_file__hash(&file->state.file)];
	old = find_same_event(head->first, &file->state.file);

	/* Reuse the old file if it cannot be compared, but has the build id or is still mapped. */
	if (old && !old->published.file.is_readable &&
	    (old->nr_mappings || old->published.file.has_event_id)) {
		tracked_file__free(&file->job);
		return old;
	}

	file->published = file->state;
	file->keeper = keeper;
	file->job.run = tracked_file__run;
	file->piped_reason = NOT_KEPT__NR;
	file->may_be_older = old;
	INIT_LIST_HEAD(&file->awaited_node);
	hlist_add_head(&file->event_node, head);
	list_add_tail(&file->node, &keeper->files);
	return file;
}

/* Examine the files that may have lost their paths, and return how many. Drop unused files. */
static int keeper__sweep(struct file_keeper *keeper)
{
	bool is_short = kept_files__are_short_of_room();
	struct tracked_file *file, *next;
	int nr = 0;

	list_for_each_entry_safe(file, next, &keeper->files, node) {
		const struct keep_state *published = &file->published;
		bool is_held = published->file.handle >= 0;
		bool may_get_lost = !file->same_as && !published->is_finished &&
				    !published->is_safe &&
				    (file->nr_mappings || is_held || (is_short && published->copy));

		if (file->has_job)
			continue;

		if (!file->nr_mappings && (!file->is_hit || file->same_as)) {
			tracked_file__delete(file);
		} else if (file->is_hit ? may_get_lost : is_held) {
			/* With no hit, it may be deleted and unmapped: munmap() has no event. */
			file->must_make_room = file->is_hit && is_short;
			tracked_file__examine(file);
			nr++;
		}
	}
	return nr;
}

/* Make @mapping the one through which its file is opened. Returns that file. */
static struct tracked_file *mapping__use(const struct mapping *mapping, pid_t pid)
{
	struct tracked_file *file = tracked_file__real(mapping->file);

	file->via = (struct file_access){
		.pid = pid, .start = mapping->start, .end = mapping->end,
	};
	return file;
}

static void mapping__hit(struct mapping *mapping, pid_t pid)
{
	struct tracked_file *file;
	bool is_first;

	if (mapping->is_hit)
		return;

	file = mapping__use(mapping, pid);
	is_first = !file->is_hit;
	mapping->is_hit = true;
	file->is_hit = true;
	tracked_file__send_version(file);
	/* Try again if an earlier process exited too soon, or was out of reach. */
	if (is_first || file->published.is_lost ||
	    (!file->published.is_safe && file->published.file.handle < 0))
		tracked_file__examine(file);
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
	struct search_count *count = &to_keeper(client)->searches[watched->pid % NR_SEARCH_COUNTS];
	struct process *process = watched->client_data[client->id];

	for (int i = 0; process && i < process->nr_mappings; i++) {
		struct tracked_file *file = process->mappings[i].file;

		tracked_file__unmap(file);
		if (tracked_file__real(file)->via.pid == watched->pid)
			tracked_file__real(file)->via.pid = 0;
	}
	if (count->pid == watched->pid)
		count->nr = 0;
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
		if ((new->start <= mappings[i].start && mappings[i].end <= new->end) ||
		    !tracked_file__real(mappings[i].file)->published.file.is_elf)
			tracked_file__unmap(mappings[i].file);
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

	if ((verdict != VERDICT__FILE && verdict != VERDICT__FILE_OR_JIT) ||
	    event->filename[0] != '/' || (!has_build_id && !event->ino))
		return;

	/* A JIT's memfds must leave room for the libraries. */
	process = process__findnew(client, watched);
	if (!process || process->nr_mappings >= MAX_MAPPINGS / (verdict == VERDICT__FILE ? 1 : 2))
		return;

	mapping.file = keeper__findnew_file(keeper, event, time);
	if (!mapping.file || !process__add(process, &mapping))
		return;

	if (process->is_all_hit || keeper->counts_all)
		mapping__hit(&process->mappings[process->nr_mappings - 1], event->pid);
	/* Old processes, whose events have time 0, are seldom sampled. Wait for a sample. */
	if (mapping.file->may_be_older ||
	    (!mapping.file->published.file.was_opened &&
	     (time || process->is_sampled || map_name__is_deleted(event->filename))))
		tracked_file__examine(mapping__use(&mapping, event->pid));
}

static void keeper__ran(struct process_client *client, struct watched_process *watched, u64 ip)
{
	struct process *process = watched->client_data[client->id];

	if (!process || process->is_all_hit)
		return;

	for (int i = process->nr_mappings - 1; i >= 0; i--) {
		struct mapping *mapping = &process->mappings[i];

		if (!ip || (mapping->start <= ip && ip < mapping->end)) {
			mapping__hit(mapping, watched->pid);
			if (ip)
				break;
		}
	}
	process->is_all_hit = !ip;

	/* At the first sample, hold the other files: they may be deleted before they are hit. */
	for (int i = 0; !process->is_sampled && i < process->nr_mappings; i++) {
		struct tracked_file *file = tracked_file__real(process->mappings[i].file);

		if (!file->is_hit && !file->published.file.was_opened)
			tracked_file__examine(mapping__use(&process->mappings[i], watched->pid));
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

static void keeper__exited(struct process_client *client, struct watched_process *watched)
{
	struct process *process = watched->client_data[client->id];
	bool has_threads = false;

	/* The table will not report samples of the remaining threads, so assume hits. */
	for (int i = 0; process && !process->is_all_hit && i < process->nr_mappings; i++) {
		struct tracked_file *file = tracked_file__real(process->mappings[i].file);
		const struct held_file *held = &file->published.file;
		/* The job of a deleted file may have a handle that is not published. */
		bool is_held = held->handle >= 0 ||
			       (file->has_job && map_name__is_deleted(held->path));

		if (file->is_hit || !is_held)
			continue;

		has_threads = has_threads || proc__has_other_threads(watched->pid);
		if (!has_threads)
			break;
		file->is_hit = true;
	}
	keeper__forget(client, watched);
}

/* The process through which a file was last opened may be gone, while others still map it. */
static void keeper__find_mappings(struct file_keeper *keeper)
{
	struct watched_process *watched;

	list_for_each_entry(watched, &keeper->table->all, node) {
		struct process *process = watched->client_data[keeper->client.id];

		for (int i = 0; process && i < process->nr_mappings; i++) {
			if (!tracked_file__real(process->mappings[i].file)->via.pid)
				mapping__use(&process->mappings[i], watched->pid);
		}
	}
}

static enum watch_pace keeper__tick(struct process_client *client, u64 now)
{
	struct file_keeper *keeper = to_keeper(client);
	bool is_idle = keeper->table->is_idle;
	struct tracked_file *file;

	/* Samples that came during a switch are in the new perf.data, and are not told again. */
	if (keeper->is_new_output) {
		keeper->is_new_output = false;
		list_for_each_entry(file, &keeper->files, node) {
			if (file->is_hit && !file->same_as)
				tracked_file__send_version(file);
		}
	}

	/* A reader needs a file's version before it loads the symbols. */
	keeper->now = now;
	list_for_each_entry(file, &keeper->awaited, awaited_node) {
		if (rdclock() - file->turn_clock < END_WAIT_NS)
			process_table__hold_after(keeper->table, file->awaited_since);
	}

	/* A sweep wakes the worker, so there are few while nothing happens. */
	if (rdclock() - keeper->last_sweep <
	    (is_idle && keeper->was_idle ? IDLE_SWEEP_NS : keeper->sweep_period))
		return PACE__ANY;

	keeper__find_mappings(keeper);
	keeper->sweep_period = MIN_SWEEP_NS + (u64)keeper__sweep(keeper) * NS_PER_FILE;
	keeper->last_sweep = rdclock();
	keeper->was_idle = is_idle;
	return PACE__ANY;
}

/* Is the last job of a file unfinished? One with no turn since @clock is stalled, not busy. */
static bool keeper__is_busy(struct file_keeper *keeper, u64 clock)
{
	struct tracked_file *file;

	list_for_each_entry(file, &keeper->files, node) {
		if (file->has_job && file->is_last_chance && file->turn_clock >= clock)
			return true;
	}
	return false;
}

static bool keeper__is_ready(struct process_client *client, const struct file_end *end)
{
	struct file_keeper *keeper = to_keeper(client);
	struct tracked_file *file;

	if (READ_ONCE(end->skips_copies))
		return true;

	/* Two rounds: the first fills lost_paths, which can make more files lost. */
	while (!keeper__is_busy(keeper, end->is_switch ? rdclock() - SWITCH_WAIT_NS : 0)) {
		if (keeper->nr_last_rounds == 2)
			return true;

		keeper->nr_last_rounds++;
		keeper__find_mappings(keeper);
		list_for_each_entry(file, &keeper->files, node) {
			if (file->is_hit && !file->same_as) {
				file->is_last_chance = true;
				tracked_file__examine(file);
			}
		}
	}
	return false;
}

/* A program that runs for a few milliseconds is always missed. Leave that to the report. */
static bool kept_file__needs_warning(const struct kept_file *entry)
{
	return entry->why_not && entry->why_not != NOT_KEPT__NO_CACHE &&
	       entry->why_not != NOT_KEPT__GONE &&
	       (entry->why_not != NOT_KEPT__PRIVILEGE || build_id__is_defined(&entry->bid));
}

static void keeper__end_file(struct process_client *client)
{
	struct file_keeper *keeper = to_keeper(client);
	struct tracked_file *file, *next;

	list_for_each_entry_safe(file, next, &keeper->files, node) {
		const struct kept_file *added = NULL;
		struct kept_file entry;

		if (file->published.is_lost &&
		    keep_state__get_entry(&file->published, file->is_ambiguous, &entry))
			added = kept_files__add(&keeper->entries, &entry);
		if (added && kept_file__needs_warning(added) && !keeper->nr_failed++)
			keeper->first_failed = added;

		/* The next perf.data tells of what is mapped by events that have no time. */
		file->has_sent_version = false;
		file->is_later &= !file->nr_mappings;
		if (!file->nr_mappings && !file->has_job && !file->is_recent)
			tracked_file__delete(file);
		else
			file->is_recent = false;
	}
	keeper->nr_last_rounds = 0;
	keeper->is_new_output = true;
}

void file_keeper__add_entries(struct file_keeper *keeper, struct perf_session *session)
{
	char name[PATH_MAX];

	if (!keeper)
		return;

	if (keeper->nr_failed) {
		enum not_kept why = keeper->first_failed->why_not;

		printable_name(name, keeper->first_failed->name, sizeof(name));
		pr_warning("Could not keep %d ELF file(s), whose symbols may be missing.",
			   keeper->nr_failed);
		pr_warning(" The first is\n%s:\n  %s.\n  %s.\n", name, not_kept__reasons[why].cause,
			   not_kept__reasons[why].remedy);
	}
	if (keeper->entries && !keeper->is_pipe)
		perf_header__set_feat(&session->header, HEADER_BUILD_ID);

	intlist__delete(session->machines.host.kept_files);
	session->machines.host.kept_files = keeper->entries;
	keeper->entries = NULL;
	keeper->nr_failed = 0;
}

static void keeper__delete(struct process_client *client)
{
	struct file_keeper *keeper = to_keeper(client);

	/* Newest first, as an alias refers to an older file. */
	while (!list_empty(&keeper->files))
		tracked_file__delete(list_last_entry(&keeper->files, struct tracked_file, node));
	intlist__delete(keeper->entries);
	strlist__delete(keeper->lost_paths);
	free(keeper);
}

struct file_keeper *file_keeper__new(struct record_watch *watch,
				     const struct file_keeper_opts *opts)
{
	struct file_keeper *keeper = watch && opts->has_build_ids ? zalloc(sizeof(*keeper)) : NULL;

	if (!keeper)
		return NULL;

	keeper->client = (struct process_client){
		.mapped = keeper__mapped,
		.execed = keeper__forget,
		.forked = keeper__forked,
		.ran = keeper__ran,
		.exited = keeper__exited,
		.tick = keeper__tick,
		.is_ready = keeper__is_ready,
		.end_file = keeper__end_file,
		.forget = keeper__forget,
		.delete = keeper__delete,
	};
	keeper->table = record_watch__table(watch);
	keeper->has_times = record_watch__has_times(watch);
	keeper->counts_all = opts->counts_all;
	keeper->outbox = record_watch__outbox(watch);
	keeper->is_pipe = opts->is_pipe;
	keeper->has_cache = opts->caches_build_ids && strcmp(buildid_dir, "/dev/null");
	INIT_LIST_HEAD(&keeper->files);
	INIT_LIST_HEAD(&keeper->awaited);
	keeper->lost_paths = strlist__new(NULL, NULL);
	if (!keeper->lost_paths) {
		free(keeper);
		return NULL;
	}

	kept_cache__init();
	kept_descriptors__init();
	process_table__add_worker(keeper->table, &keeper->worker, "perf-copy-files");
	process_table__add_client(keeper->table, &keeper->client);
	return keeper;
}
