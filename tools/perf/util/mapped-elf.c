// SPDX-License-Identifier: GPL-2.0
/*
 * Reach a mapped ELF file through /proc, for when its path leads nowhere.
 *
 * The process is not trusted. Any link may lead to a FIFO or a device by the
 * time it is followed.
 */
#include "mapped-elf.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <linux/kernel.h>
#include <linux/string.h>

#include "build-id.h"
#include "elf-image.h"
#include "map-kind.h"
#include "proc-maps.h"
#include "untrusted-file.h"

/* <linux/fs.h> clashes with the headers of some C libraries. */
#ifndef FS_IOC_GETVERSION
#define FS_IOC_GETVERSION _IOR('v', 1, long)
#endif

#define PROC_PATH_SIZE	80
/* A server's many sockets are not worth the search. */
#define MAX_FDS		4096

bool mapped_elf__is_same_build_id(const struct build_id *a, const struct build_id *b)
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
 * @header, if given, is where the same file's first bytes are mapped, if anywhere below.
 */
static bool mapped_elf__refresh(struct mapped_elf *elf, bool any_name, struct proc_mapping *header)
{
	struct proc_mapping m, last_header = {};
	struct proc_maps maps;
	u64 addr = elf->start;
	bool found = false;

	if (!proc_maps__open(&maps, /*root_dir=*/"", elf->pid))
		return false;

	while (proc_maps__next(&maps, &m)) {
		bool holds_addr = m.start <= addr && addr < m.end;

		if (m.start > addr && (found || any_name))
			break;

		if (m.ino && !m.pgoff)
			last_header = m;

		if (!m.ino || (elf->ino && m.ino != elf->ino) ||
		    !(any_name ? holds_addr : is_same_name(elf->name, m.name)))
			continue;

		found = true;
		elf->start = m.start;
		elf->end = m.end;
		if (header) {
			header->start = last_header.start;
			header->end = m.ino == last_header.ino ? last_header.end : header->start;
		}
	}
	proc_maps__close(&maps);
	return found;
}

bool mapped_elf__is_other_generation(int fd, u32 generation)
{
	/* File systems store an int, whatever the request says. */
	union {
		long room;
		u32 value;
	} now = {};

	return generation && !ioctl(fd, FS_IOC_GETVERSION, &now) && now.value != generation;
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

	scnprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	if (!fstat(handle, &st) && S_ISREG(st.st_mode) && (!elf->ino || st.st_ino == elf->ino) &&
	    (any_name || link_has_name(elf, link)))
		fd = untrusted_file__reopen(handle);
	close(handle);
	if (fd < 0)
		return fd;

	if (any_name && mapped_elf__is_other_generation(fd, elf->generation)) {
		close(fd);
		return -ESTALE;
	}

	if (elf_file__read_build_id(fd, &found) &&
	    (!build_id__is_defined(bid) || mapped_elf__is_same_build_id(&found, bid))) {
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
	int fd;

	if (!mapped_elf__refresh(elf, /*any_name=*/true, /*header=*/NULL))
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
	int fd;

	if ((read_link(map_files_link(elf, link), name) && is_same_name(elf->name, name)) ||
	    (mapped_elf__refresh(elf, /*any_name=*/false, /*header=*/NULL) &&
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
	struct proc_mapping header = {};
	struct elf_image image;
	int fd;

	/* Open first: after an exec the descriptor reads nothing, not the new program. */
	scnprintf(path, sizeof(path), "/proc/%d/mem", elf->pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return;

	if (mapped_elf__refresh(elf, /*any_name=*/false, &header) &&
	    elf_image__init(&image, fd, header.start, header.end - header.start))
		elf_image__read_build_id(&image, bid);
	close(fd);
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
	if ((err == -ENOENT || err == -ESTALE) && !elf->no_search &&
	    mapped_elf__refresh(&now, /*any_name=*/false, /*header=*/NULL))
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
