// SPDX-License-Identifier: GPL-2.0
/*
 * Decide what one file needs, so that its samples keep their names.
 *
 * A sampled file that its path no longer leads to is "lost", and is copied into the cache. It
 * makes no difference whether it was deleted, replaced or unmounted, or is a memfd, in a container
 * or in an archive. A file that is still at its path may be lost after its process has exited,
 * when it is too late to open it. So, depending on where the file is:
 *
 *	on the recording's file system	it is held, which costs nothing
 *	old, and on a pinned mount	it is left alone, as a system's programs are
 *	anywhere else			it is copied in advance, and the copy is dropped
 *					if the file stays
 */
#include "keep.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <linux/magic.h>

#include "cache.h"
#include "debug.h"
#include "map-kind.h"
#include "watch/mounts.h"

/* A file younger than this many seconds may be a temporary one, such as a test program. */
#define MAX_NEW_AGE 3600

bool keep_state__init(struct keep_state *state, const struct perf_record_mmap2 *event, u64 time)
{
	*state = (struct keep_state){ .is_on_fuse = -1 };
	return held_file__init(&state->file, event, time);
}

static void keep_state__release(struct keep_state *state)
{
	held_file__release(&state->file);
	file_copy__put(state->copy);
	state->copy = NULL;
}

void keep_state__exit(struct keep_state *state)
{
	keep_state__release(state);
	held_file__exit(&state->file);
}

/*
 * A thread that waits for a FUSE server cannot be killed, and keeps perf from exiting. So touch
 * a file on FUSE only if stock perf would read it too, at the end of the recording.
 */
bool keep_state__must_leave_alone(struct keep_state *state, const struct keep_request *request)
{
	if (request->has_cache && request->is_hit)
		return false;

	if (state->is_on_fuse < 0)
		state->is_on_fuse = path__is_on_fuse(state->file.path, request->via.pid);
	return state->is_on_fuse;
}

static bool keep_state__is_cached(const struct keep_state *state)
{
	return kept_cache__has(&state->file.id.bid, &state->file.id.print);
}

/* Could a later try, or one through another process, succeed? */
static bool not_kept__is_temporary(enum not_kept why)
{
	return why == NOT_KEPT__GONE || why == NOT_KEPT__PRIVILEGE || why == NOT_KEPT__NOT_HELD ||
	       why == NOT_KEPT__LEASED;
}

static void keep_state__check_path(struct keep_state *state, const struct keep_request *request)
{
	struct held_file *file = &state->file;
	bool is_at_path;

	if (map_name__is_deleted(file->path)) {
		state->is_lost = true;
	} else if (held_file__may_use_path(file, &request->via)) {
		is_at_path = held_file__is_at_path(file);
		state->is_lost |= !is_at_path || (request->path_is_shared && !file->has_event_id);
		state->path_has_other = !is_at_path && !access(file->path, F_OK);
	}
}

static bool keep_state__needs_copy_in_advance(const struct keep_state *state,
					      const struct keep_request *request)
{
	const struct held_file *file = &state->file;
	bool is_new = file->seen_at.tv_sec - file->part.st.st_ctim.tv_sec < MAX_NEW_AGE;
	/* Once a library is deleted, only root can get it from its process. */
	bool cannot_wait_for_sample = geteuid() && file->part.fs_type == TMPFS_MAGIC;

	return request->has_cache && file->is_readable && !file->may_be_held &&
	       (is_new || !file->is_on_pinned_mount) && (request->is_hit || cannot_wait_for_sample);
}

/* Returns what file_copy__step() does. */
static int keep_state__read(struct keep_state *state, const struct keep_request *request,
			    enum copy_goal goal)
{
	struct held_file *file = &state->file;
	int ret = -ENOMEM;

	state->copy = state->copy ?: file_copy__get(file);
	if (state->copy)
		ret = file_copy__step(state->copy, goal, file, &request->via);
	state->is_copying = ret > 0;
	return ret;
}

/* Returns 1 if another step is needed, 0 when done, or a negative errno. */
static int keep_state__store(struct keep_state *state, const struct keep_request *request)
{
	struct kept_file *id = &state->file.id;
	int ret = request->has_cache ? keep_state__read(state, request, COPY__TO_KEEP) : 0;

	/* With no copy, an own id can still find the file in the cache, or back at its path. */
	if (!build_id__is_defined(&id->bid) &&
	    (ret == -EFBIG || ret == -ENOSPC || (!request->has_cache && state->path_has_other)) &&
	    keep_state__read(state, request, COPY__ID_ONLY) > 0)
		return 1;

	file_copy__get_own_id(state->copy, &id->bid);
	if (ret || !request->has_cache)
		return ret;
	return file_copy__keep(state->copy, id);
}

/* A step for a lost file. Returns whether there is more to do. */
static bool keep_state__keep(struct keep_state *state, const struct keep_request *request)
{
	struct held_file *file = &state->file;
	struct kept_file *id = &file->id;
	int ret;

	/* The copy may have been finished for another process's file with the same bytes. */
	file_copy__get_own_id(state->copy, &id->bid);

	if (file->is_readable && !keep_state__is_cached(state)) {
		ret = keep_state__store(state, request);
		if (ret > 0)
			return true;

		/* The build id is still right if the file was only touched, so start over. */
		if (ret == -ESTALE && build_id__is_defined(&id->bid) &&
		    held_file__update_part(file, &request->via)) {
			file_copy__put(state->copy);
			state->copy = NULL;
			return true;
		}
		id->why_not = not_kept__from_errno(ret, ret == -ESTALE ? NOT_KEPT__CHANGED :
							 NOT_KEPT__GONE);
	}
	if (keep_state__is_cached(state))
		id->why_not = NOT_KEPT__NONE;
	else if (!request->has_cache)
		id->why_not = NOT_KEPT__NO_CACHE;

	state->is_finished = !not_kept__is_temporary(id->why_not);
	if (state->is_finished || request->must_make_room)
		keep_state__release(state);
	pr_debug("Keeping %s: %s\n", id->name, not_kept__reasons[id->why_not].cause ?: "done");
	return false;
}

static bool keep_state__must_identify(const struct keep_state *state,
				      const struct keep_request *request)
{
	const struct held_file *file = &state->file;

	if (!file->is_readable)
		return not_kept__is_temporary(file->id.why_not) &&
		       (request->is_hit || held_file__is_mapped(file, &request->via));

	/* Try again to hold a file for which there was no descriptor to spare. */
	return file->may_be_held && file->handle < 0 && !state->is_safe && !state->is_lost &&
	       !kept_files__are_short_of_room() && held_file__is_mapped(file, &request->via);
}

bool keep_state__step(struct keep_state *state, const struct keep_request *request)
{
	struct held_file *file = &state->file;
	bool was_copying = state->is_copying;
	struct stat st;

	state->is_copying = false;
	if (state->is_finished || keep_state__must_leave_alone(state, request))
		return false;

	if (keep_state__must_identify(state, request))
		held_file__identify(file, &request->via);
	if (!file->is_elf) {
		state->is_lost = false;
		state->is_finished = true;
		return false;
	}

	if (file->is_readable && (request->is_hit || request->is_later) &&
	    !state->has_tried_print) {
		state->has_tried_print = true;
		held_file__take_fingerprint(file, &request->via);
	}

	/* With a build id in the events, there is no more to do unless a copy is needed. */
	if (file->has_event_id && request->is_hit && !state->is_lost &&
	    (!request->has_cache || keep_state__is_cached(state))) {
		state->is_finished = file->is_readable || !not_kept__is_temporary(file->id.why_not);
		keep_state__release(state);
		return false;
	}

	/* Free the space of a file that was deleted and unmapped without being sampled. */
	if (!request->is_hit && !fstat(file->handle, &st) && !st.st_nlink &&
	    held_file__is_unmapped(file, &request->via))
		keep_state__release(state);

	if (request->is_hit && (!was_copying || (request->is_last_chance && !state->is_lost)))
		keep_state__check_path(state, request);
	if (state->is_lost)
		return keep_state__keep(state, request);

	state->is_safe = request->has_cache ? keep_state__is_cached(state) :
					      build_id__is_defined(&file->id.bid);
	if (state->is_safe || request->must_make_room)
		keep_state__release(state);
	else if (request->is_last_chance)
		state->is_copying = was_copying;
	else if (keep_state__needs_copy_in_advance(state, request))
		keep_state__read(state, request, COPY__IN_ADVANCE);
	return state->is_copying;
}

bool keep_state__get_entry(const struct keep_state *state, bool is_ambiguous,
			   struct kept_file *entry)
{
	*entry = state->file.id;
	if (is_ambiguous)
		entry->why_not = NOT_KEPT__CHANGED;
	else if (state->is_copying)
		entry->why_not = NOT_KEPT__NO_TIME;

	/* Make up an id that no file has, or a report would use the other file's symbols. */
	if (is_ambiguous || (state->path_has_other && !build_id__is_defined(&entry->bid))) {
		memset(&entry->bid, 0, sizeof(entry->bid));
		own_id__add(&entry->bid, entry, offsetof(struct kept_file, why_not));
	}
	return !state->file.has_event_id || entry->why_not;
}
