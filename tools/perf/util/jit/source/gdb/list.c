// SPDX-License-Identifier: GPL-2.0
/*
 * Follow the list of ELF images that a JIT keeps for debuggers: "JIT Interface" in GDB's manual.
 *
 * GDB has a breakpoint that stops the JIT at each change. perf only reads, so it compares the
 * list with what that held before. An image is copied at once, as the JIT can free it, or exit,
 * before the samples are matched with its functions.
 */
#include "list.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <linux/hash.h>
#include <linux/kernel.h>
#include <linux/zalloc.h>

#include "image.h"
#include "jit/record/recorder.h"
#include "proc/elf-file.h"
#include "time-utils.h"
#include "util.h"

#define MAX_ENTRIES	100000
#define MAX_MEMORY	(256 << 20)
/* An update that is not urgent begins no copy once it has read this many bytes. */
#define MAX_READ	(16 << 20)
/* About what libdw takes for a row of a line table. */
#define ROW_SIZE	128
/* A list that cannot be followed in this many walks in a row is broken, not merely changing. */
#define MAX_TORN	3
/* A walk compares the content of known images until this many were unchanged. */
#define NR_COMPARED	32
/*
 * Least time between walks, per list entry. This limits walks to 10% of a CPU after a change,
 * and 0.2% otherwise. BYTE_NS, per byte of an image, limits reading to 10% too.
 */
#define PROMPTED_NS	(20 * NSEC_PER_USEC)
#define ROUTINE_NS	NSEC_PER_MSEC
#define BYTE_NS		5
#define SEARCH_NS	(100 * NSEC_PER_MSEC)
/* How long the copy of an unregistered image is kept, for the samples from before. */
#define KEEP_NS		(2 * NSEC_PER_SEC)
/*
 * If code is replaced within this time or this many updates, polls may miss other code at its
 * address. Each such replacement keeps the names there in doubt for DOUBT_NS longer.
 */
#define BRIEF_NS	(20 * NSEC_PER_MSEC)
#define BRIEF_UPDATES	4
#define DOUBT_NS	(100 * NSEC_PER_MSEC)
#define MAX_DOUBT_NS	NSEC_PER_SEC

/* The process's struct jit_code_entry, and where that is. */
struct code_entry {
	u64 address, next, prev, image, size;
};

struct gdb_image {
	struct list_head node;
	struct code_entry entry;
	struct image_part tables[GDB_NR_TABLES];
	u64 added_at, gone_at, doubt_until;
	/* The update that added it, and the last walk that met it. */
	u32 update, walk;
	/* Its latest lines. */
	u32 first, nr;
	bool has_lines, is_elf;
	/* NULL if it was not copied, or the copy has been freed. */
	char *bytes;
};

static size_t address__hash(long key, void *ctx __maybe_unused)
{
	return key;
}

static bool address__equal(long a, long b, void *ctx __maybe_unused)
{
	return a == b;
}

struct gdb_list *gdb_list__new(pid_t pid, struct budget *memory)
{
	struct gdb_list *list = zalloc(sizeof(*list));

	if (list) {
		list->pid = pid;
		list->memory = memory;
		list->needs_search = true;
		mutex_init(&list->lock);
		hashmap__init(&list->by_entry, address__hash, address__equal, /*ctx=*/NULL);
		INIT_LIST_HEAD(&list->live);
		INIT_LIST_HEAD(&list->leaving);
		INIT_LIST_HEAD(&list->gone);
		INIT_LIST_HEAD(&list->freed);
	}
	return list;
}

/* A list gets a quarter of the budget at most, as the names of all processes need the rest. */
static bool list__charge(struct gdb_list *list, u64 size)
{
	return size <= min_t(u64, MAX_MEMORY, list->memory->limit / 4) - list->memory_used &&
	       budget__take(list->memory, &list->memory_used, size);
}

static void list__refund(struct gdb_list *list, u64 size)
{
	list->memory_used -= size;
	budget__give_back(list->memory, &size);
}

static void list__close_details(struct gdb_list *list)
{
	gdb_details__delete(list->details);
	list__refund(list, list->max_rows * ROW_SIZE);
	list->opened = NULL;
	list->details = NULL;
	list->max_rows = 0;
}

static void list__free_image(struct gdb_list *list, struct gdb_image *image)
{
	if (list->opened == image)
		list__close_details(list);
	if (image->bytes)
		list__refund(list, image->entry.size);
	zfree(&image->bytes);
	list_del(&image->node);
	/* Its lines still point at it. */
	if (image->has_lines)
		list_add(&image->node, &list->freed);
	else
		free(image);
}

void gdb_list__delete(void *arg)
{
	struct gdb_list *list = arg;
	struct gdb_image *image, *next;

	if (!list)
		return;

	list_splice(&list->live, &list->gone);
	list_splice(&list->leaving, &list->gone);
	list_for_each_entry_safe(image, next, &list->gone, node)
		list__free_image(list, image);
	list_for_each_entry_safe(image, next, &list->freed, node)
		free(image);
	hashmap__clear(&list->by_entry);
	perf_map_ranges__exit(&list->ranges);
	mutex_destroy(&list->lock);
	free(list->lines);
	free(list);
}

static void list__complain(struct gdb_list *list, const char *problem)
{
	list->problem = list->problem ?: problem;
}

static void list__add_line(struct gdb_list *list, u64 start, u64 size, struct gdb_line line)
{
	if (list->ranges.nr < GDB_MAX_LINES &&
	    !realloc_array_as_needed(list->lines, list->allocated, list->ranges.nr, NULL)) {
		list->lines[list->ranges.nr] = line;
		perf_map_ranges__add(&list->ranges, start, size);
	}
}

/* @image has code where @old had some. */
static void image__replace(struct gdb_image *image, const struct gdb_image *old)
{
	u64 now = image->added_at, until = old->doubt_until;

	if (old->update != image->update &&
	    (now - old->added_at < BRIEF_NS || image->update - old->update <= BRIEF_UPDATES))
		until = min_t(u64, max(until, now) + DOUBT_NS, now + MAX_DOUBT_NS);
	image->doubt_until = max(image->doubt_until, until);
}

static void add_function(void *arg, u64 start, u64 size, const char *name)
{
	struct gdb_list *list = arg;
	struct gdb_image *image = list_last_entry(&list->live, struct gdb_image, node);
	u32 other = perf_map_ranges__last(&list->ranges, start, 0, list->ranges.nr);

	if (other < image->first)
		image__replace(image, list->lines[other].image);
	/* A second name for a function would put the first in doubt. */
	else if (other != PERF_MAP_NO_ENTRY && list->ranges.starts[other] == start)
		return;
	list__add_line(list, start, size, (struct gdb_line){ name, image });
}

/*
 * Cancel each function of @image with a nameless line, except where a later image has reused
 * the addresses.
 *
 * The code was unregistered at some time since the last poll, and until then it may have run.
 * With @may_have_run, its name follows once more: that names those samples, but in doubt.
 */
static void list__cancel(struct gdb_list *list, struct gdb_image *image, bool may_have_run)
{
	struct perf_map_ranges *ranges = &list->ranges;
	u32 nr = ranges->nr;

	for (u32 i = image->first; i < image->first + image->nr; i++) {
		u64 size = perf_map_ranges__size(ranges, i), start = ranges->starts[i];
		u32 head = perf_map_ranges__last(ranges, start, image->first + image->nr, nr);
		u32 tail = perf_map_ranges__last(ranges, start + size - 1,
						 image->first + image->nr, nr);
		u64 end = tail == PERF_MAP_NO_ENTRY ? start + size : ranges->starts[tail];

		if (head != PERF_MAP_NO_ENTRY)
			start = ranges->starts[head] + perf_map_ranges__size(ranges, head);
		if (!list->lines[i].name || start >= end)
			continue;

		list__add_line(list, start, end - start, (struct gdb_line){ .image = image });
		if (may_have_run && end - start == size)
			list__add_line(list, start, size, list->lines[i]);
	}
	if (may_have_run) {
		image->first = nr;
		image->nr = ranges->nr - nr;
	}
}

static void list__remove(struct gdb_list *list, struct gdb_image *image)
{
	hashmap__delete(&list->by_entry, (long)image->entry.address, NULL, NULL);
	list__cancel(list, image, /*may_have_run=*/true);
	list_move_tail(&image->node, &list->leaving);
}

static u64 mix(u64 hash, u64 word)
{
	hash = (hash ^ word) * GOLDEN_RATIO_64;
	return hash ^ hash >> 32;
}

/* malloc() often gives a new image the address of an old one: only the content tells them apart. */
static bool list__is_unchanged(struct gdb_list *list, const struct gdb_image *image,
			       const struct code_entry *entry, int fd)
{
	char block[16384];

	if (image->entry.image != entry->image || image->entry.size != entry->size)
		return false;
	if (!image->bytes)
		return image->is_elf || !fd__has_elf_magic(fd, entry->image);

	for (int i = 0; i < GDB_NR_TABLES; i++) {
		u64 at = min(image->tables[i].offset, entry->size);
		u64 end = at + min(image->tables[i].size, entry->size - at);

		for (size_t len; (len = min_t(u64, end - at, sizeof(block))); at += len) {
			list->nr_bytes += len;
			if (!proc_memory__read(fd, entry->image + at, block, len) ||
			    memcmp(block, image->bytes + at, len))
				return false;
		}
	}
	return true;
}

/* Returns false if the image changed while it was read. */
static bool list__add(struct gdb_list *list, const struct code_entry *entry, int fd)
{
	struct gdb_image *image = zalloc(sizeof(*image));
	bool is_read;

	if (!image || hashmap__add(&list->by_entry, (long)entry->address, image)) {
		free(image);
		return true;
	}

	list_add_tail(&image->node, &list->live);
	image->entry = *entry;
	image->added_at = rdclock();
	image->update = list->nr_updates;
	image->first = list->ranges.nr;
	image->is_elf = fd__has_elf_magic(fd, entry->image);
	if (!image->is_elf)
		return true;
	if (!list__charge(list, entry->size)) {
		list__complain(list, "its images are larger than 256 MiB, or memory is short");
		return true;
	}

	image->bytes = calloc(1, entry->size + 1);
	if (!image->bytes) {
		list__refund(list, entry->size);
		return true;
	}
	list->nr_bytes += entry->size;
	is_read = proc_memory__read(fd, entry->image, image->bytes, entry->size);
	/* An image with no tables may be half written, so any change to it counts. */
	image->tables[0].size = entry->size;
	gdb_image__tables(image->bytes, entry->size, image->tables);
	if (!is_read || !list__is_unchanged(list, image, entry, fd)) {
		hashmap__delete(&list->by_entry, (long)entry->address, NULL, NULL);
		list__free_image(list, image);
		return false;
	}

	gdb_image__visit(image->bytes, entry->size, add_function, list);
	image->nr = list->ranges.nr - image->first;
	image->has_lines = image->nr;
	return true;
}

/* The entry has the pointers next, prev and image, and then a size of 64 bits. */
static bool entry__read(struct code_entry *entry, const struct proc_symbol *abi, int fd,
			u64 address)
{
	/* Only i386 does not align that size to 8 bytes. */
	size_t size_at = abi->is_64_bit ? 24 : abi->machine == EM_386 ? 12 : 16;
	union {
		u64 wide[4];
		u32 narrow[8];
	} raw;

	if (!proc_memory__read(fd, address, &raw, size_at + 8))
		return false;

	entry->address = address;
	entry->next = abi->is_64_bit ? raw.wide[0] : raw.narrow[0];
	entry->prev = abi->is_64_bit ? raw.wide[1] : raw.narrow[1];
	entry->image = abi->is_64_bit ? raw.wide[2] : raw.narrow[2];
	memcpy(&entry->size, (char *)&raw + size_at, 8);
	return true;
}

/* What the descriptors say. Their stamp changes with nearly every change to their lists. */
struct heads {
	u64 first[GDB_MAX_DESCRIPTORS], relevant[GDB_MAX_DESCRIPTORS], stamp;
};

/* A descriptor has a version, an action, the entry that this was for, and the first entry. */
static bool list__read_heads(const struct gdb_list *list, int fd, struct heads *heads)
{
	*heads = (struct heads){};
	for (int i = 0; i < list->nr_descriptors; i++) {
		const struct proc_symbol *symbol = &list->descriptors[i];
		union {
			u64 wide[3];
			u32 narrow[6];
		} raw = {};

		/* The process is gone. An error instead means that the library is. */
		if (!pread(fd, &raw, symbol->is_64_bit ? 24 : 16, symbol->address))
			return false;
		if (raw.narrow[0] != 1)
			continue;

		heads->relevant[i] = symbol->is_64_bit ? raw.wide[1] : raw.narrow[2];
		heads->first[i] = symbol->is_64_bit ? raw.wide[2] : raw.narrow[3];
		if (heads->first[i])
			heads->stamp = mix(mix(heads->stamp, heads->first[i]),
					   heads->relevant[i] + raw.narrow[1]);
	}
	return true;
}

/* A JIT can replace its newest image and leave the descriptor as it was. */
static bool list__has_new_head(struct gdb_list *list, int fd, const struct heads *heads)
{
	for (int i = 0; i < list->nr_descriptors; i++) {
		struct code_entry entry;
		struct gdb_image *image;

		if (hashmap__find(&list->by_entry, (long)heads->first[i], &image) &&
		    entry__read(&entry, &list->descriptors[i], fd, heads->first[i]) &&
		    !list__is_unchanged(list, image, &entry, fd))
			return true;
	}
	return false;
}

/* The entries that a walk has met, and whose images are not known. */
struct walk {
	struct code_entry *new;
	size_t nr_new, allocated;
};

/* Mark the images that are still in list @i. Returns why some may be missed, or NULL. */
static const char *list__walk(struct gdb_list *list, int fd, const struct heads *heads, int i,
			      struct walk *walk)
{
	u64 address = heads->first[i], mark = 0, prev = 0;
	const char *problem = NULL;
	int nr_unchanged = 0;

	for (u64 nr = 1; address; nr++) {
		struct code_entry entry;
		struct gdb_image *image;
		bool is_known;

		/* Brent's method: in a circle, the walk comes back to one of its marks. */
		if (address == mark)
			return "its list is circular";
		if (!(nr & (nr - 1)))
			mark = address;
		if (list->nr_steps++ >= MAX_ENTRIES)
			return "its list has over 100000 entries, and the rest was not read";
		if (!entry__read(&entry, &list->descriptors[i], fd, address))
			return "its list leads to memory that cannot be read";

		/* An entry that was freed and zeroed during the walk looks like the last. */
		if (!entry.image || (prev && entry.prev != prev))
			problem = "its list has an entry that is empty or does not link back";

		is_known = hashmap__find(&list->by_entry, (long)address, &image) &&
			   image->entry.image == entry.image && image->entry.size == entry.size;
		if (is_known && (nr_unchanged < NR_COMPARED || address == heads->relevant[i])) {
			is_known = list__is_unchanged(list, image, &entry, fd);
			nr_unchanged = is_known ? nr_unchanged + 1 : 0;
		}
		if (is_known)
			image->walk = list->nr_walks;
		else if (!realloc_array_as_needed(walk->new, walk->allocated, walk->nr_new, NULL))
			walk->new[walk->nr_new++] = entry;
		prev = address;
		address = entry.next;
	}
	return problem;
}

/* Returns false if the walk may lack images: it left some, or the lists changed or went away. */
static bool list__compare(struct gdb_list *list, int fd, const struct heads *heads, bool is_urgent)
{
	struct gdb_image *image, *next;
	const char *problem = NULL;
	struct walk walk = {};
	struct heads after;
	u64 max_bytes;
	bool is_alive, is_last_try;

	list->nr_walks++;
	list->nr_steps = 0;
	for (int i = 0; i < list->nr_descriptors; i++)
		problem = list__walk(list, fd, heads, i, &walk) ?: problem;

	/* Drop the images that the walk did not reach. If it broke, only on the last try. */
	is_alive = list__read_heads(list, fd, &after);
	is_last_try = list->nr_torn + 1 >= MAX_TORN || list->nr_steps > MAX_ENTRIES;
	if (is_alive && (!problem || is_last_try)) {
		list_for_each_entry_safe(image, next, &list->live, node) {
			if (image->walk != list->nr_walks)
				list__remove(list, image);
		}
	}

	/* JITs add at the head, and of two images with one address the later has to win. */
	max_bytes = is_urgent ? UINT64_MAX : list->nr_bytes + MAX_READ;
	while (is_alive && walk.nr_new && list->nr_bytes < max_bytes) {
		if (!list__add(list, &walk.new[--walk.nr_new], fd))
			problem = problem ?: "an image in its list cannot be read";
	}
	free(walk.new);

	list->nr_torn = problem && is_alive ? list->nr_torn + 1 : 0;
	if (!list->nr_torn)
		return is_alive && !walk.nr_new;
	/* A JIT that is busy can tear each walk. */
	if (!is_last_try || (after.stamp != heads->stamp && list->nr_steps <= MAX_ENTRIES))
		return false;

	list__complain(list, problem);
	return !walk.nr_new;
}

static void list__retire(struct gdb_list *list, u64 now)
{
	struct gdb_image *image, *next;

	list_for_each_entry_reverse(image, &list->live, node) {
		if (now - image->added_at >= MAX_DOUBT_NS)
			break;
		if (now < image->doubt_until)
			list__cancel(list, image, /*may_have_run=*/true);
	}
	list_for_each_entry_safe(image, next, &list->leaving, node) {
		list__cancel(list, image, /*may_have_run=*/false);
		image->gone_at = now;
		list_move_tail(&image->node, &list->gone);
	}
	list_for_each_entry_safe(image, next, &list->gone, node) {
		if (now - image->gone_at < KEEP_NS)
			break;
		list__free_image(list, image);
	}
}

enum gdb_update gdb_list__update(struct gdb_list *list, int fd, bool is_urgent)
{
	enum gdb_update update = GDB_UPDATE__QUICK;
	u64 now = rdclock(), waited = now - list->walked_at;
	struct heads heads;

	if (list->needs_search && (is_urgent || now - list->searched_at >= SEARCH_NS)) {
		struct proc_symbol found[GDB_MAX_DESCRIPTORS];
		int nr = proc__find_symbol(list->pid, fd, "__jit_debug_descriptor",
					   /*is_private=*/true, found, ARRAY_SIZE(found));

		/* A process that exits meanwhile seems to have fewer. */
		if (nr && list__read_heads(list, fd, &heads)) {
			memcpy(list->descriptors, found, nr * sizeof(*found));
			list->nr_descriptors = nr;
		}
		list->needs_search = false;
		list->searched_at = rdclock();
	}

	list__retire(list, now);
	if (!list__read_heads(list, fd, &heads))
		return GDB_UPDATE__GONE;
	if (!is_urgent && now - list->read_at < list->nr_bytes * BYTE_NS)
		return GDB_UPDATE__PUT_OFF;

	list->nr_updates++;
	list->nr_bytes = 0;
	list->read_at = now;
	if (heads.stamp != list->stamp || list__has_new_head(list, fd, &heads))
		update = is_urgent || waited >= list->nr_steps * PROMPTED_NS ?
			 GDB_UPDATE__PROMPTED : GDB_UPDATE__PUT_OFF;
	else if (heads.stamp && waited >= (list->nr_steps + NR_COMPARED) * ROUTINE_NS)
		update = GDB_UPDATE__ROUTINE;

	if (update == GDB_UPDATE__PROMPTED || update == GDB_UPDATE__ROUTINE) {
		bool is_whole = list__compare(list, fd, &heads, is_urgent);

		list->stamp = is_whole ? heads.stamp : ~heads.stamp;
		list->walked_at = rdclock();
		update = is_whole ? update : GDB_UPDATE__PUT_OFF;
	}
	list->is_complete |= list->nr_descriptors && update != GDB_UPDATE__PUT_OFF;
	return update;
}

const char *gdb_list__name(const struct gdb_list *list, u32 entry)
{
	const struct gdb_line *line = &list->lines[entry];

	return line->image->bytes ? line->name : NULL;
}

void gdb_list__read_details(struct gdb_list *list, u32 entry, struct strbuf *out)
{
	struct gdb_image *image = list->lines[entry].image;

	if (!gdb_list__name(list, entry))
		return;

	if (image != list->opened) {
		list__close_details(list);
		list->details = gdb_details__new(image->bytes, image->entry.size, &list->max_rows);
		list->opened = image;
		if (!list__charge(list, list->max_rows * ROW_SIZE)) {
			list__complain(list, "an image has too many source lines to read");
			list->max_rows = 0;
		}
	}
	gdb_details__write(list->details, list->ranges.starts[entry],
			   perf_map_ranges__size(&list->ranges, entry), list->max_rows, out);
}
