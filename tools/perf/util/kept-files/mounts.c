// SPDX-License-Identifier: GPL-2.0
/* An open file makes the unmount of its file system fail, which perf must not cause. */
#include "mounts.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <api/fs/fs.h>
#include <linux/kernel.h>

#include "build-id.h"
#include "namespaces.h"
#include "proc/open.h"

/* The copy of asm/unistd.h in tools/ hides the system's. */
#if !defined(__NR_open_tree) && !defined(__alpha__) && !defined(__mips__)
#define __NR_open_tree 428
#endif
#define OPEN_TREE__CLONE 1

static int mount_id(int fd)
{
	char entry[32], *text, *line;
	size_t size;
	int id;

	snprintf(entry, sizeof(entry), "self/fdinfo/%d", fd);
	if (procfs__read_str(entry, &text, &size))
		return -1;

	line = strstr(text, "mnt_id:");
	id = line ? atoi(line + strlen("mnt_id:")) : -1;
	free(text);
	return id;
}

static int mount_id_and_close(int fd)
{
	int id = mount_id(fd);

	if (fd >= 0)
		close(fd);
	return id;
}

bool fd__keeps_mount_busy(int fd)
{
	/* perf needs these until it ends, whatever it holds. */
	const char * const paths[] = { "/", ".", "/proc/self/exe", buildid_dir, getenv("HOME") };
	/* The last is that of all memfds, which nobody can unmount. */
	static int ids[ARRAY_SIZE(paths) + 1];
	static bool has_ids;
	int id = mount_id(fd);

	if (!has_ids) {
		for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
			ids[i] = mount_id_and_close(open(paths[i] ?: "", O_PATH | O_CLOEXEC));
		ids[ARRAY_SIZE(paths)] = mount_id_and_close(memfd_create("perf", MFD_CLOEXEC));
		has_ids = true;
	}

	for (size_t i = 0; id >= 0 && i < ARRAY_SIZE(ids); i++) {
		if (ids[i] == id)
			return false;
	}
	return true;
}

static int copy_mount(int fd __maybe_unused)
{
#ifdef __NR_open_tree
	return syscall(__NR_open_tree, fd, "", AT_EMPTY_PATH | OPEN_TREE__CLONE | O_CLOEXEC);
#else
	return -1;
#endif
}

int fd__open_on_private_mount(int fd, pid_t pid)
{
	int tree = copy_mount(fd);

	/* A mount can be copied only from within its namespace. */
	if (tree < 0) {
		struct nsinfo *nsi = nsinfo__new(pid);
		struct nscookie cookie;

		nsinfo__mountns_enter(nsi, &cookie);
		tree = copy_mount(fd);
		nsinfo__mountns_exit(&cookie);
		nsinfo__put(nsi);
	}
	if (tree < 0)
		return tree;

	fd = untrusted_file__reopen(tree);
	close(tree);
	return fd;
}
