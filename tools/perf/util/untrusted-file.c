// SPDX-License-Identifier: GPL-2.0
/*
 * Open a path that someone else controls, and may turn into a FIFO or a device.
 *
 * An O_PATH descriptor neither blocks nor wakes a device, and it pins the file,
 * so what is checked is what is opened.
 */
#include "untrusted-file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static int open_for_reading(const char *path)
{
	/* The owner's lease on a file would make open() wait. */
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int untrusted_file__reopen(int handle)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
	return open_for_reading(path);
}

int untrusted_file__open(const char *path)
{
	int fd = -ENOEXEC, handle = open(path, O_PATH | O_CLOEXEC);
	struct stat st;

	if (handle < 0)
		return -errno;

	if (!fstat(handle, &st) && S_ISREG(st.st_mode))
		fd = untrusted_file__reopen(handle);
	close(handle);

	/* With no /proc, there are no other users' processes to look at either. */
	return fd == -ENOENT ? open_for_reading(path) : fd;
}
