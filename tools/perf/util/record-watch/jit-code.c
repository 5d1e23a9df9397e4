// SPDX-License-Identifier: GPL-2.0
/*
 * Copy the machine code that a perf map names out of the live process.
 *
 * Code is read some time after its line was written, and its memory may have
 * been used again by then. The line of the new code tells. So a function is sure
 * only once a look that began after the read has found no line that overlaps it.
 */
#include "jit-code.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>
#include <subcmd/parse-options.h>

#include "address-ranges.h"
#include "debug.h"
#include "jit/cache-blob.h"
#include "jit/saved-code.h"
#include "perf-map-copy.h"
#include "perf-map/lines.h"
#include "perf-map/ranges.h"
#include "proc/mappings.h"
#include "proc/open.h"
#include "time-utils.h"
#include "units.h"
#include "util.h"

struct jit_function {
	u64 line_offset, start, size;
	u64 spool_offset;
	/* rdclock() after its turn to be read. */
	u64 read_clock;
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

static void code_memory__init(struct code_memory *memory, pid_t pid)
{
	struct proc_mapping mapping;
	struct proc_maps maps;

	*memory = (struct code_memory){ .fd = proc__open(/*root_dir=*/"", pid, "mem") };
	if (memory->fd < 0) {
		if (memory->fd == -EACCES || memory->fd == -EPERM)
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

static void jit_code_copy__read_batch(struct jit_code_copy *code, const struct perf_map_copy *map)
{
	size_t batch = code->nr_batches_read++;
	u64 offset = map->saved.batches[batch].offset, from = map->spool_offsets[batch];
	struct perf_map_lines lines;
	struct perf_map_line line;

	perf_map_lines__init(&lines, map->store->spool.fd, from,
			     from + perf_map_copy__batch_size(map, batch), 64 * 1024);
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
	struct perf_map_ranges index = {};
	int err = 0;

	for (u32 i = 0; i < nr && !err; i++)
		err = perf_map_ranges__add(&index, functions[i].start, functions[i].size);
	if (!err)
		err = perf_map_ranges__build(&index);

	for (u32 i = 0; i < nr; i++) {
		u64 start = functions[i].start;
		u32 earlier = err ? i : perf_map_ranges__last(&index, start, 0, i);

		if (earlier != PERF_MAP_NO_ENTRY)
			functions[earlier].is_overwritten = true;
		if (!err && perf_map_ranges__last(&index, start, i + 1, nr) != PERF_MAP_NO_ENTRY)
			functions[i].is_overwritten = true;
	}
	perf_map_ranges__exit(&index);
}

static bool jit_code_copy__read_header(struct jit_code_copy *code, pid_t pid)
{
	struct jit_code_header *header = &code->header;
	int fd;

	if (header->magic[0])
		return true;

	fd = proc__open(/*root_dir=*/"", pid, "exe");
	if (fd < 0)
		return false;
	if (read(fd, header->elf, sizeof(header->elf)) == sizeof(header->elf))
		memcpy(header->magic, JIT_CODE_MAGIC, sizeof(header->magic));
	close(fd);
	return header->magic[0];
}

static void copier__take(struct perf_map_extra *extra, struct perf_map_copy *map, u64 absent_clock)
{
	struct jit_code_copier *copier = container_of(extra, struct jit_code_copier, extra);
	struct code_memory memory = { .fd = -1 };
	struct spool *spool = &map->store->spool;
	struct jit_code_copy *code;
	size_t first_new;
	u64 now;

	if (!map->extra_state)
		map->extra_state = zalloc(sizeof(*code));
	code = map->extra_state;
	if (!code)
		return;

	first_new = code->nr;
	while (code->nr_settled < code->nr &&
	       code->functions[code->nr_settled].read_clock < absent_clock)
		code->nr_settled++;
	while (code->nr_batches_read < map->saved.nr_batches)
		jit_code_copy__read_batch(code, map);
	if (code->nr == first_new)
		return;

	mark_overwritten(code->functions + code->nr_settled, code->nr - code->nr_settled);
	if ((copier->budget || !copier->is_short) && !map->is_gone &&
	    jit_code_copy__read_header(code, map->saved.pid))
		code_memory__init(&memory, map->saved.pid);
	for (size_t i = first_new; i < code->nr; i++) {
		if (!code->functions[i].is_overwritten)
			jit_function__read(&code->functions[i], &memory, spool, copier);
	}
	code_memory__exit(&memory);

	now = rdclock();
	for (size_t i = first_new; i < code->nr; i++)
		code->functions[i].read_clock = now;
}

static int copier__save(struct perf_map_extra *extra, struct perf_map_copy *map, u64 clock,
			struct machine *machine)
{
	const struct jit_code_copy *code = map->extra_state;
	const struct spool *spool = &map->store->spool;
	struct cache_blob blob;
	char origin[32];

	if (container_of(extra, struct jit_code_copier, extra)->is_short)
		pr_warning_once("The limit of --jit-code was reached: some functions have no code.\n");
	if (!code)
		return -ENOMEM;

	cache_blob__init(&blob);
	cache_blob__write(&blob, JIT_CODE_MAGIC, sizeof(code->header.magic));
	cache_blob__write(&blob, code->header.elf, sizeof(code->header.elf));
	for (size_t i = 0; i < code->nr; i++) {
		const struct jit_function *function = &code->functions[i];
		struct jit_code_record record = {
			.line_offset = htole64(function->line_offset),
			.size = htole64(function->size),
		};

		if (function->is_read && !function->is_overwritten &&
		    function->read_clock < clock) {
			cache_blob__write(&blob, &record, sizeof(record));
			cache_blob__copy(&blob, spool->fd, function->spool_offset, function->size);
		}
	}
	/* perf buildid-cache --purge goes by origin, and should take the code with its map. */
	snprintf(origin, sizeof(origin), PERF_MAP_FORMAT, map->saved.pid);
	return cache_blob__commit(&blob, origin, map->saved.code_id) ?:
	       cache_blob__list(machine, origin, map->saved.code_id);
}

static void copier__free_state(void *state)
{
	free(((struct jit_code_copy *)state)->functions);
	free(state);
}

int jit_code__parse_limit(const struct option *opt, const char *str, int unset)
{
	static struct parse_tag tags[] = {
		{ .tag = 'B', .mult = 1       },
		{ .tag = 'K', .mult = 1 << 10 },
		{ .tag = 'M', .mult = 1 << 20 },
		{ .tag = 'G', .mult = 1 << 30 },
		{ .tag = 0 },
	};
	unsigned long size = unset ? 0 : parse_tag_value(str ?: "256M", tags);

	if (size == (unsigned long)-1) {
		pr_err("Invalid --jit-code size: %s (it ends in B, K, M or G)\n", str);
		return -1;
	}
	*(u64 *)opt->value = size;
	return 0;
}

struct perf_map_extra *jit_code_copier__new(u64 limit, bool is_pipe)
{
	struct jit_code_copier *copier = limit ? zalloc(sizeof(*copier)) : NULL;

	if (limit && is_pipe)
		pr_warning("--jit-code saves nothing when the output is a pipe.\n");
	if (!copier)
		return NULL;

	copier->extra.take = copier__take;
	copier->extra.save = copier__save;
	copier->extra.free_state = copier__free_state;
	copier->budget = limit;
	return &copier->extra;
}
