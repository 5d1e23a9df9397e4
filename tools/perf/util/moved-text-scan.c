// SPDX-License-Identifier: GPL-2.0
/*
 * Find the moved text of a live process.
 *
 * An overlay is executable memory that no loader mapped. It is moved text where
 * it lies in an executable segment of a file that is still loaded, unless the
 * bytes say otherwise. A process with no overlay costs no system call.
 */
#include "moved-text-scan.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <internal/lib.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "build-id.h"
#include "debug.h"
#include "elf-image.h"
#include "elf-layout.h"
#include "event.h"
#include "machine.h"
#include "map-kind.h"
#include "moved-text.h"
#include "proc-maps.h"
#include "untrusted-file.h"
#include "util.h"

/* The bytes are compared in this many places. */
#define NR_WINDOWS	16
#define WINDOW_SIZE	128

#define PAGEMAP_PRESENT_OR_SWAPPED (3ULL << 62)

struct scanned_mapping {
	u64 start, end, pgoff, ino;
	u32 maj, min, prot, flags;
	/* NULL unless it is a private mapping of a file, as a loader makes them. */
	char *name;
	/* The name of any other mapping, if it has one. */
	char *other_name;
	bool is_overlay;
	/* Its file has been looked at. */
	bool done;
};

/* A file that the process may have loaded. */
struct object {
	const char *name;
	u64 ino;
	u32 maj, min;
	int fd;
	struct elf_layout layout;
	u64 bias;
	/* The addresses alone prove that it is loaded at @bias. */
	bool is_certain;
};

struct finder {
	struct moved_text_scan *scan;
	const char *root_dir;
	pid_t pid;
	int proc_fd;
	moved_text_scan__fn fn;
	void *data;
};

enum comparison { BYTES_SAME, BYTES_DIFFER, BYTES_DENIED, BYTES_GONE };

static bool same_file(const struct scanned_mapping *a, const struct scanned_mapping *b)
{
	return a->ino == b->ino && a->maj == b->maj && a->min == b->min;
}

/* Data right after it shows that code came from a loader, and is no overlay. */
static void moved_text_scan__clear_loaded(struct moved_text_scan *scan)
{
	struct scanned_mapping *data = &scan->mappings[scan->nr - 1];

	for (struct scanned_mapping *m = data; m > scan->mappings;) {
		m--;
		if (!m->name || !same_file(m, data) || (m->prot & PROT_WRITE))
			break;
		m->is_overlay = false;
	}
}

void moved_text_scan__add(struct moved_text_scan *scan, u64 start, u64 end, u64 pgoff,
			  u32 prot, u32 flags, u32 maj, u32 min, u64 ino, const char *name)
{
	bool is_file, is_overlay;
	struct scanned_mapping *m;

	if (!moved_text__enabled || scan->incomplete || (!ino && !(prot & PROT_EXEC)))
		return;

	is_file = ino && prot && (flags & MAP_PRIVATE) &&
		  map_kind__classify(name, prot, flags) == MAP_KIND__FILE;
	/* Nothing in the line marks a file on hugetlbfs, but that it has no block device. */
	is_overlay = moved_text__is_overlay(name, prot, flags) ||
		     ((prot & PROT_EXEC) && ino && !maj);
	if (!is_file && !is_overlay)
		return;

	if (realloc_array_as_needed(scan->mappings, scan->allocated, scan->nr, NULL)) {
		scan->incomplete = true;
		return;
	}

	m = &scan->mappings[scan->nr++];
	*m = (struct scanned_mapping) {
		.start = start, .end = end, .pgoff = pgoff, .prot = prot, .flags = flags,
		.maj = maj, .min = min, .ino = ino,
		.name = is_file ? strdup(name) : NULL,
		.other_name = !is_file && name[0] ? strdup(name) : NULL,
		.is_overlay = is_overlay,
	};
	if (name[0] && !m->name && !m->other_name)
		scan->incomplete = true;
	else if (is_file && (prot & PROT_WRITE) && !map_name__is_deleted(name))
		moved_text_scan__clear_loaded(scan);
}

void moved_text_scan__read(struct moved_text_scan *scan, const char *root_dir, pid_t pid)
{
	struct proc_mapping m;
	struct proc_maps maps;

	if (!proc_maps__open(&maps, root_dir, pid)) {
		pr_debug("Moved text: cannot read the mappings of process %d: %m\n", pid);
		return;
	}

	while (proc_maps__next(&maps, &m))
		moved_text_scan__add(scan, m.start, m.end, m.pgoff, m.prot, m.flags, m.maj, m.min,
				     m.ino, m.name);
	proc_maps__close(&maps);
}

void moved_text_scan__exit(struct moved_text_scan *scan)
{
	for (size_t i = 0; i < scan->nr; i++) {
		free(scan->mappings[i].name);
		free(scan->mappings[i].other_name);
	}
	free(scan->mappings);
	memset(scan, 0, sizeof(*scan));
}

static struct scanned_mapping *first_ending_after(const struct moved_text_scan *scan, u64 addr)
{
	size_t low = 0, high = scan->nr;

	while (low < high) {
		size_t mid = low + (high - low) / 2;

		if (scan->mappings[mid].end > addr)
			high = mid;
		else
			low = mid + 1;
	}
	return scan->mappings + low;
}

static bool starts_before(const struct moved_text_scan *scan, const struct scanned_mapping *m,
			  u64 addr)
{
	return m < scan->mappings + scan->nr && m->start < addr;
}

static bool object__owns(const struct object *obj, const struct scanned_mapping *m)
{
	/* On btrfs and overlayfs, stat() and /proc disagree about the device. */
	return m->name && m->ino == obj->ino && !strcmp(m->name, obj->name);
}

static u64 object__start(const struct object *obj)
{
	return obj->bias + obj->layout.segments[0].start;
}

static u64 object__end(const struct object *obj)
{
	return obj->bias + obj->layout.segments[obj->layout.nr_segments - 1].end;
}

/* Reading memory that has yet to be filled could cost the program its huge page. */
static bool is_untouched(int pagemap_fd, u64 addr)
{
	u64 entry;

	return pagemap_fd >= 0 &&
	       pread(pagemap_fd, &entry, sizeof(entry), addr / page_size * sizeof(entry)) > 0 &&
	       !(entry & PAGEMAP_PRESENT_OR_SWAPPED);
}

/* Probes and hot patches change a few bytes, so only most of them have to agree. */
static enum comparison compare_windows(const struct object *obj, const struct elf_segment *seg,
				       u64 start, u64 end, int mem_fd, int pagemap_fd)
{
	/* Padding agrees with too much. It counts only if there is nothing else. */
	struct { int seen, differing; } code = {}, padding = {}, *count;
	ssize_t size;

	start = max(start, obj->bias + seg->vaddr);
	end = min(end, obj->bias + seg->vaddr + seg->size);
	if (start >= end)
		return BYTES_GONE;

	size = min(end - start, (u64)WINDOW_SIZE);
	for (int i = 0; i < NR_WINDOWS; i++) {
		u64 addr = start + (end - start - size) / (NR_WINDOWS - 1) * i;
		u8 in_file[WINDOW_SIZE], in_memory[WINDOW_SIZE] = {};
		int changed = 0;

		if (pread(obj->fd, in_file, size,
			  elf_segment__offset_of(seg, addr - obj->bias)) != size)
			return BYTES_GONE;
		if (!is_untouched(pagemap_fd, addr) && pread(mem_fd, in_memory, size, addr) != size)
			return BYTES_GONE;

		for (int j = 0; j < size; j++)
			changed += in_file[j] != in_memory[j];

		count = memcmp(in_file, in_file + 1, size - 1) ? &code : &padding;
		count->seen++;
		count->differing += changed > size / 4;
	}

	count = code.seen ? &code : &padding;
	return count->differing > count->seen / 4 ? BYTES_DIFFER : BYTES_SAME;
}

static enum comparison finder__compare(const struct finder *f, const struct object *obj,
				       const struct elf_segment *seg,
				       const struct scanned_mapping *overlay, u64 start, u64 end)
{
	int pagemap_fd = -1, mem_fd = openat(f->proc_fd, "mem", O_RDONLY | O_CLOEXEC);
	enum comparison result;

	if (mem_fd < 0)
		return errno == EACCES || errno == EPERM ? BYTES_DENIED : BYTES_GONE;

	if (!overlay->ino && (overlay->prot & PROT_WRITE))
		pagemap_fd = openat(f->proc_fd, "pagemap", O_RDONLY | O_CLOEXEC);

	result = compare_windows(obj, seg, start, end, mem_fd, pagemap_fd);
	if (pagemap_fd >= 0)
		close(pagemap_fd);
	close(mem_fd);
	return result;
}

static void piece__init(struct perf_record_mmap2 *piece, pid_t pid, u64 start, u64 end,
			const char *name)
{
	memset(piece, 0, sizeof(*piece));
	/* Leave room for a sample id. */
	strlcpy(piece->filename, name, sizeof(piece->filename) - 8 * sizeof(u64));
	piece->header.type = PERF_RECORD_MMAP2;
	piece->header.misc = PERF_RECORD_MISC_USER;
	piece->header.size = offsetof(struct perf_record_mmap2, filename) +
			     PERF_ALIGN(strlen(piece->filename) + 1, sizeof(u64));
	piece->pid = pid;
	piece->tid = pid;
	piece->start = start;
	piece->len = end - start;
	piece->prot = PROT_READ | PROT_EXEC;
	piece->flags = MAP_PRIVATE;
}

/* The record repeats the overlay's own, so that nothing but the reason is new. */
static int finder__refuse(const struct finder *f, const char *name,
			  const struct scanned_mapping *overlay, u64 start, u64 end,
			  enum moved_text_refusal refusal)
{
	struct perf_record_mmap2 piece;

	pr_debug("Moved text: %" PRIx64 "-%" PRIx64 " in process %d gets no names from %s: %s\n",
		 start, end, f->pid, name, moved_text_refusal__str(refusal));
	piece__init(&piece, f->pid, start, end, overlay->name ?: overlay->other_name ?: "//anon");
	if (overlay->ino) {
		piece.pgoff = overlay->pgoff + (start - overlay->start);
		piece.maj = overlay->maj;
		piece.min = overlay->min;
		piece.ino = overlay->ino;
	}
	piece.prot = overlay->prot;
	piece.flags = overlay->flags | moved_text_refusal__to_flags(refusal);
	return f->fn(&piece, f->data);
}

static int finder__accept(const struct finder *f, const struct object *obj,
			  const struct elf_segment *seg, u64 start, u64 end, const char *evidence)
{
	struct perf_record_mmap2 piece;
	struct build_id bid;

	piece__init(&piece, f->pid, start, end, obj->name);
	piece.pgoff = elf_segment__offset_of(seg, start - obj->bias);
	pr_debug("Moved text: %" PRIx64 "-%" PRIx64 " in process %d is %s at %#" PRIx64 " (%s)\n",
		 start, end, f->pid, obj->name, (u64)piece.pgoff, evidence);

	/* By the end of the recording, the path may lead to another file. */
	if (elf_file__read_build_id(obj->fd, &bid)) {
		piece.header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
		piece.build_id_size = bid.size;
		memcpy(piece.build_id, bid.data, bid.size);
	} else {
		piece.maj = obj->maj;
		piece.min = obj->min;
		piece.ino = obj->ino;
	}
	return f->fn(&piece, f->data);
}

static int finder__judge(const struct finder *f, const struct object *obj,
			 const struct elf_segment *seg, const struct scanned_mapping *overlay)
{
	u64 start = max(overlay->start, obj->bias + seg->start);
	u64 end = min(overlay->end, obj->bias + seg->end);
	enum comparison bytes = finder__compare(f, obj, seg, overlay, start, end);

	if (bytes == BYTES_SAME)
		return finder__accept(f, obj, seg, start, end, "same bytes");
	if (bytes == BYTES_DENIED && obj->is_certain)
		return finder__accept(f, obj, seg, start, end, "by address, memory is unreadable");
	if (bytes == BYTES_DIFFER && obj->is_certain)
		return finder__refuse(f, obj->name, overlay, start, end, MOVED_TEXT__DIFFERS);

	pr_debug("Moved text: no evidence that %" PRIx64 "-%" PRIx64 " in process %d is from %s\n",
		 start, end, f->pid, obj->name);
	return 0;
}

static int finder__search_object(const struct finder *f, const struct object *obj)
{
	struct scanned_mapping *m = first_ending_after(f->scan, object__start(obj));

	for (; starts_before(f->scan, m, object__end(obj)); m++)
		m->done |= object__owns(obj, m);

	for (unsigned int i = 0; i < obj->layout.nr_segments; i++) {
		const struct elf_segment *seg = &obj->layout.segments[i];

		if (!seg->exec)
			continue;

		for (m = first_ending_after(f->scan, obj->bias + seg->start);
		     starts_before(f->scan, m, obj->bias + seg->end); m++) {
			int err;

			if (!m->is_overlay || object__owns(obj, m))
				continue;

			err = finder__judge(f, obj, seg, m);
			if (err)
				return err;
		}
	}
	return 0;
}

static bool finder__read_entry(const struct finder *f, bool is_64_bit, u64 *entry)
{
	int fd = openat(f->proc_fd, "auxv", O_RDONLY | O_CLOEXEC);
	union {
		u64 wide[128];
		u32 narrow[256];
	} auxv;
	ssize_t size;

	if (fd < 0)
		return false;

	size = read(fd, &auxv, sizeof(auxv));
	close(fd);
	for (ssize_t i = 0; i + 1 < size / (is_64_bit ? 8 : 4); i += 2) {
		if ((is_64_bit ? auxv.wide[i] : auxv.narrow[i]) == AT_ENTRY) {
			*entry = is_64_bit ? auxv.wide[i + 1] : auxv.narrow[i + 1];
			return true;
		}
	}
	return false;
}

/* This needs no mapping of the file, as the program may have replaced them all. */
static int finder__search_program(const struct finder *f)
{
	char path[PATH_MAX], name[PATH_MAX] = "";
	struct object obj = { .name = name, .is_certain = true };
	struct stat st;
	int err = 0;
	u64 entry;

	scnprintf(path, sizeof(path), "%s/proc/%d/exe", f->root_dir, f->pid);
	obj.fd = untrusted_file__open(path);
	if (obj.fd < 0) {
		errno = -obj.fd;
		pr_debug("Moved text: cannot read %s: %m\n", path);
		return 0;
	}

	if (readlink(path, name, sizeof(name) - 1) > 0 && !fstat(obj.fd, &st) &&
	    !elf_layout__read(&obj.layout, obj.fd) &&
	    finder__read_entry(f, obj.layout.is_64_bit, &entry)) {
		obj.ino = st.st_ino;
		obj.maj = major(st.st_dev);
		obj.min = minor(st.st_dev);
		obj.bias = entry - obj.layout.entry;
		err = finder__search_object(f, &obj);
	} else {
		pr_debug("Moved text: cannot tell where %s is loaded\n", path);
	}
	close(obj.fd);
	return err;
}

/* Returns a descriptor of the very file that is mapped, -EACCES or -ENOENT. */
static int finder__open_mapped(const struct finder *f, const struct scanned_mapping *m)
{
	char paths[3][PATH_MAX];
	int err = -ENOENT;

	/* The first way needs privilege, and is the only one to a deleted file. */
	scnprintf(paths[0], PATH_MAX, "%s/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
		  f->root_dir, f->pid, m->start, m->end);
	scnprintf(paths[1], PATH_MAX, "%s/proc/%d/root%s", f->root_dir, f->pid, m->name);
	scnprintf(paths[2], PATH_MAX, "%s", m->name);

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		int fd = untrusted_file__open(paths[i]);
		struct stat st;

		if (fd < 0) {
			if (i && fd == -EACCES)
				err = fd;
			continue;
		}
		if (!i || (!fstat(fd, &st) && st.st_ino == m->ino))
			return fd;
		close(fd);
	}
	return err;
}

/* Would the loader have mapped @addr as @m does? */
static bool object__explains(const struct object *obj, const struct scanned_mapping *m, u64 addr)
{
	u64 vaddr = addr - obj->bias;

	for (unsigned int i = 0; i < obj->layout.nr_segments; i++) {
		const struct elf_segment *seg = &obj->layout.segments[i];

		if (vaddr >= seg->start && vaddr < seg->end &&
		    elf_segment__offset_of(seg, vaddr) == m->pgoff + (addr - m->start)) {
			if (seg->exec)
				return m->prot & PROT_EXEC;
			return seg->write || !(m->prot & PROT_WRITE);
		}
	}
	return false;
}

/*
 * Segments share pages of the file, so one mapping can stand for several load
 * biases. The right one explains all the other mappings of the file too.
 */
static bool finder__bias_fits(const struct finder *f, const struct object *obj, bool *is_loaded)
{
	*is_loaded = false;
	if (object__start(obj) >= object__end(obj))
		return false;

	for (struct scanned_mapping *m = first_ending_after(f->scan, object__start(obj));
	     starts_before(f->scan, m, object__end(obj)); m++) {
		if (!object__owns(obj, m))
			continue;
		if (!object__explains(obj, m, m->start) || !object__explains(obj, m, m->end - 1))
			return false;

		/* Code is not enough: V8 maps some of its own in the midst of JIT code. */
		*is_loaded |= !!(m->prot & PROT_WRITE);
	}
	return true;
}

static int finder__search_biases(const struct finder *f, struct object *obj,
				 const struct scanned_mapping *m)
{
	u64 biases[ELF_LAYOUT__MAX_SEGMENTS];
	bool is_loaded[ELF_LAYOUT__MAX_SEGMENTS];
	int nr = 0, nr_loaded = 0, err = 0;

	for (unsigned int i = 0; i < obj->layout.nr_segments; i++) {
		const struct elf_segment *seg = &obj->layout.segments[i];

		if (m->pgoff < elf_segment__offset_of(seg, seg->start) ||
		    m->pgoff >= elf_segment__offset_of(seg, seg->end))
			continue;

		obj->bias = m->start - m->pgoff - (seg->vaddr - seg->offset);
		if ((!nr || obj->bias != biases[nr - 1]) &&
		    finder__bias_fits(f, obj, &is_loaded[nr])) {
			nr_loaded += is_loaded[nr];
			biases[nr++] = obj->bias;
		}
	}

	for (int i = 0; i < nr && !err; i++) {
		obj->bias = biases[i];
		obj->is_certain = is_loaded[i] && nr_loaded == 1;
		err = finder__search_object(f, obj);
	}
	return err;
}

/* Could @m be of a library? @fd is its file, if that could be opened. */
static bool finder__may_be_library(const struct finder *f, const struct scanned_mapping *m, int fd)
{
	const struct scanned_mapping *end = f->scan->mappings + f->scan->nr;

	if (fd >= 0)
		return elf_layout__has_magic(fd);

	for (const struct scanned_mapping *next = m; next < end && same_file(next, m); next++) {
		if (next->prot & PROT_WRITE)
			return true;
	}
	return false;
}

static int finder__search_library(const struct finder *f, struct scanned_mapping *m)
{
	struct object obj = { .name = m->name, .ino = m->ino, .maj = m->maj, .min = m->min };
	struct scanned_mapping *before = m > f->scan->mappings ? m - 1 : NULL;
	int err;

	if (m->done)
		return 0;

	m->done = true;
	obj.fd = finder__open_mapped(f, m);
	err = obj.fd < 0 ? obj.fd : elf_layout__read(&obj.layout, obj.fd);
	if (!err) {
		err = finder__search_biases(f, &obj, m);
	} else if (before && before->is_overlay && !same_file(before, m) &&
		   before->end == m->start && m->pgoff && finder__may_be_library(f, m, obj.fd)) {
		/* The overlay is where the earlier part of the file would be. */
		err = finder__refuse(f, m->name, before, before->start, before->end,
				     moved_text_refusal__from_errno(err));
	} else {
		err = 0;
	}

	if (obj.fd >= 0)
		close(obj.fd);
	return err;
}

/* What is left of a library is the nearest file on one side of its text, or both. */
static int finder__search_libraries(const struct finder *f)
{
	struct scanned_mapping *last_file = NULL;
	bool after_overlay = false;
	int err = 0;

	for (size_t i = 0; i < f->scan->nr && !err; i++) {
		struct scanned_mapping *m = &f->scan->mappings[i];

		if (m->is_overlay) {
			if (last_file)
				err = finder__search_library(f, last_file);
		} else {
			if (after_overlay)
				err = finder__search_library(f, m);
			last_file = m;
		}
		after_overlay = m->is_overlay;
	}
	return err;
}

int moved_text_scan__find(struct moved_text_scan *scan, const char *root_dir, pid_t pid,
			  moved_text_scan__fn fn, void *data)
{
	struct finder f = {
		.scan = scan, .root_dir = root_dir, .pid = pid, .fn = fn, .data = data,
	};
	bool has_overlay = false;
	char path[PATH_MAX];
	int err;

	for (size_t i = 0; i < scan->nr && !has_overlay; i++)
		has_overlay = scan->mappings[i].is_overlay;
	if (!has_overlay || scan->incomplete)
		return 0;

	scnprintf(path, sizeof(path), "%s/proc/%d", root_dir, pid);
	f.proc_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (f.proc_fd < 0)
		return 0;

	err = finder__search_program(&f) ?: finder__search_libraries(&f);
	close(f.proc_fd);
	return err;
}

struct synthesis {
	const struct perf_tool *tool;
	union perf_event *event;
	perf_event__handler_t process;
	struct machine *machine;
};

static int synthesize_piece(const struct perf_record_mmap2 *piece, void *data)
{
	struct synthesis *s = data;

	memcpy(s->event, piece, piece->header.size);
	memset((char *)s->event + piece->header.size, 0, s->machine->id_hdr_size);
	s->event->header.size += s->machine->id_hdr_size;
	return perf_tool__process_synth_event(s->tool, s->event, s->machine, s->process) ? -1 : 0;
}

int moved_text_scan__synthesize(struct moved_text_scan *scan, const struct perf_tool *tool,
				union perf_event *event, pid_t pid,
				perf_event__handler_t process, struct machine *machine)
{
	struct synthesis s = {
		.tool = tool, .event = event, .process = process, .machine = machine,
	};

	if (!machine__is_host(machine))
		return 0;
	return moved_text_scan__find(scan, machine->root_dir, pid, synthesize_piece, &s);
}
