// SPDX-License-Identifier: GPL-2.0
/* Put an ELF file that is open but has no path into the build-id cache. */
#include "pathless-cache.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <linux/kernel.h>
#include <linux/string.h>

#include "build-id.h"
#include "cache-file.h"
#include "debug.h"
#include "proc/elf-file.h"

#define CHUNK_SIZE	(128 * 1024)
/* For one run of perf. The files may be another user's, and the cache root's. */
#define BUDGET_GIB	2

static u64 budget = (u64)BUDGET_GIB << 30;

bool pathless_cache__has(const struct build_id *bid)
{
	char hex[SBUILD_ID_SIZE];

	build_id__snprintf(bid, hex, sizeof(hex));
	return build_id_cache__cached(hex);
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
	if (!cache_file__has_room(to, st.st_size))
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

int pathless_cache__add(int fd, const char *name, const struct build_id *bid)
{
	char hex[SBUILD_ID_SIZE], copy[PATH_MAX], entry[PATH_MAX];
	const char *slash = strrchr(name, '/');
	int copy_fd, err;

	if (pathless_cache__has(bid))
		return 0;

	copy_fd = cache_file__create(copy);
	if (copy_fd < 0)
		return copy_fd;

	err = copy_sparse(fd, copy_fd);
	/* All recordings share the cache, so a wrong file there would spoil later ones too. */
	if (!err && !(elf_file__is(copy_fd, bid) && elf_file__is_whole(copy_fd)))
		err = -ESTALE;
	if (close(copy_fd) && !err)
		err = -errno;

	/* The cache's folders mirror paths, and a memfd's name can have "/../" in it. */
	scnprintf(entry, sizeof(entry), "/[deleted]/%.200s", slash ? slash + 1 : name);
	build_id__snprintf(bid, hex, sizeof(hex));
	errno = 0;
	if (!err && build_id_cache__add(hex, copy, copy, /*nsi=*/NULL, /*is_kallsyms=*/false,
					/*is_vdso=*/false, entry, /*root_dir=*/NULL))
		err = -(errno ?: EIO);

	unlink(copy);
	return err;
}
