// SPDX-License-Identifier: GPL-2.0
/*
 * stall-fs FOLDER FLAG MOUNT_POINT: serve FOLDER through FUSE, in the foreground.
 *
 * While the file FLAG exists, a request from a thread of perf's gets no answer. Those of the
 * job go on, as a real server's would that the job has no need of for a while.
 * With READ_DELAY in the environment, each read of perf's takes that many milliseconds.
 */
#define _GNU_SOURCE
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *flag;
static int folder;

static bool is_from_perf(void)
{
	char path[32], comm[16] = "";
	bool has_comm;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/comm", fuse_get_context()->pid);
	fd = open(path, O_RDONLY);
	has_comm = read(fd, comm, sizeof(comm) - 1) > 0;
	close(fd);
	/* perf-exec is the job, until its exec. */
	return has_comm && !strncmp(comm, "perf", strlen("perf")) && strcmp(comm, "perf-exec\n");
}

static void stall(void)
{
	if (!is_from_perf())
		return;

	while (!access(flag, F_OK))
		usleep(10000);
}

static int result(int ret)
{
	return ret < 0 ? -errno : ret;
}

static int fs_getattr(const char *path, struct stat *st, struct fuse_file_info *file)
{
	stall();
	return result(fstatat(folder, path + 1, st, AT_EMPTY_PATH));
}

static int fs_create(const char *path, mode_t mode, struct fuse_file_info *file)
{
	int fd;

	stall();
	fd = openat(folder, path + 1, file->flags, mode);
	file->fh = fd;
	return fd < 0 ? -errno : 0;
}

static int fs_open(const char *path, struct fuse_file_info *file)
{
	return fs_create(path, 0, file);
}

static int fs_read(const char *path, char *buf, size_t size, off_t at, struct fuse_file_info *file)
{
	stall();
	if (is_from_perf())
		usleep(1000 * atoi(getenv("READ_DELAY") ?: "0"));
	return result(pread(file->fh, buf, size, at));
}

static int fs_write(const char *path, const char *buf, size_t size, off_t at,
		    struct fuse_file_info *file)
{
	return result(pwrite(file->fh, buf, size, at));
}

static int fs_release(const char *path, struct fuse_file_info *file)
{
	return result(close(file->fh));
}

int main(int argc, char **argv)
{
	static const struct fuse_operations operations = {
		.getattr = fs_getattr, .create = fs_create, .open = fs_open, .read = fs_read,
		.write = fs_write, .release = fs_release,
	};

	if (argc != 4)
		return 1;

	folder = open(argv[1], O_PATH);
	flag = argv[2];
	argv[1] = "-f";
	argv[2] = "-oattr_timeout=0";
	return fuse_main(argc, argv, &operations, NULL);
}
