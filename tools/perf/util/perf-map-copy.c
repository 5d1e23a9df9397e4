// SPDX-License-Identifier: GPL-2.0
#include "perf-map-copy.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/time64.h>

#include "cache-blob.h"
#include "perf-map-lines.h"
#include "spool.h"
#include "util.h"

#define CHUNK_SIZE	(64 * 1024)
/* Buffers are flushed in multiples of this. */
#define FLUSH_UNIT	512

/* How much of the file has been read, and where its copy ends in the spool. */
struct progress {
	u64 file, spool;
};

/* Spool the rest of the file. Returns how far that is to be kept. */
static struct progress perf_map_copy__spool(struct perf_map_copy *copy, struct spool *spool,
					    bool take_open_line)
{
	const struct progress start = { copy->taken, spool->size };
	struct progress whole = start;
	u64 pos = copy->taken, size = copy->file.version.size;
	char buf[CHUNK_SIZE];

	if (!pos && copy->ends_in_line)
		copy->err = spool__append(spool, "\n", 1);

	while (pos < size && !copy->err) {
		ssize_t got = pread(copy->file.fd, buf, min_t(u64, size - pos, sizeof(buf)), pos);
		ssize_t end = got;

		if (got <= 0)
			break;

		/* A hole costs its owner nothing, and means nothing. */
		if (got < CHUNK_SIZE || buf[0] || memcmp(buf, buf + 1, got - 1)) {
			while (end && buf[end - 1] != '\n' && buf[end - 1] != '\r')
				end--;
			if (end)
				whole = (struct progress){ pos + end, spool->size + end };
			copy->err = spool__append(spool, buf, got);
		}
		pos += got;
	}

	if (pos < size || !perf_map_file__is_intact(&copy->file)) {
		/* It is being rewritten: start again at the next look. */
		copy->file.version.exists = false;
		return start;
	}

	/* Half a line would be a wrong name, so wait for the rest while that can come. */
	if (whole.file == size || (!take_open_line && size - whole.file <= PERF_MAP_MAX_LINE)) {
		copy->ends_in_line &= whole.file == start.file;
		return whole;
	}
	copy->ends_in_line = true;
	return (struct progress){ size, spool->size };
}

static u64 perf_map_copy__batch_size(const struct perf_map_copy *copy, size_t batch)
{
	const struct saved_process *saved = &copy->saved;

	return (batch + 1 < saved->nr_batches ? saved->batches[batch + 1].offset : copy->size) -
	       saved->batches[batch].offset;
}

/* Does a file that was touched, or written anew, still begin with what was taken from it? */
static bool perf_map_copy__is_prefix(const struct perf_map_copy *copy, const struct spool *spool)
{
	char theirs[CHUNK_SIZE / 2], ours[CHUNK_SIZE / 2];
	u64 pos = 0;

	for (size_t i = copy->first_batch; i < copy->saved.nr_batches; i++) {
		u64 size = perf_map_copy__batch_size(copy, i);

		for (u64 done = 0; done < size; ) {
			ssize_t len = min_t(u64, size - done, sizeof(ours));

			if (pread(copy->file.fd, theirs, len, pos) != len ||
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
static bool perf_map_copy__is_left_over(const struct perf_map_copy *copy)
{
	const struct timespec *mtime = &copy->file.version.mtime;
	/* Both times are coarse, and some file systems keep whole seconds. */
	s64 slack = mtime->tv_nsec ? 20 * NSEC_PER_MSEC : 2 * NSEC_PER_SEC;

	return copy->file.site.is_known &&
	       (s64)mtime->tv_sec * NSEC_PER_SEC + mtime->tv_nsec + slack <
	       proc_info__start_realtime(&copy->file.site.info);
}

static int perf_map_copy__add_batch(struct perf_map_copy *copy, u64 spool_offset, u64 len, u64 now)
{
	struct saved_process *saved = &copy->saved;
	size_t nr = saved->nr_batches;

	if (realloc_array_as_needed(saved->batches, saved->batches_allocated, nr, NULL) ||
	    realloc_array_as_needed(copy->spool_offsets, copy->spool_offsets_allocated, nr, NULL))
		return -ENOMEM;

	copy->spool_offsets[nr] = spool_offset;
	saved->batches[saved->nr_batches++] = (struct perf_map_batch){
		.absent_at = copy->unchanged_at,
		.seen_at = now,
		.offset = copy->size,
	};
	saved->map_id[0] = '\0';
	copy->size += len;
	return 0;
}

void perf_map_copy__take(struct perf_map_copy *copy, enum perf_map_change change,
			 struct spool *spool, u64 now, bool is_last)
{
	u64 size = copy->file.version.size, from = spool->size;
	/* At the end, an open line is taken unless it looks like the end of a buffer. */
	bool take_open_line = copy->file.site.is_gone ||
			      (is_last && change == PERF_MAP__SAME && size % FLUSH_UNIT);

	if (change != PERF_MAP__SAME)
		copy->unchanged_at = copy->looked_at;
	if (change == PERF_MAP__REWRITTEN && !perf_map_copy__is_prefix(copy, spool)) {
		copy->taken = 0;
		copy->first_batch = copy->saved.nr_batches;
	}
	if (change == PERF_MAP__REWRITTEN && !copy->size && perf_map_copy__is_left_over(copy)) {
		copy->taken = size;
		copy->has_skipped = true;
	}

	if (!copy->err && copy->file.fd >= 0 && copy->taken < size &&
	    (change != PERF_MAP__SAME || take_open_line)) {
		struct progress to = perf_map_copy__spool(copy, spool, take_open_line);

		if (to.spool > from && !copy->err)
			copy->err = perf_map_copy__add_batch(copy, from, to.spool - from, now);
		if (copy->err)
			to.spool = from;
		if (spool->size != to.spool)
			spool__truncate(spool, to.spool);
		copy->taken = to.file;
	}
	copy->looked_at = now;
}

int perf_map_copy__save(struct perf_map_copy *copy, const struct spool *spool)
{
	struct saved_process *saved = &copy->saved;
	struct cache_blob blob;
	char origin[PATH_MAX];

	if (copy->err) {
		saved->map_id[0] = '\0';
		return copy->err;
	}

	saved->version = copy->file.version;
	saved->version.exists &= copy->taken == saved->version.size && !copy->has_skipped;
	if (!copy->size || (saved->map_id[0] && cache_blob__find(saved->map_id, origin)))
		return 0;

	cache_blob__init(&blob);
	for (size_t i = 0; i < saved->nr_batches; i++)
		cache_blob__copy(&blob, spool->fd, copy->spool_offsets[i],
				 perf_map_copy__batch_size(copy, i));
	snprintf(origin, sizeof(origin), PERF_MAP_FORMAT, saved->pid);
	return cache_blob__commit(&blob, origin, saved->map_id);
}

void perf_map_copy__init(struct perf_map_copy *copy, pid_t pid)
{
	*copy = (struct perf_map_copy){ .saved = { .pid = pid, .until = PERF_MAP_LATEST } };
	perf_map_file__init(&copy->file, pid);
	copy->file.site.is_pinned = true;
	copy->file.site.strict = true;
}

void perf_map_copy__exit(struct perf_map_copy *copy)
{
	perf_map_file__exit(&copy->file);
	free(copy->saved.batches);
	free(copy->spool_offsets);
}
