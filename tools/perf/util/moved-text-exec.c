// SPDX-License-Identifier: GPL-2.0
/*
 * Keep the names of a program's moved text, from a recording's events alone.
 *
 * The kernel sends no event for munmap(). So new code over a library's text
 * looks the same whether it is a copy or a JIT's after dlclose(). The program
 * itself cannot be unloaded: until the next exec, code there is its text.
 */
#include "moved-text-exec.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <linux/kernel.h>
#include <linux/refcount.h>
#include <linux/zalloc.h>

#include "build-id.h"
#include "debug.h"
#include "dso.h"
#include "elf-image.h"
#include "elf-layout.h"
#include "event.h"
#include "map.h"
#include "mapped-elf.h"
#include "maps.h"
#include "moved-text.h"
#include "symbol.h"
#include "thread.h"
#include "untrusted-file.h"

struct exec_image {
	refcount_t refcnt;
	/* The first code that the exec mapped. Its dso is the program. */
	struct map *text;
	/* From its event. 0 if that had a build ID instead. */
	dev_t dev;
	u64 ino, ino_generation;
	/* Around all code from that file. Node.js and BOLT have several segments of it. */
	u64 lowest, highest;

	/* The file is read for the first overlay, so ordinary programs never pay. */
	bool was_read;
	enum moved_text_refusal refusal;
	struct elf_layout *layout;
	u64 bias;
};

struct exec_image *exec_image__get(struct exec_image *image)
{
	if (image)
		refcount_inc(&image->refcnt);
	return image;
}

void exec_image__put(struct exec_image *image)
{
	if (image && refcount_dec_and_test(&image->refcnt)) {
		map__put(image->text);
		free(image->layout);
		free(image);
	}
}

void moved_text__exec(struct thread *thread)
{
	struct exec_image *image = moved_text__enabled ? zalloc(sizeof(*image)) : NULL;

	if (image)
		refcount_set(&image->refcnt, 1);
	maps__set_exec_image(thread__maps(thread), image);
}

static void exec_image__set_text(struct exec_image *image, struct map *map,
				 const struct perf_record_mmap2 *event)
{
	image->text = map__get(map);
	image->lowest = map__start(map);
	image->highest = map__end(map);
	if (!(event->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID)) {
		image->dev = makedev(event->maj, event->min);
		image->ino = event->ino;
		image->ino_generation = event->ino_generation;
	}
}

/* An inode number means nothing on another file system, such as a copy for analysis. */
static bool exec_image__was_replaced_by(const struct exec_image *image, int fd)
{
	struct stat st;

	if (!image->ino || symbol_conf.symfs[0] || fstat(fd, &st) || st.st_dev != image->dev)
		return false;

	return st.st_ino != image->ino ||
	       mapped_elf__is_other_generation(fd, image->ino_generation);
}

static bool dso__has_other_build_id(struct dso *dso, const u8 *data, size_t size)
{
	struct build_id bid;

	if (!dso__has_build_id(dso))
		return false;

	memset(&bid, 0, sizeof(bid));
	build_id__init(&bid, data, min(size, sizeof(bid.data)));
	return !dso__build_id_equal(dso, &bid);
}

static int open_if_same_build(struct dso *dso, const char *path)
{
	int fd = untrusted_file__open(path);
	struct build_id bid;

	if (fd < 0)
		return fd;

	elf_file__read_build_id(fd, &bid);
	if (dso__has_other_build_id(dso, bid.data, bid.size)) {
		close(fd);
		return -ENOENT;
	}
	return fd;
}

static int exec_image__open(const struct exec_image *image, pid_t pid)
{
	struct dso *dso = map__dso(image->text);
	char path[PATH_MAX];
	int fd;

	symbol__join_symfs(path, dso__long_name(dso));
	fd = open_if_same_build(dso, path);
	/* A build ID from the header is that of the file at the end of the recording. */
	if (fd >= 0 && exec_image__was_replaced_by(image, fd)) {
		close(fd);
		return -ENOENT;
	}

	if (fd < 0 && dso__build_id_filename(dso, path, sizeof(path), /*is_debug=*/false)) {
		int cached = untrusted_file__open(path);

		if (cached >= 0)
			return cached;
	}

	/* In a container that is still there. */
	if (fd == -ENOENT && dso__has_build_id(dso)) {
		scnprintf(path, sizeof(path), "/proc/%d/root%s", pid, dso__long_name(dso));
		fd = open_if_same_build(dso, path);
		if (fd < 0)
			fd = -ENOENT;
	}
	return fd;
}

static enum moved_text_refusal exec_image__find_bias(struct exec_image *image)
{
	u64 pgoff = map__pgoff(image->text);

	/* If events were lost or left out, the first one may be a library's. */
	if (!image->layout->is_program)
		return MOVED_TEXT__UNCONFIRMED;

	for (unsigned int i = 0; i < image->layout->nr_segments; i++) {
		const struct elf_segment *seg = &image->layout->segments[i];

		if (!seg->exec)
			continue;
		if (seg->offset < pgoff || seg->offset - pgoff >= map__size(image->text))
			break;

		image->bias = map__start(image->text) + (seg->offset - pgoff) - seg->vaddr;
		return MOVED_TEXT__NOT_REFUSED;
	}
	return MOVED_TEXT__UNCONFIRMED;
}

static void exec_image__read(struct exec_image *image, pid_t pid)
{
	int fd = exec_image__open(image, pid), err = fd;

	image->was_read = true;
	if (fd >= 0) {
		image->layout = malloc(sizeof(*image->layout));
		err = image->layout ? elf_layout__read(image->layout, fd) : -ENOMEM;
		close(fd);
	}
	image->refusal = err ? moved_text_refusal__from_errno(err) : exec_image__find_bias(image);
}

static bool overlaps(struct map *map, u64 start, u64 end)
{
	return map__start(map) < end && start < map__end(map);
}

/* Is @map in the program's text? If the file cannot be read, might it be? */
static bool exec_image__holds(struct exec_image *image, struct thread *thread, struct map *map)
{
	if (!overlaps(map, image->lowest, image->highest))
		return false;

	if (!image->was_read)
		exec_image__read(image, thread__pid(thread));
	if (image->refusal)
		return moved_text__covers_text(thread, map__start(map), map__end(map));

	for (unsigned int i = 0; i < image->layout->nr_segments; i++) {
		const struct elf_segment *seg = &image->layout->segments[i];

		if (seg->exec && overlaps(map, image->bias + seg->start, image->bias + seg->end))
			return true;
	}
	return false;
}

/* Put the program back wherever @overlay lies in one of its executable segments. */
static int exec_image__restore(const struct exec_image *image, struct thread *thread,
			       struct map *overlay)
{
	for (unsigned int i = 0; i < image->layout->nr_segments; i++) {
		const struct elf_segment *seg = &image->layout->segments[i];
		u64 start = max(map__start(overlay), image->bias + seg->start);
		u64 end = min(map__end(overlay), image->bias + seg->end);
		struct map *piece;
		int err;

		if (!seg->exec || start >= end)
			continue;

		piece = map__clone(image->text);
		if (!piece)
			return -ENOMEM;

		map__set_start(piece, start);
		map__set_end(piece, end);
		map__set_pgoff(piece, elf_segment__offset_of(seg, start - image->bias));
		/* perf inject has not written this mapping yet. */
		RC_CHK_ACCESS(piece)->hit = false;
		err = thread__insert_map(thread, piece);
		map__put(piece);
		if (err)
			return err;
	}
	return 0;
}

static int insert_overlay(struct thread *thread, struct map *map, struct exec_image *image,
			  const struct perf_record_mmap2 *event)
{
	enum moved_text_refusal refusal = moved_text_refusal__from_flags(map__flags(map));

	/* perf record has looked at the process, and knows better. */
	if (refusal)
		goto refused;

	if (image && exec_image__holds(image, thread, map)) {
		refusal = image->refusal;
		/* A copy of the ELF header can give an overlay a build ID. */
		if ((event->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) &&
		    dso__has_other_build_id(map__dso(image->text), event->build_id,
					    event->build_id_size))
			refusal = MOVED_TEXT__DIFFERS;
		if (!refusal)
			return thread__insert_map(thread, map) ?:
			       exec_image__restore(image, thread, map);
	} else if (image && overlaps(map, map__start(image->text), map__end(image->text))) {
		/* The first mapping can span the gaps between the segments. */
		return thread__insert_map(thread, map);
	} else if (moved_text__covers_text(thread, map__start(map), map__end(map))) {
		refusal = MOVED_TEXT__UNCONFIRMED;
	} else {
		return thread__insert_map(thread, map);
	}
	RC_CHK_ACCESS(map)->flags |= moved_text_refusal__to_flags(refusal);
refused:
	pr_debug("Moved text: %" PRIx64 "-%" PRIx64 " in process %d has no names so far: %s\n",
		 map__start(map), map__end(map), thread__pid(thread),
		 moved_text_refusal__str(refusal));
	return thread__insert_map(thread, map);
}

int moved_text__insert_map(struct thread *thread, struct map *map,
			   const struct perf_record_mmap2 *event)
{
	struct exec_image *image = maps__exec_image(thread__maps(thread));

	if (!moved_text__enabled || !(event->prot & PROT_EXEC))
		return thread__insert_map(thread, map);

	if (image && !image->text) {
		/* An executable stack comes before the program. */
		if (map__kind(map) == MAP_KIND__FILE)
			exec_image__set_text(image, map, event);
	} else if (image && RC_CHK_EQUAL(map__dso(map), map__dso(image->text))) {
		image->lowest = min(image->lowest, map__start(map));
		image->highest = max(image->highest, map__end(map));
	} else if (moved_text__is_overlay(event->filename, event->prot, event->flags)) {
		return insert_overlay(thread, map, image, event);
	}
	return thread__insert_map(thread, map);
}

bool moved_text__was_mended(struct thread *thread, const struct perf_record_mmap2 *event)
{
	struct exec_image *image = maps__exec_image(thread__maps(thread));
	struct map *map;
	bool mended;

	if (!image || !image->was_read ||
	    !moved_text__is_overlay(event->filename, event->prot, event->flags))
		return false;

	map = maps__find(thread__maps(thread), event->start);
	mended = map && RC_CHK_EQUAL(map__dso(map), map__dso(image->text));
	map__put(map);
	return mended;
}
