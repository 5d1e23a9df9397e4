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
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>

#include "address-ranges.h"
#include "cache-blob.h"
#include "debug.h"
#include "perf-map-copy.h"
#include "perf-map-follow.h"
#include "perf-map-index.h"
#include "perf-map-lines.h"
#include "proc-maps.h"
#include "spool.h"
#include "util.h"

struct jit_function {
	u64 line_offset, start, size;
	u64 spool_offset;
	bool is_read, is_overwritten;
};

/* The machine code of the functions in one perf map. */
struct jit_code_copy {
	struct jit_code_header header;
	struct jit_function *functions;
	size_t nr, allocated;
	/* The functions before this one are known to be right or wrong. */
	size_t nr_settled;
	size_t nr_batches_read;
};

struct jit_code_copier {
	/* First, as the follower frees it. */
	struct perf_map_extra extra;
	/* The bytes that are left, for all processes. */
	u64 budget;
	bool is_short;
};

/* The executable memory of a process. */
struct code_memory {
	int fd;
	struct address_ranges ranges;
};

static int open_proc(pid_t pid, const char *name)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return open(path, O_RDONLY | O_CLOEXEC);
}

static void code_memory__init(struct code_memory *memory, pid_t pid)
{
	struct proc_mapping mapping;
	struct proc_maps maps;

	*memory = (struct code_memory){ .fd = open_proc(pid, "mem") };
	if (memory->fd < 0) {
		if (errno == EACCES || errno == EPERM)
			pr_warning_once("--jit-code: may not read the memory of process %d\n", pid);
		return;
	}

	if (!proc_maps__open(&maps, /*root_dir=*/"", pid))
		return;

	while (proc_maps__next(&maps, &mapping)) {
		if (mapping.prot & PROT_EXEC)
			address_ranges__add(&memory->ranges, mapping.start, mapping.end);
	}
	proc_maps__close(&maps);
}

static void code_memory__exit(struct code_memory *memory)
{
	if (memory->fd >= 0)
		close(memory->fd);
	address_ranges__exit(&memory->ranges);
}

static void jit_function__read(struct jit_function *function, const struct code_memory *memory,
			       struct spool *spool, struct jit_code_copier *copier)
{
	ssize_t size = function->size;
	void *bytes;

	if (function->size > JIT_CODE_MAX_FUNCTION ||
	    !address_ranges__cover(&memory->ranges, function->start, function->size))
		return;

	if (function->size > copier->budget) {
		copier->is_short = true;
		return;
	}

	bytes = malloc(size);
	function->spool_offset = spool->size;
	function->is_read = bytes && pread(memory->fd, bytes, size, function->start) == size &&
			    !spool__append(spool, bytes, size);
	if (function->is_read)
		copier->budget -= size;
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

static void jit_code_copy__take(struct jit_code_copy *code, const struct perf_map_copy *map,
				struct spool *spool, struct jit_code_copier *copier)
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

	if (code->nr == code->nr_settled || (copier->is_short && !copier->budget) ||
	    map->file.site.is_gone || !jit_code_copy__read_header(code, map->saved.pid))
		return;

	code_memory__init(&memory, map->saved.pid);
	for (size_t i = code->nr_settled; i < code->nr; i++) {
		if (!code->functions[i].is_overwritten)
			jit_function__read(&code->functions[i], &memory, spool, copier);
	}
	code_memory__exit(&memory);
}

static int jit_code_copy__save(const struct jit_code_copy *code, struct perf_map_copy *map,
			       const struct spool *spool, struct machine *machine)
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
	return cache_blob__commit(&blob, origin, map->saved.code_id) ?:
	       cache_blob__list(machine, origin, map->saved.code_id);
}

static void copier__take(struct perf_map_extra *extra, void **state,
			 const struct perf_map_copy *map, struct spool *spool)
{
	struct jit_code_copier *copier = container_of(extra, struct jit_code_copier, extra);

	if (!*state && map->size)
		*state = zalloc(sizeof(struct jit_code_copy));
	if (*state)
		jit_code_copy__take(*state, map, spool, copier);
}

static int copier__save(struct perf_map_extra *extra, void *state, struct perf_map_copy *map,
			const struct spool *spool, struct machine *machine)
{
	struct jit_code_copier *copier = container_of(extra, struct jit_code_copier, extra);

	if (copier->is_short)
		pr_warning_once("The limit of --jit-code was reached: some functions have no code.\n");
	return state ? jit_code_copy__save(state, map, spool, machine) : -ENOMEM;
}

static void copier__free_state(void *state)
{
	struct jit_code_copy *code = state;

	if (code)
		free(code->functions);
	free(code);
}

struct perf_map_extra *jit_code_copier__new(u64 limit)
{
	struct jit_code_copier *copier = limit ? zalloc(sizeof(*copier)) : NULL;

	if (!copier)
		return NULL;

	copier->extra.take = copier__take;
	copier->extra.save = copier__save;
	copier->extra.free_state = copier__free_state;
	copier->budget = limit;
	return &copier->extra;
}
