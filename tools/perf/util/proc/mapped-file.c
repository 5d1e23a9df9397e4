// SPDX-License-Identifier: GPL-2.0
/*
 * Open the file behind a mapping of a live process.
 *
 * Its path may lead nowhere or to another file, and the direct way through
 * /proc/PID/map_files needs privilege. So each way is tried in turn, and what it
 * leads to must have the identity that the mmap event gave.
 */
#include "mapped-file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "elf-file.h"
#include "map-kind.h"
#include "mappings.h"
#include "open.h"

/* <linux/fs.h> clashes with the headers of some C libraries. */
#ifndef FS_IOC_GETVERSION
#define FS_IOC_GETVERSION _IOR('v', 1, long)
#endif

#define LINK_SIZE	80
/* A server can have a million descriptors, nearly all of them sockets. */
#define MAX_FDS		4096

u32 inode_generation(int fd)
{
	/* File systems store an int, whatever the request says. */
	union {
		long room;
		u32 value;
	} now = {};

	return ioctl(fd, FS_IOC_GETVERSION, &now) ? 0 : now.value;
}

bool inode_is_reused(int fd, u32 generation)
{
	return generation && (inode_generation(fd) ?: generation) != generation;
}

/* Only the last part counts: an event's path starts at the process's root, a link's at ours. */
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

static const char *map_files_link(const struct mapped_file *file, char link[LINK_SIZE])
{
	scnprintf(link, LINK_SIZE, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
		  file->pid, file->start, file->end);
	return link;
}

bool mapped_file__read_name(const struct mapped_file *file, char name[PATH_MAX])
{
	char link[LINK_SIZE];

	return read_link(map_files_link(file, link), name) && is_same_name(file->name, name);
}

/*
 * The mapping that holds the range's start is best. If the text has been moved,
 * any other of the same name will do. With @any_name, only the former counts.
 */
static bool locate(struct mapped_file *file, bool any_name, struct proc_mapping *header)
{
	struct proc_mapping m, last_header = {};
	struct proc_maps maps;
	u64 addr = file->start;
	bool found = false;

	if (!proc_maps__open(&maps, /*root_dir=*/"", file->pid))
		return false;

	while (proc_maps__next(&maps, &m) && !(m.start > addr && (found || any_name))) {
		if (m.ino && !m.pgoff)
			last_header = m;

		if (!m.ino || (file->ino && m.ino != file->ino) ||
		    !(any_name ? addr < m.end : is_same_name(file->name, m.name)))
			continue;

		found = true;
		file->start = m.start;
		file->end = m.end;
		if (header)
			*header = m.ino == last_header.ino ? last_header : (struct proc_mapping){};
	}
	proc_maps__close(&maps);
	return found;
}

bool mapped_file__locate(struct mapped_file *file, struct proc_mapping *header)
{
	return locate(file, /*any_name=*/false, header);
}

/* Closes @handle. Returns -ESTALE if it is another file than the mapped one. */
static int open_if_same(const struct mapped_file *file, int handle, bool any_name)
{
	char link[LINK_SIZE], name[PATH_MAX];
	struct stat st;
	int fd = -ESTALE;

	if (handle < 0)
		return handle;

	/* On btrfs and overlayfs the device differs from the event's, so the name stands in. */
	scnprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	if (!fstat(handle, &st) && (!file->ino || st.st_ino == file->ino) &&
	    (any_name || (read_link(link, name) && is_same_name(file->name, name))))
		fd = untrusted_file__reopen(handle);
	close(handle);

	if (fd >= 0 && (inode_is_reused(fd, file->generation) || !elf_file__is(fd, &file->bid))) {
		close(fd);
		return -ESTALE;
	}
	return fd;
}

static int try_path(const struct mapped_file *file, const char *path, bool any_name)
{
	int handle = open(path, O_PATH | O_CLOEXEC);

	return open_if_same(file, handle < 0 ? -errno : handle, any_name);
}

int mapped_file__open_renamed(struct mapped_file *file)
{
	char link[LINK_SIZE], name[PATH_MAX];
	int fd;

	if (!locate(file, /*any_name=*/true, /*header=*/NULL))
		return -ESTALE;

	/* Reading the link, unlike following it, needs no privilege. */
	fd = try_path(file, map_files_link(file, link), /*any_name=*/true);
	if (fd == -EPERM && read_link(link, name))
		fd = try_path(file, name, /*any_name=*/true);
	return fd;
}

static int try_descriptors(const struct mapped_file *file)
{
	char link[LINK_SIZE], name[PATH_MAX];
	struct dirent *entry;
	int fd = -ESTALE;
	DIR *dir;

	scnprintf(link, sizeof(link), "/proc/%d/fd", file->pid);
	dir = opendir(link);
	if (!dir)
		return -errno;

	for (int i = 0; i < MAX_FDS && fd < 0 && (entry = readdir(dir)); i++) {
		scnprintf(link, sizeof(link), "/proc/%d/fd/%s", file->pid, entry->d_name);
		if (read_link(link, name) && is_same_name(file->name, name))
			fd = try_path(file, link, /*any_name=*/false);
	}
	closedir(dir);
	return fd;
}

int mapped_file__open(const struct mapped_file *file)
{
	bool has_path = !map_name__is_deleted(file->name);
	struct mapped_file now = *file;
	char link[LINK_SIZE];
	int fd, err;

	/* A name alone does not tell a file from the next one of that name. */
	if (!file->ino && !build_id__is_defined(&file->bid))
		return -ESTALE;

	/* A link there is named for its range, which mprotect() can have changed. */
	fd = try_path(file, map_files_link(file, link), /*any_name=*/false);
	if (fd < 0 && fd != -EPERM && !file->no_search &&
	    mapped_file__locate(&now, /*header=*/NULL))
		fd = try_path(file, map_files_link(&now, link), /*any_name=*/false);
	err = fd;

	if (fd < 0 && has_path) {
		fd = open_if_same(file, proc__handle_in_root(file->pid, file->name, /*flags=*/0),
				  /*any_name=*/false);
		if (fd < 0)
			fd = try_path(file, file->name, /*any_name=*/false);
		if (fd == -EACCES)
			err = fd;
	}

	scnprintf(link, sizeof(link), "/proc/%d/exe", file->pid);
	if (fd < 0)
		fd = try_path(file, link, /*any_name=*/false);
	if (fd < 0 && !file->no_search)
		fd = try_descriptors(file);
	if (fd < 0 && !file->no_search && has_path)
		fd = mapped_file__open_renamed(&now);
	return fd < 0 ? err : fd;
}
