// SPDX-License-Identifier: GPL-2.0
/* Put an ELF file that is open but has no path into the build-id cache. */
#include "pathless-cache.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <linux/kernel.h>
#include <linux/string.h>

#include "build-id.h"
#include "debug.h"
#include "proc/elf-file.h"
#include "util.h"

#define CHUNK_SIZE	(128 * 1024)
/* For one run of perf. The files may be another user's, and the cache root's. */
#define BUDGET_GIB	2
#define MAX_RESERVE	(256ULL << 20)

static u64 budget = (u64)BUDGET_GIB << 30;

bool pathless_cache__has(const struct build_id *bid)
{
	char hex[SBUILD_ID_SIZE];

	build_id__snprintf(bid, hex, sizeof(hex));
	return build_id_cache__cached(hex);
}

/* Would @len more bytes leave room for perf.data, if that shares the file system? */
static bool has_room(int fd, u64 len)
{
	struct statvfs fs;
	u64 total;

	if (fstatvfs(fd, &fs) || !fs.f_blocks)
		return true;

	total = (u64)fs.f_blocks * fs.f_frsize;
	return (u64)fs.f_bavail * fs.f_frsize >= len + min_t(u64, total / 10, MAX_RESERVE);
}

/* copyfile() maps its source, and the file's owner may truncate it at any time. */
static int copy_sparse(int from, int to)
{
	struct stat st;
	int err = 0;
	char *chunk;

	if (fstat(from, &st))
		return -errno;
	if ((u64)st.st_size > budget) {
		pr_warning_once("Not saving ELF files with no path beyond %d GiB in all.\n",
				BUDGET_GIB);
		return -EFBIG;
	}
	if (!has_room(to, st.st_size))
		return -ENOSPC;

	chunk = malloc(CHUNK_SIZE);
	if (!chunk)
		return -ENOMEM;

	for (off_t pos = 0; pos < st.st_size && !err; pos += CHUNK_SIZE) {
		ssize_t size = min_t(off_t, CHUNK_SIZE, st.st_size - pos);

		errno = 0;
		if (pread(from, chunk, size, pos) != size) {
			err = -(errno ?: ESTALE);
		} else if (memchr_inv(chunk, 0, size)) {
			/* A tiny file costs a whole chunk, which limits their number too. */
			budget -= min_t(u64, budget, CHUNK_SIZE);
			if (pwrite(to, chunk, size, pos) != size)
				err = -(errno ?: ENOSPC);
		}
	}
	free(chunk);

	return !err && ftruncate(to, st.st_size) ? -errno : err;
}

/* build_id_cache__add() cannot link a file that has no name, and would copy it once more. */
static void link_entry(const char *copy, const char *entry, const char *hex)
{
	char path[PATH_MAX];
	int len = scnprintf(path, sizeof(path), "%s%s/%s", buildid_dir, entry, hex);

	mkdir_p(path, 0755);
	scnprintf(path + len, sizeof(path) - len, "/elf");
	if (linkat(AT_FDCWD, copy, AT_FDCWD, path, AT_SYMLINK_FOLLOW))
		pr_debug("Cannot link %s: %m\n", path);
}

int pathless_cache__add(int fd, const char *name, const struct build_id *bid)
{
	char hex[SBUILD_ID_SIZE], copy[32], entry[PATH_MAX];
	const char *slash = strrchr(name, '/');
	int copy_fd, err;

	if (pathless_cache__has(bid))
		return 0;
	if (mkdir(buildid_dir, 0755) && errno != EEXIST)
		return -errno;

	/* With no name until it is whole, it is gone if perf is killed. NFS has no such files. */
	copy_fd = open(buildid_dir, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (copy_fd < 0 && errno == EOPNOTSUPP)
		copy_fd = open(P_tmpdir, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (copy_fd < 0)
		return -errno;

	err = copy_sparse(fd, copy_fd);
	/* All recordings share the cache, so a wrong file there would spoil later ones too. */
	if (!err && !(elf_file__is(copy_fd, bid) && elf_file__is_whole(copy_fd)))
		err = -ESTALE;

	/* The cache's folders mirror paths, and a memfd's name can have "/../" in it. */
	scnprintf(entry, sizeof(entry), "/[deleted]/%.200s", slash ? slash + 1 : name);
	scnprintf(copy, sizeof(copy), "/proc/self/fd/%d", copy_fd);
	build_id__snprintf(bid, hex, sizeof(hex));
	if (!err) {
		link_entry(copy, entry, hex);
		errno = 0;
		if (build_id_cache__add(hex, copy, copy, /*nsi=*/NULL, /*is_kallsyms=*/false,
					/*is_vdso=*/false, entry, /*root_dir=*/NULL))
			err = -(errno ?: EIO);
	}
	close(copy_fd);
	return err;
}
