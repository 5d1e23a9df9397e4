// SPDX-License-Identifier: GPL-2.0
/*
 * Copy the machine code that a perf map names out of the live process.
 *
 * Code is read some time after its line was written, and its memory may have
 * been used again by then. The line of the new code tells, and that comes at
 * the latest with the next look at the map.
 */
#include "jit-code-copy.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <linux/kernel.h>

#include "cache-blob.h"
#include "debug.h"
#include "perf-map-copy.h"
#include "perf-map-index.h"
#include "perf-map-lines.h"
#include "spool.h"
#include "util.h"

struct jit_function {
	u64 line_offset, start, size;
	u64 spool_offset;
	bool is_read, is_overwritten;
};

struct range {
	u64 start, end;
};

/* The executable memory of a process, in order of address. */
struct code_memory {
	int fd;
	struct range *ranges;
	size_t nr, allocated;
};

static int open_proc(pid_t pid, const char *name)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return open(path, O_RDONLY | O_CLOEXEC);
}

static void code_memory__init(struct code_memory *memory, pid_t pid)
{
	char path[32], perms[5];
	struct range range;
	FILE *maps;

	*memory = (struct code_memory){ .fd = open_proc(pid, "mem") };
	if (memory->fd < 0) {
		if (errno == EACCES || errno == EPERM)
			pr_warning_once("--jit-code: may not read the memory of process %d\n", pid);
		return;
	}

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	maps = fopen(path, "re");
	if (!maps)
		return;

	while (fscanf(maps, "%" SCNx64 "-%" SCNx64 " %4s%*[^\n]",
		      &range.start, &range.end, perms) == 3) {
		if (!strchr(perms, 'x'))
			continue;
		if (memory->nr && memory->ranges[memory->nr - 1].end == range.start)
			memory->ranges[memory->nr - 1].end = range.end;
		else if (!realloc_array_as_needed(memory->ranges, memory->allocated, memory->nr,
						  NULL))
			memory->ranges[memory->nr++] = range;
	}
	fclose(maps);
}

static void code_memory__exit(struct code_memory *memory)
{
	if (memory->fd >= 0)
		close(memory->fd);
	free(memory->ranges);
}

static int range__cmp(const void *key, const void *element)
{
	const struct range *range = element;
	u64 addr = *(const u64 *)key;

	return (addr >= range->end) - (addr < range->start);
}

static bool code_memory__has(const struct code_memory *memory, u64 start, u64 size)
{
	const struct range *range = NULL;

	if (memory->nr)
		range = bsearch(&start, memory->ranges, memory->nr, sizeof(*range), range__cmp);
	return range && size <= range->end - start;
}

static void jit_function__read(struct jit_function *function, const struct code_memory *memory,
			       struct spool *spool, u64 *budget)
{
	ssize_t size = function->size;
	void *bytes;

	if (function->size > min_t(u64, *budget, JIT_CODE_MAX_FUNCTION) ||
	    !code_memory__has(memory, function->start, function->size))
		return;

	bytes = malloc(size);
	function->spool_offset = spool->size;
	function->is_read = bytes && pread(memory->fd, bytes, size, function->start) == size &&
			    !spool__append(spool, bytes, size);
	if (function->is_read)
		*budget -= size;
	free(bytes);
}

static void jit_code_copy__read_batch(struct jit_code_copy *code, const struct perf_map_copy *map,
				      const struct spool *spool)
{
	size_t batch = code->nr_batches_read++;
	u64 offset = map->saved.batches[batch].offset, from = map->spool_offsets[batch];
	struct perf_map_lines lines;
	struct perf_map_line line;

	perf_map_lines__init(&lines, spool->fd, from, from + map->size - offset, 64 * 1024);
	while (perf_map_lines__next(&lines, &line)) {
		if (!line.name)
			continue;
		if (realloc_array_as_needed(code->functions, code->allocated, code->nr, NULL))
			break;
		code->functions[code->nr++] = (struct jit_function){
			.line_offset = offset + line.offset - from,
			.start = line.start,
			.size = line.size,
		};
	}
	perf_map_lines__exit(&lines);
}

/* Of two ranges that overlap, one covers the other's start. */
static void mark_overwritten(struct jit_function *functions, u32 nr)
{
	struct perf_map_index index = {};
	int err = 0;

	for (u32 i = 0; i < nr && !err; i++)
		err = perf_map_index__add(&index, functions[i].start, functions[i].size);
	if (!err)
		err = perf_map_index__build(&index);

	for (u32 i = 0; i < nr; i++) {
		u64 start = functions[i].start;
		u32 earlier = err ? i : perf_map_index__last(&index, start, 0, i);

		if (earlier != PERF_MAP_NO_ENTRY)
			functions[earlier].is_overwritten = true;
		if (!err && perf_map_index__last(&index, start, i + 1, nr) != PERF_MAP_NO_ENTRY)
			functions[i].is_overwritten = true;
	}
	perf_map_index__exit(&index);
}

static bool jit_code_copy__read_header(struct jit_code_copy *code, pid_t pid)
{
	struct jit_code_header *header = &code->header;
	int fd;

	if (header->magic[0])
		return true;

	fd = open_proc(pid, "exe");
	if (fd < 0)
		return false;
	if (read(fd, header->elf, sizeof(header->elf)) == sizeof(header->elf))
		memcpy(header->magic, JIT_CODE_MAGIC, sizeof(header->magic));
	close(fd);
	return header->magic[0];
}

void jit_code_copy__take(struct jit_code_copy *code, const struct perf_map_copy *map,
			 struct spool *spool, u64 *budget)
{
	size_t first = code->nr_settled;
	struct code_memory memory;

	/* Those of the last look are settled by this one. */
	code->nr_settled = code->nr;
	if (code->nr_batches_read < map->saved.nr_batches) {
		jit_code_copy__read_batch(code, map, spool);
		if (code->nr > first)
			mark_overwritten(code->functions + first, code->nr - first);
	}

	if (code->nr == code->nr_settled || !*budget || map->file.site.is_gone ||
	    !jit_code_copy__read_header(code, map->saved.pid))
		return;

	code_memory__init(&memory, map->saved.pid);
	for (size_t i = code->nr_settled; i < code->nr; i++) {
		if (!code->functions[i].is_overwritten)
			jit_function__read(&code->functions[i], &memory, spool, budget);
	}
	code_memory__exit(&memory);
}

int jit_code_copy__save(const struct jit_code_copy *code, struct perf_map_copy *map,
			const struct spool *spool)
{
	struct cache_blob blob;
	char origin[32];

	cache_blob__init(&blob);
	cache_blob__write(&blob, JIT_CODE_MAGIC, sizeof(code->header.magic));
	cache_blob__write(&blob, code->header.elf, sizeof(code->header.elf));
	for (size_t i = 0; i < code->nr; i++) {
		const struct jit_function *function = &code->functions[i];
		struct jit_code_record record = {
			.line_offset = htole64(function->line_offset),
			.size = htole64(function->size),
		};

		if (function->is_read && !function->is_overwritten) {
			cache_blob__write(&blob, &record, sizeof(record));
			cache_blob__copy(&blob, spool->fd, function->spool_offset, function->size);
		}
	}
	/* Beside the map, so that purging the one purges the other. */
	snprintf(origin, sizeof(origin), PERF_MAP_FORMAT, map->saved.pid);
	return cache_blob__commit(&blob, origin, map->saved.code_id);
}

void jit_code_copy__exit(struct jit_code_copy *code)
{
	free(code->functions);
}
