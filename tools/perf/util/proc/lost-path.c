// SPDX-License-Identifier: GPL-2.0
/* Notice that a mapped ELF file has lost its path, and learn which file it was. */
#include "lost-path.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "elf-file.h"
#include "map-kind.h"
#include "mapped-file.h"
#include "mappings.h"
#include "open.h"

/* Linkers put the build id right behind the program headers. */
#define HEADER_BYTES (64 * 1024)

/* @now is from a link in /proc, and so starts at our root, not at the process's. */
static bool is_recorded_path(const struct mapped_file *file, const char *now)
{
	char link[32], root[PATH_MAX] = "";

	if (map_name__is_deleted(now))
		return false;
	if (!strcmp(now, file->name))
		return true;

	scnprintf(link, sizeof(link), "/proc/%d/root", file->pid);
	return readlink(link, root, sizeof(root) - 1) > 0 && strstarts(now, root) &&
	       !strcmp(now + strlen(root), file->name);
}

enum path_state mapped_file__path_state(struct mapped_file *file)
{
	char name[PATH_MAX];
	int fd;

	if (mapped_file__read_name(file, name) ||
	    (mapped_file__locate(file, /*header=*/NULL) && mapped_file__read_name(file, name)))
		return is_recorded_path(file, name) ? PATH_STATE__LINKED : PATH_STATE__LOST;

	fd = mapped_file__open_renamed(file);
	if (fd < 0)
		return PATH_STATE__UNMAPPED;

	close(fd);
	return PATH_STATE__LOST;
}

static void read_build_id_from_memory(struct mapped_file *file)
{
	/* Opened before the search: after an exec it reads nothing, not the new program. */
	int fd = proc__open(/*root_dir=*/"", file->pid, "mem");
	char image[HEADER_BYTES] __aligned(8);
	struct proc_mapping header;
	ssize_t size = 0;

	if (fd < 0)
		return;

	if (mapped_file__locate(file, &header))
		size = pread(fd, image, min_t(u64, header.end - header.start, sizeof(image)),
			     header.start);
	if (size > 0)
		elf_memory__read_build_id(image, size, &file->bid);
	close(fd);
}

int mapped_file__open_elf(struct mapped_file *file)
{
	int fd = mapped_file__open(file);

	if (build_id__is_defined(&file->bid))
		return fd;

	if (fd >= 0)
		elf_file__read_build_id(fd, &file->bid);
	else if (file->ino && !file->no_search)
		read_build_id_from_memory(file);
	return fd;
}
