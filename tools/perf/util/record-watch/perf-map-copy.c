// SPDX-License-Identifier: GPL-2.0
/* Copy a perf map as it changes. A look only notes a change; the bytes follow in the worker. */
#include "perf-map-copy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/time64.h>

#include "jit/cache-blob.h"
#include "perf-map/lines.h"
#include "util.h"

#define CHUNK_SIZE	(64 * 1024)
/* stdio and its like write multiples of this, which seldom end with a line. */
#define FLUSH_UNIT	512

struct change {
	struct list_head node;
	/* The file, or -1 if it is that of the change before. */
	int fd;
	struct perf_map_version version;
	struct perf_map_look look;
	bool is_rewrite, is_left_over, is_gone;
	/* No more will be written to a last line that has no end. */
	bool take_open_line;
};

/* How much of the file has been read, and where its copy ends in the spool. */
struct progress {
	u64 file, spool;
};

/* Spool the rest of the file. Returns how far that is to be kept. */
static struct progress perf_map_copy__spool(struct perf_map_copy *copy, int fd,
					    const struct change *change)
{
	const struct perf_map_file file = { .fd = fd, .version = change->version };
	struct spool *spool = &copy->store->spool;
	const struct progress start = { copy->taken, spool->size };
	struct progress whole = start;
	u64 pos = copy->taken, size = change->version.size;
	char buf[CHUNK_SIZE];

	if (!pos && copy->ends_in_line)
		copy->err = spool__append(spool, "\n", 1);

	while (pos < size && !copy->err) {
		ssize_t got = pread(fd, buf, min_t(u64, size - pos, sizeof(buf)), pos);
		ssize_t end = got;

		if (got <= 0)
			break;

		/* Skip holes: they hold no line, and let a process claim any size at no cost. */
		if (got < CHUNK_SIZE || buf[0] || memcmp(buf, buf + 1, got - 1)) {
			while (end && buf[end - 1] != '\n' && buf[end - 1] != '\r')
				end--;
			if (end)
				whole = (struct progress){ pos + end, spool->size + end };
			copy->err = spool__append(spool, buf, got);
		}
		pos += got;
	}

	/* It has been rewritten since the look. A later look sees that, and starts again. */
	if (pos < size || !perf_map_file__is_intact(&file))
		return start;

	/* Half a line would be a wrong name, so wait for the rest while that can come. */
	if (whole.file == size ||
	    (!change->take_open_line && size - whole.file <= PERF_MAP_MAX_LINE)) {
		copy->ends_in_line &= whole.file == start.file;
		return whole;
	}
	copy->ends_in_line = true;
	return (struct progress){ size, spool->size };
}

u64 perf_map_copy__batch_size(const struct perf_map_copy *copy, size_t batch)
{
	const struct saved_process *saved = &copy->saved;

	return (batch + 1 < saved->nr_batches ? saved->batches[batch + 1].offset : copy->size) -
	       saved->batches[batch].offset;
}

/* Does a file that was touched, or written anew, still begin with what was taken from it? */
static bool perf_map_copy__is_prefix(const struct perf_map_copy *copy, int fd)
{
	const struct spool *spool = &copy->store->spool;
	char theirs[CHUNK_SIZE / 2], ours[CHUNK_SIZE / 2];
	u64 pos = 0;

	for (size_t i = copy->first_batch; i < copy->saved.nr_batches; i++) {
		u64 size = perf_map_copy__batch_size(copy, i);

		for (u64 done = 0; done < size; ) {
			ssize_t len = min_t(u64, size - done, sizeof(ours));

			if (pread(fd, theirs, len, pos) != len ||
			    pread(spool->fd, ours, len, copy->spool_offsets[i] + done) != len ||
			    memcmp(theirs, ours, len))
				return false;
			done += len;
			pos += len;
		}
	}
	return pos == copy->taken;
}

/* Was the file last written before the process began, by an earlier one with its pid? */
static bool is_left_over(const struct perf_map_file *file)
{
	const struct timespec *mtime = &file->version.mtime;
	/* Both times are coarse, and some file systems keep whole seconds. */
	s64 slack = mtime->tv_nsec ? 20 * NSEC_PER_MSEC : 2 * NSEC_PER_SEC;

	return file->site.is_known && (s64)mtime->tv_sec * NSEC_PER_SEC + mtime->tv_nsec + slack <
				      proc_info__start_realtime(&file->site.info);
}

static int perf_map_copy__add_batch(struct perf_map_copy *copy, u64 spool_offset, u64 len,
				    const struct perf_map_look *look)
{
	struct saved_process *saved = &copy->saved;
	size_t nr = saved->nr_batches;

	if (realloc_array_as_needed(saved->batches, saved->batches_allocated, nr, NULL) ||
	    realloc_array_as_needed(copy->spool_offsets, copy->spool_offsets_allocated, nr, NULL))
		return -ENOMEM;

	copy->spool_offsets[nr] = spool_offset;
	saved->batches[saved->nr_batches++] = (struct perf_map_batch){
		.absent_at = look->absent_at,
		.seen_at = look->seen_at,
		.offset = copy->size,
	};
	saved->map_id[0] = '\0';
	copy->size += len;
	return 0;
}

static void perf_map_copy__take(struct perf_map_copy *copy, int fd, const struct change *change)
{
	struct spool *spool = &copy->store->spool;
	u64 from = spool->size;

	if (change->is_rewrite && !perf_map_copy__is_prefix(copy, fd)) {
		copy->taken = 0;
		copy->first_batch = copy->saved.nr_batches;
	}
	if (change->is_left_over && !copy->size) {
		copy->taken = change->version.size;
		copy->has_skipped = true;
	}

	if (!copy->err && copy->taken < change->version.size) {
		struct progress to = perf_map_copy__spool(copy, fd, change);

		if (to.spool > from && !copy->err)
			copy->err = perf_map_copy__add_batch(copy, from, to.spool - from,
							     &change->look);
		if (copy->err)
			to.spool = from;
		if (spool->size != to.spool)
			spool__truncate(spool, to.spool);
		copy->taken = to.file;
	}
	copy->is_gone = change->is_gone;
	copy->saved.version = change->version;
	copy->saved.version.exists = copy->taken == change->version.size && !copy->has_skipped;
}

static void perf_map_copy__catch_up(void *arg)
{
	struct perf_map_copy *copy = arg;
	struct perf_map_store *store = copy->store;
	size_t nr_batches = copy->saved.nr_batches;
	struct change *change, *next;
	u64 absent_clock = UINT64_MAX;
	LIST_HEAD(changes);
	int fd = -1;

	mutex_lock(&store->worker.lock);
	list_splice_init(&copy->changes, &changes);
	mutex_unlock(&store->worker.lock);

	list_for_each_entry_safe(change, next, &changes, node) {
		if (change->fd >= 0 && fd >= 0)
			close(fd);
		if (change->fd >= 0)
			fd = change->fd;
		perf_map_copy__take(copy, fd, change);
		absent_clock = min(absent_clock, change->look.absent_clock);
		free(change);
	}
	if (fd >= 0)
		close(fd);
	if (store->extra && copy->saved.nr_batches > nr_batches)
		store->extra->take(store->extra, copy, absent_clock);
}

void perf_map_copy__note(struct perf_map_copy *copy, const struct perf_map_file *file,
			 enum perf_map_change kind, const struct perf_map_look *look)
{
	struct worker *worker = &copy->store->worker;
	/* At the end, an open line is taken unless it looks like the end of a buffer. */
	bool take_open_line = file->site.is_gone || (look->is_last && kind == PERF_MAP__SAME &&
						     file->version.size % FLUSH_UNIT);
	struct change *change;
	bool has_job, is_short = false;

	if (file->fd < 0 || (kind == PERF_MAP__SAME && !take_open_line))
		return;

	change = malloc(sizeof(*change));
	if (!change)
		return;

	*change = (struct change){
		.fd = -1,
		.version = file->version,
		.look = *look,
		.is_rewrite = kind == PERF_MAP__REWRITTEN,
		.is_left_over = kind == PERF_MAP__REWRITTEN && is_left_over(file),
		.is_gone = file->site.is_gone,
		.take_open_line = take_open_line,
	};

	mutex_lock(&worker->lock);
	has_job = !list_empty(&copy->changes);
	if (!has_job || change->is_rewrite) {
		change->fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
		is_short = !perf_map_site__can_hold(change->fd);
	}
	list_add_tail(&change->node, &copy->changes);
	mutex_unlock(&worker->lock);

	if (!has_job)
		worker__add(worker, perf_map_copy__catch_up, copy);
	/* With few descriptors left, the recording needs them more than the looks need speed. */
	if (is_short)
		worker__flush(worker);
}

int perf_map_copy__save(struct perf_map_copy *copy)
{
	struct saved_process *saved = &copy->saved;
	struct cache_blob blob;
	char origin[PATH_MAX];

	if (copy->err) {
		saved->map_id[0] = '\0';
		return copy->err;
	}
	if (!copy->size || (saved->map_id[0] && cache_blob__find(saved->map_id, origin)))
		return 0;

	cache_blob__init(&blob);
	for (size_t i = 0; i < saved->nr_batches; i++)
		cache_blob__copy(&blob, copy->store->spool.fd, copy->spool_offsets[i],
				 perf_map_copy__batch_size(copy, i));
	snprintf(origin, sizeof(origin), PERF_MAP_FORMAT, saved->pid);
	return cache_blob__commit(&blob, origin, saved->map_id);
}

struct perf_map_copy *perf_map_copy__new(struct perf_map_store *store, pid_t pid, u64 skip)
{
	struct perf_map_copy *copy = malloc(sizeof(*copy));

	if (copy) {
		*copy = (struct perf_map_copy){ .store = store, .saved.pid = pid, .taken = skip };
		INIT_LIST_HEAD(&copy->changes);
	}
	return copy;
}

static void perf_map_copy__free(void *arg)
{
	struct perf_map_copy *copy = arg;

	if (copy->extra_state)
		copy->store->extra->free_state(copy->extra_state);
	free(copy->saved.batches);
	free(copy->spool_offsets);
	free(copy);
}

void perf_map_copy__delete(struct perf_map_copy *copy)
{
	if (copy)
		worker__add(&copy->store->worker, perf_map_copy__free, copy);
}
