// SPDX-License-Identifier: GPL-2.0
/*
 * Load a perf map, and keep up with its changes.
 *
 * Loading keeps only each line's range. Its name is read again, and its symbol
 * made, when an address first hits it.
 */
#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <linux/err.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/time64.h>
#include <linux/zalloc.h>

#include "debug.h"
#include "hashmap.h"
#include "jit/short-names.h"
#include "lines.h"
#include "reader-state.h"
#include "symbol.h"
#include "util.h"

#define LOAD_CHUNK	(64 * 1024)
/* A name is found by parsing on from the landmark before it. */
#define LANDMARK_BYTES	512
#define POLL_MIN_NS	(100 * NSEC_PER_MSEC)
#define POLL_MAX_NS	(800 * NSEC_PER_MSEC)

struct landmark {
	u32 entry;
	u32 offset;
};

static void content__exit(struct content *content)
{
	perf_map_ranges__exit(&content->ranges);
	hashmap__free(content->names);
	free(content->landmarks);
	free(content->memos);
	if (content->utf8_fd >= 0)
		close(content->utf8_fd);
	*content = (struct content){ .utf8_fd = -1 };
}

static int content__add(struct content *content, const struct perf_map_line *line)
{
	size_t nr = content->nr_landmarks;

	if (line->offset > UINT32_MAX)
		return -EFBIG;

	if (!nr || line->offset - content->landmarks[nr - 1].offset >= LANDMARK_BYTES) {
		if (realloc_array_as_needed(content->landmarks, content->landmarks_allocated,
					    nr, NULL))
			return -ENOMEM;
		content->landmarks[content->nr_landmarks++] = (struct landmark){
			.entry = content->ranges.nr,
			.offset = line->offset,
		};
	}
	return perf_map_ranges__add(&content->ranges, line->start, line->size);
}

static void content__drop_open_entry(struct content *content)
{
	if (!content->has_open_entry)
		return;

	perf_map_ranges__drop_last(&content->ranges);
	if (content->landmarks[content->nr_landmarks - 1].entry == content->ranges.nr)
		content->nr_landmarks--;
	if (content->names)
		hashmap__delete(content->names, content->ranges.nr, NULL, NULL);
	content->has_open_entry = false;
}

static int reader__fd(const struct perf_map_reader *map)
{
	return map->content.utf8_fd >= 0 ? map->content.utf8_fd : map->file.fd;
}

static int reader__parse(struct perf_map_reader *map, struct perf_map_bad_lines *bad)
{
	struct content *content = &map->content;
	struct perf_map_lines lines;
	struct perf_map_line line;
	int err = 0;

	content__drop_open_entry(content);
	zfree(&content->memos);

	perf_map_lines__init(&lines, reader__fd(map), content->parsed, content->size, LOAD_CHUNK);
	while (!err && perf_map_lines__next(&lines, &line)) {
		if (line.name)
			err = content__add(content, &line);

		if (!line.is_whole) {
			/* It is read again if the file grows, so it is not bad yet. */
			content->has_open_entry = line.name && !err;
			if (!map->file.site.is_gone)
				break;
		}
		perf_map_bad_lines__note(bad, &line, content->nr_lines + 1);
		if (line.is_whole) {
			content->parsed = perf_map_lines__tell(&lines);
			content->nr_lines++;
		}
	}
	perf_map_lines__exit(&lines);
	return err ?: lines.err ?: perf_map_ranges__build(&content->ranges);
}

static void reader__warn(struct perf_map_reader *map, int err, const struct perf_map_bad_lines *bad)
{
	const struct perf_map_site *site = &map->file.site;
	char buf[STRERR_BUFSIZE];

	if (map->has_warned)
		return;

	map->has_warned = true;
	if (site->refusal) {
		pr_warning("Not reading " PERF_MAP_FORMAT ": %s\n", site->pid, site->refusal);
	} else if (err == -EFBIG) {
		pr_warning("Not reading " PERF_MAP_FORMAT ": it has over %d entries or 4 GiB\n",
			   site->pid, PERF_MAP_MAX_ENTRIES);
	} else if (err) {
		pr_warning("Cannot read " PERF_MAP_FORMAT ": %s\n", site->pid,
			   str_error_r(-err, buf, sizeof(buf)));
	} else if (bad->count) {
		perf_map_bad_lines__describe(bad, buf, sizeof(buf));
		pr_warning(PERF_MAP_FORMAT ": %s\n", site->pid, buf);
	} else {
		map->has_warned = false;
	}
}

static void reader__reload(struct perf_map_reader *map)
{
	enum perf_map_change change = perf_map_file__poll(&map->file);
	struct content *content = &map->content;
	struct perf_map_bad_lines bad = {};
	int err = 0;

	if (change != PERF_MAP__SAME) {
		u64 size = map->file.version.size;

		if (change == PERF_MAP__REWRITTEN || !content->parsed || content->utf8_fd >= 0) {
			content__exit(content);
			content->utf8_fd = perf_map_lines__from_utf16(map->file.fd, size);
		}
		if (content->utf8_fd >= 0)
			size = lseek(content->utf8_fd, 0, SEEK_END);
		content->size = size;
		err = reader__parse(map, &bad);
		if (err)
			content__exit(content);
	}
	perf_map_file__rest(&map->file);

	/* A file that shrank while it was read will show as rewritten next time. */
	if (err != -ESTALE)
		reader__warn(map, err, &bad);
}

/* This runs for each sample, and the coarse clock is the cheapest. */
static u64 coarse_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return (u64)now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

void perf_map_reader__update(struct perf_map_reader *map)
{
	u64 start = coarse_now(), end;

	if (start < map->next_poll)
		return;

	reader__reload(map);

	/* Each change rebuilds the ranges, so wait longer after a map that took long. */
	end = coarse_now();
	map->next_poll = end + clamp(4 * (end - start), (u64)POLL_MIN_NS, (u64)POLL_MAX_NS);
}

/* The demanglers for Java and OCaml would rewrite names that JITs mean as they are. */
static bool is_mangled(const char *name)
{
	return (strstarts(name, "_Z") || strstarts(name, "_R")) && !strchr(name, ' ');
}

struct symbol *perf_map_line__symbol(const struct perf_map_line *line)
{
	struct perf_map_line readable = *line;
	char *name = perf_map_line__name(line);
	char *demangled = NULL;
	struct symbol *sym;

	if (name && is_mangled(name))
		demangled = dso__demangle_sym(/*dso=*/NULL, /*kmodule=*/0, name);
	if (demangled) {
		/* Check it again: it has grown, and Rust's escapes can stand for any character. */
		readable.name = demangled;
		readable.name_len = strlen(demangled);
		free(name);
		name = perf_map_line__name(&readable);
		free(demangled);
	}

	if (name && symbol_conf.jit_short_names)
		jit_name__shorten(name);

	sym = name ? symbol__new(line->start, line->size, STB_GLOBAL, STT_FUNC, name) : NULL;
	if (sym)
		sym->from_perf_map = true;
	free(name);
	return sym;
}

static const struct landmark *content__landmark(const struct content *content, u32 entry)
{
	size_t low = 0, high = content->nr_landmarks;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (content->landmarks[middle].entry <= entry)
			low = middle;
		else
			high = middle;
	}
	return &content->landmarks[low];
}

static bool reader__read_entry(struct perf_map_reader *map, u32 entry, struct named_entry *named)
{
	const struct content *content = &map->content;
	const struct landmark *landmark = content__landmark(content, entry);
	u32 to_skip = entry - landmark->entry;
	struct perf_map_lines lines;
	struct perf_map_line line;
	bool found = false;

	if (!perf_map_file__wake(&map->file))
		return false;

	perf_map_lines__init(&lines, reader__fd(map), landmark->offset, content->size,
			     LANDMARK_BYTES + 192);
	while (!found && perf_map_lines__next(&lines, &line))
		found = line.name && !to_skip--;

	/* The line may have changed since the load: HotSpot rewrites its file in place. */
	if (found && line.start == content->ranges.starts[entry] &&
	    line.size == perf_map_ranges__size(&content->ranges, entry) &&
	    perf_map_file__is_intact(&map->file)) {
		named->sym = perf_map_line__symbol(&line);
	} else {
		map->file.version.exists = false;
		map->next_poll = 0;
	}
	perf_map_lines__exit(&lines);
	perf_map_file__rest(&map->file);
	return named->sym;
}

/* The hashmap mixes the bits itself. */
static size_t entry_hash(long entry, void *ctx __maybe_unused)
{
	return entry;
}

static bool entry_equal(long a, long b, void *ctx __maybe_unused)
{
	return a == b;
}

struct named_entry *perf_map_reader__name(struct perf_map_reader *map, u32 entry)
{
	struct content *content = &map->content;
	struct named_entry *named;

	if (!content->names) {
		struct hashmap *names = hashmap__new(entry_hash, entry_equal, /*ctx=*/NULL);

		if (IS_ERR(names))
			return NULL;
		content->names = names;
	}
	if (hashmap__find(content->names, entry, &named))
		return named;

	named = zalloc(sizeof(*named));
	if (!named || !reader__read_entry(map, entry, named)) {
		free(named);
		return NULL;
	}
	named->next = map->all_named;
	map->all_named = named;
	return hashmap__add(content->names, entry, named) ? NULL : named;
}

int perf_map_reader__load(struct perf_map_reader *map)
{
	int nr;

	mutex_lock(&map->lock);
	perf_map_reader__update(map);
	nr = map->file.version.exists ? (int)map->content.ranges.nr : -1;
	mutex_unlock(&map->lock);
	return nr;
}

void perf_map_reader__insert_symbols(struct perf_map_reader *map, struct rb_root_cached *symbols)
{
	mutex_lock(&map->lock);
	perf_map_reader__update(map);
	for (u32 entry = 0; entry < map->content.ranges.nr; entry++) {
		struct named_entry *named = perf_map_reader__name(map, entry);

		if (named && !named->is_in_tree) {
			symbols__insert(symbols, named->sym);
			named->is_in_tree = true;
		}
	}
	mutex_unlock(&map->lock);
}

void perf_map_reader__hush(struct perf_map_reader *map)
{
	map->has_warned = true;
}

struct perf_map_file *perf_map_reader__file(struct perf_map_reader *map)
{
	return &map->file;
}

struct perf_map_reader *perf_map_reader__new(pid_t pid)
{
	struct perf_map_reader *map = zalloc(sizeof(*map));

	if (map) {
		mutex_init(&map->lock);
		perf_map_file__init(&map->file, pid);
		map->content.utf8_fd = -1;
	}
	return map;
}

void perf_map_reader__delete(struct perf_map_reader *map)
{
	if (!map)
		return;

	while (map->all_named) {
		struct named_entry *named = map->all_named;

		map->all_named = named->next;
		symbol__delete(named->sym);
		free(named);
	}
	content__exit(&map->content);
	perf_map_file__exit(&map->file);
	mutex_destroy(&map->lock);
	free(map);
}
