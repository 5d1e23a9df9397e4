// SPDX-License-Identifier: GPL-2.0
/*
 * Reach a mapped ELF file through /proc, for when its path leads nowhere.
 *
 * The process is not trusted. Any link may lead to a FIFO or a device by the
 * time it is followed, and the file may shrink while it is read, which rules
 * out libelf and its mmap().
 */
#include "mapped-elf.h"

#include <byteswap.h>
#include <dirent.h>
#include <elf.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <linux/kernel.h>
#include <linux/string.h>

#include "build-id.h"
#include "map-kind.h"

/* <linux/fs.h> clashes with the headers of some C libraries. */
#ifndef FS_IOC_GETVERSION
#define FS_IOC_GETVERSION _IOR('v', 1, long)
#endif

#define PROC_PATH_SIZE	80
#define MAX_PHDRS	256
#define MAX_NOTES	64
/* A server's many sockets are not worth the search. */
#define MAX_FDS		4096

/* An ELF file, or the start of one in /proc/PID/mem. */
struct image {
	int fd;
	u64 base, size;
	bool needs_swap;
};

static u32 image__u32(const struct image *image, u32 value)
{
	return image->needs_swap ? bswap_32(value) : value;
}

static u64 image__u64(const struct image *image, u64 value)
{
	return image->needs_swap ? bswap_64(value) : value;
}

static bool image__read(const struct image *image, u64 offset, void *buf, size_t size)
{
	return offset <= image->size && size <= image->size - offset &&
	       pread(image->fd, buf, size, image->base + offset) == (ssize_t)size;
}

static bool image__read_phdr(const struct image *image, bool is_64, u64 table, int idx,
			     Elf64_Phdr *phdr)
{
	Elf32_Phdr narrow;

	if (is_64) {
		if (!image__read(image, table + idx * sizeof(*phdr), phdr, sizeof(*phdr)))
			return false;

		phdr->p_type = image__u32(image, phdr->p_type);
		phdr->p_offset = image__u64(image, phdr->p_offset);
		phdr->p_filesz = image__u64(image, phdr->p_filesz);
		phdr->p_align = image__u64(image, phdr->p_align);
		return true;
	}

	if (!image__read(image, table + idx * sizeof(narrow), &narrow, sizeof(narrow)))
		return false;

	phdr->p_type = image__u32(image, narrow.p_type);
	phdr->p_offset = image__u32(image, narrow.p_offset);
	phdr->p_filesz = image__u32(image, narrow.p_filesz);
	phdr->p_align = image__u32(image, narrow.p_align);
	return true;
}

static bool image__search_notes(const struct image *image, const Elf64_Phdr *phdr,
				struct build_id *bid)
{
	u64 pos = 0, align = phdr->p_align == 8 ? 8 : 4;

	for (int i = 0; i < MAX_NOTES && pos < phdr->p_filesz; i++) {
		struct {
			Elf64_Nhdr hdr;
			char name[sizeof(ELF_NOTE_GNU)];
		} note;
		u8 id[BUILD_ID_SIZE];
		size_t size;

		if (!image__read(image, phdr->p_offset + pos, &note, sizeof(note)))
			return false;

		note.hdr.n_namesz = image__u32(image, note.hdr.n_namesz);
		note.hdr.n_descsz = image__u32(image, note.hdr.n_descsz);
		note.hdr.n_type = image__u32(image, note.hdr.n_type);
		pos = PERF_ALIGN(pos + sizeof(note.hdr) + note.hdr.n_namesz, align);
		size = min_t(size_t, note.hdr.n_descsz, sizeof(id));
		if (note.hdr.n_type == NT_GNU_BUILD_ID && note.hdr.n_namesz == sizeof(note.name) &&
		    !memcmp(note.name, ELF_NOTE_GNU, sizeof(note.name)) &&
		    image__read(image, phdr->p_offset + pos, id, size)) {
			memset(bid, 0, sizeof(*bid));
			build_id__init(bid, id, size);
			return build_id__is_defined(bid);
		}
		pos = PERF_ALIGN(pos + note.hdr.n_descsz, align);
	}
	return false;
}

static bool image__read_build_id(struct image *image, struct build_id *bid)
{
	const int native = htole16(1) == 1 ? ELFDATA2LSB : ELFDATA2MSB;
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} ehdr;
	bool is_64;
	u64 table;
	int nr;

	if (!image__read(image, 0, &ehdr, sizeof(ehdr)) ||
	    memcmp(ehdr.wide.e_ident, ELFMAG, SELFMAG))
		return false;

	is_64 = ehdr.wide.e_ident[EI_CLASS] == ELFCLASS64;
	image->needs_swap = ehdr.wide.e_ident[EI_DATA] != native;
	table = is_64 ? image__u64(image, ehdr.wide.e_phoff) :
			image__u32(image, ehdr.narrow.e_phoff);
	nr = is_64 ? ehdr.wide.e_phnum : ehdr.narrow.e_phnum;
	if (image->needs_swap)
		nr = bswap_16(nr);

	for (int i = 0; i < min(nr, MAX_PHDRS); i++) {
		Elf64_Phdr phdr;

		if (!image__read_phdr(image, is_64, table, i, &phdr))
			return false;
		if (phdr.p_type == PT_NOTE && image__search_notes(image, &phdr, bid))
			return true;
	}
	return false;
}

bool mapped_elf__read_build_id(int fd, struct build_id *bid)
{
	struct image image = { .fd = fd, };
	struct stat st;

	if (fstat(fd, &st))
		return false;

	image.size = st.st_size;
	return image__read_build_id(&image, bid);
}

static bool is_same_build_id(const struct build_id *a, const struct build_id *b)
{
	return a->size == b->size && !memcmp(a->data, b->data, a->size);
}

/* Only the last part counts: in an event, a path starts at the process's own root. */
static bool is_same_name(const char *then, const char *now)
{
	const char *then_base = strrchr(then, '/'), *now_base = strrchr(now, '/');

	if (!then_base || !now_base || !strstarts(now_base, then_base))
		return false;

	now_base += strlen(then_base);
	return !*now_base || !strcmp(now_base, " (deleted)");
}

static bool read_link(const char *link, char name[PATH_MAX])
{
	ssize_t len = readlink(link, name, PATH_MAX - 1);

	name[len < 0 ? 0 : len] = '\0';
	return len > 0;
}

static bool link_has_name(const struct mapped_elf *elf, const char *link)
{
	char name[PATH_MAX];

	return read_link(link, name) && is_same_name(elf->name, name);
}

/* @now is from a link in /proc, and so starts at our root. */
static bool is_recorded_path(const struct mapped_elf *elf, const char *now)
{
	char link[PROC_PATH_SIZE], root[PATH_MAX];

	if (map_name__is_deleted(now))
		return false;
	if (!strcmp(now, elf->name))
		return true;

	scnprintf(link, sizeof(link), "/proc/%d/root", elf->pid);
	return read_link(link, root) && strstarts(now, root) &&
	       !strcmp(now + strlen(root), elf->name);
}

static const char *map_files_link(const struct mapped_elf *elf, char link[PROC_PATH_SIZE])
{
	scnprintf(link, PROC_PATH_SIZE, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
		  elf->pid, elf->start, elf->end);
	return link;
}

/*
 * Set the range to that of the file's mapping which holds its start now. Failing
 * that, as when the text has been moved, to any other mapping of the file. With
 * @any_name, only the former counts, but the file may have been renamed.
 * @header is where the same file's first bytes are mapped, if anywhere below.
 */
static bool mapped_elf__refresh(struct mapped_elf *elf, bool any_name, struct image *header)
{
	u64 start, end, pgoff, ino, header_ino = 0, addr = elf->start;
	char path[PROC_PATH_SIZE], *line = NULL;
	struct image last_header = {};
	bool found = false;
	size_t size = 0;
	FILE *maps;

	scnprintf(path, sizeof(path), "/proc/%d/maps", elf->pid);
	maps = fopen(path, "re");
	if (!maps)
		return false;

	while (getline(&line, &size, maps) > 0 &&
	       sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %*s %" SCNu64,
		      &start, &end, &pgoff, &ino) == 4) {
		bool holds_addr = start <= addr && addr < end;

		if (start > addr && (found || any_name))
			break;

		if (ino && !pgoff) {
			header_ino = ino;
			last_header.base = start;
			last_header.size = end - start;
		}

		line[strcspn(line, "\n")] = '\0';
		if (!ino || (elf->ino && ino != elf->ino) ||
		    !(any_name ? holds_addr : is_same_name(elf->name, line)))
			continue;

		found = true;
		elf->start = start;
		elf->end = end;
		header->base = last_header.base;
		header->size = ino == header_ino ? last_header.size : 0;
	}
	free(line);
	fclose(maps);
	return found;
}

static bool is_same_generation(const struct mapped_elf *elf, int fd)
{
	/* File systems store an int, whatever the request says. */
	union {
		long room;
		u32 value;
	} generation = {};

	return !elf->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) ||
	       generation.value == elf->generation;
}

/* -ESTALE if @path leads to another file than the mapped one. */
static int open_by_identity(const struct mapped_elf *elf, const char *path, bool any_name,
			    struct build_id *bid)
{
	int fd = -ESTALE, handle = open(path, O_PATH | O_CLOEXEC);
	char link[PROC_PATH_SIZE];
	struct build_id found;
	struct stat st;

	if (handle < 0)
		return -errno;

	/* The handle pins the file, so what is checked is what is opened. */
	scnprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	if (!fstat(handle, &st) && S_ISREG(st.st_mode) && (!elf->ino || st.st_ino == elf->ino) &&
	    (any_name || link_has_name(elf, link))) {
		/* O_NONBLOCK is for a file with a lease on it. */
		fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		if (fd < 0)
			fd = -errno;
	}
	close(handle);
	if (fd < 0)
		return fd;

	if (any_name && !is_same_generation(elf, fd)) {
		close(fd);
		return -ESTALE;
	}

	if (mapped_elf__read_build_id(fd, &found) &&
	    (!build_id__is_defined(bid) || is_same_build_id(&found, bid))) {
		*bid = found;
		return fd;
	}

	close(fd);
	return elf->ino ? -ENOEXEC : -ESTALE;
}

static int open_candidate(const struct mapped_elf *elf, const char *path, struct build_id *bid)
{
	return open_by_identity(elf, path, /*any_name=*/false, bid);
}

static bool is_settled(int fd)
{
	return fd >= 0 || fd == -ENOEXEC;
}

/* Open the file that is mapped at the range's start, under whatever name it has now. */
static int open_renamed(struct mapped_elf *elf, struct build_id *bid)
{
	char link[PROC_PATH_SIZE], name[PATH_MAX];
	struct image header;
	int fd;

	if (!mapped_elf__refresh(elf, /*any_name=*/true, &header))
		return -ESTALE;

	fd = open_by_identity(elf, map_files_link(elf, link), /*any_name=*/true, bid);
	if (fd == -EPERM && read_link(link, name))
		fd = open_by_identity(elf, name, /*any_name=*/true, bid);
	return fd;
}

enum mapped_elf_state mapped_elf__state(struct mapped_elf *elf, const struct build_id *bid)
{
	char link[PROC_PATH_SIZE], name[PATH_MAX];
	struct build_id expected = *bid;
	struct mapped_elf now = *elf;
	struct image header;
	int fd;

	if ((read_link(map_files_link(elf, link), name) && is_same_name(elf->name, name)) ||
	    (mapped_elf__refresh(elf, /*any_name=*/false, &header) &&
	     read_link(map_files_link(elf, link), name) && is_same_name(elf->name, name)))
		return is_recorded_path(elf, name) ? MAPPED_ELF__LINKED : MAPPED_ELF__PATHLESS;

	fd = open_renamed(&now, &expected);
	if (fd < 0)
		return MAPPED_ELF__UNMAPPED;

	close(fd);
	*elf = now;
	return MAPPED_ELF__PATHLESS;
}

static int open_from_descriptors(const struct mapped_elf *elf, struct build_id *bid)
{
	char link[PROC_PATH_SIZE];
	struct dirent *entry;
	int fd = -ESTALE;
	DIR *dir;

	scnprintf(link, sizeof(link), "/proc/%d/fd", elf->pid);
	dir = opendir(link);
	if (!dir)
		return -errno;

	for (int i = 0; i < MAX_FDS && !is_settled(fd) && (entry = readdir(dir)); i++) {
		scnprintf(link, sizeof(link), "/proc/%d/fd/%s", elf->pid, entry->d_name);
		if (link_has_name(elf, link))
			fd = open_candidate(elf, link, bid);
	}
	closedir(dir);
	return fd;
}

static void read_build_id_from_memory(struct mapped_elf *elf, struct build_id *bid)
{
	char path[PROC_PATH_SIZE];
	struct image header = {};
	struct build_id found;

	/* Open first: after an exec the descriptor reads nothing, not the new program. */
	scnprintf(path, sizeof(path), "/proc/%d/mem", elf->pid);
	header.fd = open(path, O_RDONLY | O_CLOEXEC);
	if (header.fd < 0)
		return;

	if (mapped_elf__refresh(elf, /*any_name=*/false, &header) &&
	    image__read_build_id(&header, &found))
		*bid = found;
	close(header.fd);
}

int mapped_elf__open(const struct mapped_elf *elf, struct build_id *bid)
{
	struct mapped_elf now = *elf;
	char link[PROC_PATH_SIZE];
	struct image header;
	int fd, err;

	/* A name alone does not tell a file from the next one of that name. */
	if (!elf->ino && !build_id__is_defined(bid))
		return -ESTALE;

	/* This reaches any file, but only with CAP_CHECKPOINT_RESTORE. */
	err = open_candidate(elf, map_files_link(elf, link), bid);
	if ((err == -ENOENT || err == -ESTALE) && !elf->no_search &&
	    mapped_elf__refresh(&now, /*any_name=*/false, &header))
		err = open_candidate(elf, map_files_link(&now, link), bid);
	if (is_settled(err))
		return err;

	scnprintf(link, sizeof(link), "/proc/%d/exe", elf->pid);
	fd = open_candidate(elf, link, bid);
	if (elf->no_search)
		return is_settled(fd) ? fd : err;

	if (!is_settled(fd))
		fd = open_from_descriptors(elf, bid);
	if (!is_settled(fd) && !map_name__is_deleted(elf->name)) {
		fd = open_renamed(&now, bid);
		if (!is_settled(fd))
			fd = open_candidate(elf, elf->name, bid);
	}
	if (is_settled(fd))
		return fd;

	if (!build_id__is_defined(bid))
		read_build_id_from_memory(&now, bid);
	return err;
}
