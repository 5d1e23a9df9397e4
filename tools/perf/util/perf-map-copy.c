// SPDX-License-Identifier: GPL-2.0
#include "perf-map-copy.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <linux/kernel.h>

#include "cache-blob.h"
#include "perf-map-lines.h"
#include "spool.h"
#include "util.h"

/* Spool the rest of the file. Returns how much of that is to be kept. */
static u64 perf_map_copy__spool(struct perf_map_copy *copy, struct spool *spool)
{
	u64 total = copy->file.version.size - copy->taken;
	u64 done = 0, in_whole_lines = 0;
	char buf[64 * 1024];

	while (done < total && !copy->err) {
		ssize_t got = pread(copy->file.fd, buf, min_t(u64, total - done, sizeof(buf)),
				    copy->taken + done);
		ssize_t end = got;

		if (got <= 0)
			break;

		while (end && buf[end - 1] != '\n' && buf[end - 1] != '\r')
			end--;
		if (end)
			in_whole_lines = done + end;
		done += got;
		copy->err = spool__append(spool, buf, got);
	}

	if (done < total || !perf_map_file__is_intact(&copy->file)) {
		/* It is being rewritten: start again at the next look. */
		copy->file.version.exists = false;
		return 0;
	}

	/* Half a line would be a wrong name, so wait for the rest while that can come. */
	if (copy->file.site.is_gone || total - in_whole_lines > PERF_MAP_MAX_LINE)
		return total;
	return in_whole_lines;
}

static int perf_map_copy__add_batch(struct perf_map_copy *copy, u64 spool_offset, u64 len, u64 now)
{
	struct saved_process *saved = &copy->saved;
	size_t nr = saved->nr_batches;

	if (copy->size + len > PERF_MAP_MAX_SIZE)
		return -EFBIG;

	if (realloc_array_as_needed(saved->batches, saved->batches_allocated, nr, NULL) ||
	    realloc_array_as_needed(copy->spool_offsets, copy->spool_offsets_allocated, nr, NULL))
		return -ENOMEM;

	copy->spool_offsets[nr] = spool_offset;
	saved->batches[saved->nr_batches++] = (struct perf_map_batch){
		.absent_at = copy->looked_at,
		.seen_at = now,
		.offset = copy->size,
	};
	saved->map_id[0] = '\0';
	copy->taken += len;
	copy->size += len;
	return 0;
}

void perf_map_copy__take(struct perf_map_copy *copy, enum perf_map_change change,
			 struct spool *spool, u64 now)
{
	if (change == PERF_MAP__REWRITTEN)
		copy->taken = 0;

	if (!copy->err && copy->file.fd >= 0 && copy->taken < copy->file.version.size &&
	    (change != PERF_MAP__SAME || copy->file.site.is_gone)) {
		u64 spool_offset = spool->size;
		u64 len = perf_map_copy__spool(copy, spool);

		if (len && !copy->err)
			copy->err = perf_map_copy__add_batch(copy, spool_offset, len, now);
		if (copy->err)
			len = 0;
		if (spool->size != spool_offset + len)
			spool__truncate(spool, spool_offset + len);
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
	saved->version.exists &= copy->taken == saved->version.size;
	if (!copy->size || (saved->map_id[0] && cache_blob__find(saved->map_id, origin)))
		return 0;

	cache_blob__init(&blob);
	for (size_t i = 0; i < saved->nr_batches; i++) {
		u64 end = i + 1 < saved->nr_batches ? saved->batches[i + 1].offset : copy->size;

		cache_blob__copy(&blob, spool->fd, copy->spool_offsets[i],
				 end - saved->batches[i].offset);
	}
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
