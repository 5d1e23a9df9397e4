// SPDX-License-Identifier: GPL-2.0
/*
 * Name JIT code from a perf map.
 *
 * Loading keeps only each line's range. Its name is read again, and its symbol
 * made, when an address first hits it.
 */
#include "perf-map.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <linux/bitops.h>
#include <linux/err.h>
#include <linux/hash.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/time64.h>
#include <linux/zalloc.h>

#include "debug.h"
#include "hashmap-long.h"
#include "mutex.h"
#include "perf-map-file.h"
#include "perf-map-index.h"
#include "perf-map-lines.h"
#include "symbol.h"
#include "util.h"

#define LOAD_CHUNK	(64 * 1024)
/* A name is found by parsing on from the landmark before it. */
#define LANDMARK_BYTES	512
#define POLL_MIN_NS	(100 * NSEC_PER_MSEC)
#define POLL_MAX_NS	(800 * NSEC_PER_MSEC)
/* How many earlier lines at an address are asked for another name. */
#define MAX_RIVALS	8
#define MIN_MEMO_BITS	10
#define MAX_MEMO_BITS	16

struct landmark {
	u32 entry;
	u32 offset;
};

/* An entry that has been hit. */
struct named_entry {
	struct symbol *sym;
	u64 offset;
	bool is_in_tree;
	struct named_entry *next;
};

/* The last search for an address. It spares a search through all lines of a reused one. */
struct memo {
	u64 addr;
	u32 limit;
	u32 entry;
	/* The latest earlier entry that gives the address another name. */
	u32 rival;
	struct symbol *sym;
	u64 seen_at;
};

/* What depends on the file's text, and goes when that is rewritten. */
struct content {
	struct perf_map_index index;
	struct landmark *landmarks;
	size_t nr_landmarks, landmarks_allocated;
	/* From an entry's number to its named_entry. */
	struct hashmap *names;
	struct memo *memos;
	int memo_bits;
	/* Where the last whole line ends, and where the text does. */
	u64 parsed, size;
	u64 nr_lines;
	/* The last entry has no line end yet. */
	bool has_open_entry;
	/* Holds the text in place of the file, if that is in UTF-16. */
	int utf8_fd;
};

struct perf_map {
	/* perf top's display thread looks up symbols too. */
	struct mutex lock;
	struct perf_map_file file;
	struct content content;
	u64 next_poll;
	const struct perf_map_batch *batches;
	size_t nr_batches;
	/* The first entry of each batch that has been reached. */
	u32 *batch_entries;
	size_t nr_batches_reached;
	/* Even those of earlier contents: histograms keep pointers to symbols. */
	struct named_entry *all_named;
	bool has_warned;
};

struct bad_lines {
	u64 count, first;
	const char *first_problem;
};

static void content__exit(struct content *content)
{
	perf_map_index__exit(&content->index);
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
			.entry = content->index.nr,
			.offset = line->offset,
		};
	}
	return perf_map_index__add(&content->index, line->start, line->size);
}

static void content__drop_open_entry(struct content *content)
{
	if (!content->has_open_entry)
		return;

	perf_map_index__drop_last(&content->index);
	if (content->landmarks[content->nr_landmarks - 1].entry == content->index.nr)
		content->nr_landmarks--;
	if (content->names)
		hashmap__delete(content->names, content->index.nr, NULL, NULL);
	content->has_open_entry = false;
}

static int perf_map__fd(const struct perf_map *map)
{
	return map->content.utf8_fd >= 0 ? map->content.utf8_fd : map->file.fd;
}

static void perf_map__reach_batches(struct perf_map *map, u64 offset)
{
	while (map->nr_batches_reached < map->nr_batches &&
	       map->batches[map->nr_batches_reached].offset <= offset)
		map->batch_entries[map->nr_batches_reached++] = map->content.index.nr;
}

static int perf_map__parse(struct perf_map *map, struct bad_lines *bad)
{
	struct content *content = &map->content;
	struct perf_map_lines lines;
	struct perf_map_line line;
	int err = 0;

	content__drop_open_entry(content);
	zfree(&content->memos);

	perf_map_lines__init(&lines, perf_map__fd(map), content->parsed, content->size, LOAD_CHUNK);
	while (!err && perf_map_lines__next(&lines, &line)) {
		perf_map__reach_batches(map, line.offset);
		if (line.name)
			err = content__add(content, &line);

		if (!line.is_whole) {
			/* It is read again if the file grows, so it is not bad yet. */
			content->has_open_entry = line.name && !err;
			if (!map->file.site.is_gone && !map->file.fixed_path)
				break;
		}
		if (line.problem && !bad->count++) {
			bad->first = content->nr_lines + 1;
			bad->first_problem = line.problem;
		}
		if (line.is_whole) {
			content->parsed = perf_map_lines__tell(&lines);
			content->nr_lines++;
		}
	}
	perf_map__reach_batches(map, UINT64_MAX);
	perf_map_lines__exit(&lines);
	return err ?: lines.err ?: perf_map_index__build(&content->index);
}

static void perf_map__warn(struct perf_map *map, int err, const struct bad_lines *bad)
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
		pr_warning(PERF_MAP_FORMAT ": skipped %" PRIu64 " bad line%s, first line %" PRIu64
			   ": %s\n", site->pid, bad->count, bad->count == 1 ? "" : "s",
			   bad->first, bad->first_problem);
	} else {
		map->has_warned = false;
	}
}

static void perf_map__forget(struct perf_map *map)
{
	content__exit(&map->content);
	map->nr_batches_reached = 0;
}

static void perf_map__reload(struct perf_map *map)
{
	enum perf_map_change change = perf_map_file__poll(&map->file);
	struct content *content = &map->content;
	struct bad_lines bad = {};
	int err = 0;

	if (change != PERF_MAP__SAME) {
		u64 size = map->file.version.size;

		if (change == PERF_MAP__REWRITTEN || !content->parsed || content->utf8_fd >= 0) {
			perf_map__forget(map);
			content->utf8_fd = perf_map_lines__from_utf16(map->file.fd, size);
		}
		if (content->utf8_fd >= 0)
			size = lseek(content->utf8_fd, 0, SEEK_END);
		content->size = size;
		err = perf_map__parse(map, &bad);
		if (err)
			perf_map__forget(map);
	}
	perf_map_file__rest(&map->file);

	/* A file that shrank while it was read will show as rewritten next time. */
	if (err != -ESTALE)
		perf_map__warn(map, err, &bad);
}

/* It is read for each sample, and need not be exact. */
static u64 coarse_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return (u64)now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

static void perf_map__update(struct perf_map *map)
{
	u64 start, end;

	if (map->next_poll == UINT64_MAX)
		return;

	start = coarse_now();
	if (start < map->next_poll)
		return;

	perf_map__reload(map);

	/* A large map that keeps changing must not take all the time. */
	end = coarse_now();
	if (map->file.fixed_path)
		map->next_poll = UINT64_MAX;
	else
		map->next_poll = end + clamp(4 * (end - start), (u64)POLL_MIN_NS, (u64)POLL_MAX_NS);
}

/* The demanglers for Java and OCaml would rewrite names that JITs mean as they are. */
static bool is_mangled(const char *name)
{
	return (strstarts(name, "_Z") || strstarts(name, "_R")) && !strchr(name, ' ');
}

static struct symbol *symbol_from_line(const struct perf_map_line *line)
{
	struct perf_map_line readable = *line;
	char *name = perf_map_line__name(line);
	char *demangled = NULL;
	struct symbol *sym;

	if (name && is_mangled(name))
		demangled = dso__demangle_sym(/*dso=*/NULL, /*kmodule=*/0, name);
	if (demangled) {
		/* It has become longer, and Rust's escapes can stand for any character. */
		readable.name = demangled;
		readable.name_len = strlen(demangled);
		free(name);
		name = perf_map_line__name(&readable);
		free(demangled);
	}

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

static bool perf_map__read_entry(struct perf_map *map, u32 entry, struct named_entry *named)
{
	const struct content *content = &map->content;
	const struct landmark *landmark = content__landmark(content, entry);
	u32 to_skip = entry - landmark->entry;
	struct perf_map_lines lines;
	struct perf_map_line line;
	bool found = false;

	if (!perf_map_file__wake(&map->file))
		return false;

	perf_map_lines__init(&lines, perf_map__fd(map), landmark->offset, content->size,
			     LANDMARK_BYTES + 192);
	while (!found && perf_map_lines__next(&lines, &line))
		found = line.name && !to_skip--;

	/* HotSpot, for one, rewrites its file in place. */
	if (found && line.start == content->index.starts[entry] &&
	    line.size == perf_map_index__size(&content->index, entry) &&
	    (map->file.fixed_path || perf_map_file__is_intact(&map->file))) {
		named->sym = symbol_from_line(&line);
		named->offset = line.offset;
	} else if (!map->file.fixed_path) {
		map->file.version.exists = false;
		map->next_poll = 0;
	}
	perf_map_lines__exit(&lines);
	perf_map_file__rest(&map->file);
	return named->sym;
}

static struct named_entry *perf_map__name(struct perf_map *map, u32 entry)
{
	struct content *content = &map->content;
	struct named_entry *named;

	if (!content->names) {
		struct hashmap *names = hashmap__new(long_hash, long_equal, /*ctx=*/NULL);

		if (IS_ERR(names))
			return NULL;
		content->names = names;
	}
	if (hashmap__find(content->names, entry, &named))
		return named;

	named = zalloc(sizeof(*named));
	if (!named || !perf_map__read_entry(map, entry, named)) {
		free(named);
		return NULL;
	}
	named->next = map->all_named;
	map->all_named = named;
	return hashmap__add(content->names, entry, named) ? NULL : named;
}

/* The first entry of the first batch that was still absent at @time. */
static u32 perf_map__entries_at(const struct perf_map *map, u64 time)
{
	size_t low = 0, high = map->nr_batches;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		/* What was there at the first look has always been there. */
		if (map->batches[middle].absent_at < time || !map->batches[middle].absent_at)
			low = middle + 1;
		else
			high = middle;
	}
	return low < map->nr_batches ? map->batch_entries[low] : map->content.index.nr;
}

static size_t perf_map__batch_of(const struct perf_map *map, u32 entry)
{
	size_t low = 0, high = map->nr_batches;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (map->batch_entries[middle] <= entry)
			low = middle;
		else
			high = middle;
	}
	return low;
}

static u32 perf_map__find_rival(struct perf_map *map, u64 addr, u32 entry, const char *name)
{
	for (int i = 0; i < MAX_RIVALS; i++) {
		struct named_entry *named;

		entry = perf_map_index__last(&map->content.index, addr, 0, entry);
		if (entry == PERF_MAP_NO_ENTRY)
			break;

		named = perf_map__name(map, entry);
		if (!named || strcmp(named->sym->name, name))
			return entry;
	}
	return PERF_MAP_NO_ENTRY;
}

/* In the first batch from entry @from on that covers @addr, the last entry that does. */
static u32 perf_map__search_from(const struct perf_map *map, u64 addr, u32 from)
{
	const struct perf_map_index *index = &map->content.index;
	u32 entry = perf_map_index__first(index, addr, from, index->nr);
	size_t next;

	if (entry == PERF_MAP_NO_ENTRY)
		return entry;

	next = perf_map__batch_of(map, entry) + 1;
	return perf_map_index__last(index, addr, entry,
				    next < map->nr_batches ? map->batch_entries[next] : index->nr);
}

/* Bring @memo to the last entry before @limit that covers @addr. */
static void perf_map__search(struct perf_map *map, struct memo *memo, u64 addr, u32 limit)
{
	const struct perf_map_index *index = &map->content.index;
	struct named_entry *named;
	u32 entry;

	if (!memo->limit || memo->addr != addr || memo->limit > limit)
		*memo = (struct memo){ .addr = addr };
	else if (memo->limit == limit)
		return;

	entry = perf_map_index__last(index, addr, memo->limit, limit);

	/* Many JITs buffer their lines, or write them at exit. */
	if (entry == PERF_MAP_NO_ENTRY && !memo->limit)
		entry = perf_map__search_from(map, addr, limit);

	memo->limit = limit;
	if (entry == PERF_MAP_NO_ENTRY)
		return;

	named = perf_map__name(map, entry);
	if (!named) {
		*memo = (struct memo){};
		return;
	}
	memo->entry = entry;
	memo->sym = named->sym;
	memo->rival = perf_map__find_rival(map, addr, entry, named->sym->name);
	memo->seen_at = map->nr_batches ? map->batches[perf_map__batch_of(map, entry)].seen_at :
					  PERF_MAP_LATEST;
}

/* An address has a second place, for when another has taken its first. */
static struct memo *content__memo(const struct content *content, u64 addr)
{
	u32 place = hash_64(addr, content->memo_bits);
	struct memo *first = &content->memos[place];

	return !first->limit || first->addr == addr ? first : &content->memos[place ^ 1];
}

static struct perf_map_hit __perf_map__find(struct perf_map *map, u64 addr, u64 time)
{
	struct content *content = &map->content;
	struct memo scratch = {}, *memo = &scratch;
	struct perf_map_hit hit = {};

	perf_map__update(map);
	if (!content->index.nr)
		return hit;

	if (!content->memos && content->index.nr >= 1 << MIN_MEMO_BITS) {
		content->memo_bits = min(fls(content->index.nr), MAX_MEMO_BITS);
		content->memos = calloc(1 << content->memo_bits, sizeof(*memo));
	}
	if (content->memos)
		memo = content__memo(content, addr);

	perf_map__search(map, memo, addr, perf_map__entries_at(map, time));
	if (!memo->sym)
		return hit;

	hit.sym = memo->sym;
	hit.seen_at = memo->seen_at;
	hit.is_late = memo->entry >= memo->limit;
	if (memo->rival != PERF_MAP_NO_ENTRY) {
		hit.is_guess = !map->nr_batches || hit.is_late;
		hit.is_changing = !hit.is_guess && time <= hit.seen_at;
	}
	return hit;
}

struct perf_map_hit perf_map__find(struct perf_map *map, u64 addr, u64 time)
{
	struct perf_map_hit hit;

	mutex_lock(&map->lock);
	hit = __perf_map__find(map, addr, time);
	/* The file turned out to have been rewritten. */
	if (!map->next_poll)
		hit = __perf_map__find(map, addr, time);
	mutex_unlock(&map->lock);
	return hit;
}

struct symbol *perf_map__find_next(struct perf_map *map, u64 addr, u64 time)
{
	struct named_entry *named = NULL;
	u32 entry = PERF_MAP_NO_ENTRY;

	mutex_lock(&map->lock);
	perf_map__update(map);
	if (map->content.index.nr)
		entry = perf_map__search_from(map, addr, perf_map__entries_at(map, time));
	if (entry != PERF_MAP_NO_ENTRY)
		named = perf_map__name(map, entry);
	mutex_unlock(&map->lock);
	return named ? named->sym : NULL;
}

int perf_map__load(struct perf_map *map)
{
	int nr;

	mutex_lock(&map->lock);
	perf_map__update(map);
	nr = map->file.version.exists ? (int)map->content.index.nr : -1;
	mutex_unlock(&map->lock);
	return nr;
}

void perf_map__insert_symbols(struct perf_map *map, struct rb_root_cached *symbols)
{
	mutex_lock(&map->lock);
	perf_map__update(map);
	for (u32 entry = 0; entry < map->content.index.nr; entry++) {
		struct named_entry *named = perf_map__name(map, entry);

		if (named && !named->is_in_tree) {
			symbols__insert(symbols, named->sym);
			named->is_in_tree = true;
		}
	}
	mutex_unlock(&map->lock);
}

void perf_map__visit_hits(struct perf_map *map, perf_map_hit_fn cb, void *arg)
{
	mutex_lock(&map->lock);
	for (struct named_entry *named = map->all_named; named; named = named->next)
		cb(named->sym, named->offset, arg);
	mutex_unlock(&map->lock);
}

struct perf_map_file *perf_map__file(struct perf_map *map)
{
	return &map->file;
}

struct perf_map *perf_map__new(pid_t pid)
{
	struct perf_map *map = zalloc(sizeof(*map));

	if (map) {
		mutex_init(&map->lock);
		perf_map_file__init(&map->file, pid);
		map->content.utf8_fd = -1;
	}
	return map;
}

struct perf_map *perf_map__new_copy(pid_t pid, const char *path,
				    const struct perf_map_batch *batches, size_t nr_batches)
{
	struct perf_map *map = perf_map__new(pid);

	if (!map)
		return NULL;

	map->batches = batches;
	map->nr_batches = nr_batches;
	map->batch_entries = calloc(nr_batches + 1, sizeof(*map->batch_entries));
	map->file.fixed_path = strdup(path);
	if (!map->batch_entries || !map->file.fixed_path) {
		perf_map__delete(map);
		return NULL;
	}
	return map;
}

void perf_map__delete(struct perf_map *map)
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
	free(map->batch_entries);
	mutex_destroy(&map->lock);
	free(map);
}
