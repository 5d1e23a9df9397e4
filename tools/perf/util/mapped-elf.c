// SPDX-License-Identifier: GPL-2.0
/*
 * Reach a mapped ELF file through /proc, for when its path leads nowhere.
 *
 * The process is not trusted. Any link may lead to a FIFO or a device by the
 * time it is followed, and the file may shrink while it is read, which rules
 * out libelf and its mmap().
 */
#include "mapped-elf.h"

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
#include <sys/stat.h>
#include <unistd.h>

#include <linux/kernel.h>
#include <linux/string.h>

#include "build-id.h"
#include "map-kind.h"

#define PROC_PATH_SIZE	80
#define MAX_PHDRS	256
#define MAX_NOTES	64
/* A server's many sockets are not worth the search. */
#define MAX_FDS		4096

/* An ELF file, or the start of one in /proc/PID/mem. */
struct image {
	int fd;
	u64 base, size;
};

static bool image__read(const struct image *image, u64 offset, void *buf, size_t size)
{
	return offset <= image->size && size <= image->size - offset &&
	       pread(image->fd, buf, size, image->base + offset) == (ssize_t)size;
}

static bool image__read_phdr(const struct image *image, bool is_64, u64 table, int idx,
			     Elf64_Phdr *phdr)
{
	Elf32_Phdr narrow;

	if (is_64)
		return image__read(image, table + idx * sizeof(*phdr), phdr, sizeof(*phdr));

	if (!image__read(image, table + idx * sizeof(narrow), &narrow, sizeof(narrow)))
		return false;

	phdr->p_type = narrow.p_type;
	phdr->p_offset = narrow.p_offset;
	phdr->p_filesz = narrow.p_filesz;
	phdr->p_align = narrow.p_align;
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

static bool image__read_build_id(const struct image *image, struct build_id *bid)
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
	    memcmp(ehdr.wide.e_ident, ELFMAG, SELFMAG) || ehdr.wide.e_ident[EI_DATA] != native)
		return false;

	is_64 = ehdr.wide.e_ident[EI_CLASS] == ELFCLASS64;
	table = is_64 ? ehdr.wide.e_phoff : ehdr.narrow.e_phoff;
	nr = is_64 ? ehdr.wide.e_phnum : ehdr.narrow.e_phnum;

	for (int i = 0; i < min(nr, MAX_PHDRS); i++) {
		Elf64_Phdr phdr;

		if (!image__read_phdr(image, is_64, table, i, &phdr))
			return false;
		if (phdr.p_type == PT_NOTE && image__search_notes(image, &phdr, bid))
			return true;
	}
	return false;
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

static enum mapped_elf_state link_state(const struct mapped_elf *elf, const char *link)
{
	char name[PATH_MAX];
	ssize_t len = readlink(link, name, sizeof(name) - 1);

	if (len < 0)
		return MAPPED_ELF__UNMAPPED;

	name[len] = '\0';
	if (!is_same_name(elf->name, name))
		return MAPPED_ELF__UNMAPPED;

	return map_name__is_deleted(name) ? MAPPED_ELF__DELETED : MAPPED_ELF__LINKED;
}

static const char *map_files_link(const struct mapped_elf *elf, char link[PROC_PATH_SIZE])
{
	scnprintf(link, PROC_PATH_SIZE, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
		  elf->pid, elf->start, elf->end);
	return link;
}

/*
 * Set the range to that of the mapping which holds its start now. @header is
 * where the same file's first bytes are mapped, if anywhere below.
 */
static bool mapped_elf__refresh(struct mapped_elf *elf, struct image *header)
{
	char path[PROC_PATH_SIZE], *line = NULL;
	u64 start, end, pgoff, ino, header_ino = 0;
	bool found = false;
	size_t size = 0;
	FILE *maps;

	scnprintf(path, sizeof(path), "/proc/%d/maps", elf->pid);
	maps = fopen(path, "re");
	if (!maps)
		return false;

	while (getline(&line, &size, maps) > 0 &&
	       sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %*s %" SCNu64,
		      &start, &end, &pgoff, &ino) == 4 && start <= elf->start) {
		if (ino && !pgoff) {
			header_ino = ino;
			header->base = start;
			header->size = end - start;
		}
		if (end > elf->start) {
			found = ino && (!elf->ino || ino == elf->ino);
			if (ino != header_ino)
				header->size = 0;
			break;
		}
	}
	free(line);
	fclose(maps);

	if (found) {
		elf->start = start;
		elf->end = end;
	}
	return found;
}

enum mapped_elf_state mapped_elf__state(struct mapped_elf *elf)
{
	char link[PROC_PATH_SIZE];
	enum mapped_elf_state state = link_state(elf, map_files_link(elf, link));
	struct image header = {};

	if (state == MAPPED_ELF__UNMAPPED && mapped_elf__refresh(elf, &header))
		state = link_state(elf, map_files_link(elf, link));
	return state;
}

/* -ESTALE if @path leads to another file than the mapped one. */
static int open_candidate(const struct mapped_elf *elf, const char *path, struct build_id *bid)
{
	int handle = open(path, O_PATH | O_CLOEXEC);
	struct image image = { .fd = -ESTALE, };
	char link[PROC_PATH_SIZE];
	struct build_id found;
	struct stat st;

	if (handle < 0)
		return -errno;

	/* The handle pins the file, so what is checked is what is opened. */
	scnprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	if (!fstat(handle, &st) && S_ISREG(st.st_mode) && (!elf->ino || st.st_ino == elf->ino) &&
	    link_state(elf, link) != MAPPED_ELF__UNMAPPED) {
		/* O_NONBLOCK is for a file with a lease on it. */
		image.fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		if (image.fd < 0)
			image.fd = -errno;
		image.size = st.st_size;
	}
	close(handle);
	if (image.fd < 0)
		return image.fd;

	if (image__read_build_id(&image, &found) &&
	    (!build_id__is_defined(bid) ||
	     (found.size == bid->size && !memcmp(found.data, bid->data, bid->size)))) {
		*bid = found;
		return image.fd;
	}

	close(image.fd);
	return elf->ino ? -ENOEXEC : -ESTALE;
}

static bool is_settled(int fd)
{
	return fd >= 0 || fd == -ENOEXEC;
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
		if (link_state(elf, link) != MAPPED_ELF__UNMAPPED)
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

	if (mapped_elf__refresh(elf, &header) && image__read_build_id(&header, &found))
		*bid = found;
	close(header.fd);
}

int mapped_elf__open(const struct mapped_elf *elf, struct build_id *bid)
{
	struct mapped_elf now = *elf;
	char link[PROC_PATH_SIZE];
	int fd, err;

	/* A name alone does not tell a file from the next one of that name. */
	if (!elf->ino && !build_id__is_defined(bid))
		return -ESTALE;

	/* This reaches any file, but only with CAP_CHECKPOINT_RESTORE. */
	err = open_candidate(elf, map_files_link(elf, link), bid);
	if (err == -ENOENT && mapped_elf__state(&now) != MAPPED_ELF__UNMAPPED)
		err = open_candidate(elf, map_files_link(&now, link), bid);
	if (is_settled(err))
		return err;

	scnprintf(link, sizeof(link), "/proc/%d/exe", elf->pid);
	fd = open_candidate(elf, link, bid);
	if (!is_settled(fd))
		fd = open_from_descriptors(elf, bid);
	if (!is_settled(fd) && !map_name__is_deleted(elf->name))
		fd = open_candidate(elf, elf->name, bid);
	if (is_settled(fd))
		return fd;

	if (!build_id__is_defined(bid))
		read_build_id_from_memory(&now, bid);
	return err;
}
