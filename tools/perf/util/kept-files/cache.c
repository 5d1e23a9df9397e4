// SPDX-License-Identifier: GPL-2.0
/* Put an ELF file that is open, whatever has become of its path, into the build-id cache. */
#include "cache.h"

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
#include "dso.h"
#include "map-kind.h"
#include "own-id.h"
#include "proc/elf-file.h"
#include "proc/open.h"
#include "util.h"

#define CHUNK_SIZE	(128 * 1024)
#define MAX_RESERVE	(256ULL << 20)

/* For one run of perf. The files may be another user's, and the cache root's. */
static u64 write_budget = 2ULL << 30, read_budget = 16ULL << 30;

/* Where the cache has the file, by way of the link that is named for @bid. */
static void linked_path(const struct build_id *bid, char path[PATH_MAX])
{
	char hex[SBUILD_ID_SIZE], link[PATH_MAX];

	build_id__snprintf(bid, hex, sizeof(hex));
	scnprintf(path, PATH_MAX, "%s/elf", build_id_cache__linkname(hex, link, PATH_MAX) ?: "");
}

/* perf record leaves an entry with no file when it finds a path gone. */
bool kept_cache__has(const struct build_id *bid)
{
	char path[PATH_MAX];

	linked_path(bid, path);
	return build_id__is_defined(bid) && !access(path, F_OK);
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

/*
 * Write it to @to, or else hash it. copyfile() maps its source, and the file's owner
 * may truncate it at any time.
 */
static int file_part__read(const struct file_part *part, int to, struct build_id *hash)
{
	int err = 0;
	char *chunk;

	if (part->size > min(read_budget, write_budget))
		return -EFBIG;

	read_budget -= part->size;
	chunk = malloc(CHUNK_SIZE);
	if (!chunk)
		return -ENOMEM;

	for (u64 pos = 0; pos < part->size && !err; pos += CHUNK_SIZE) {
		ssize_t size = min_t(u64, CHUNK_SIZE, part->size - pos);

		memset(chunk + size, 0, CHUNK_SIZE - size);
		if (pread(part->fd, chunk, size, part->offset + pos) != size) {
			err = -ESTALE;
		} else if (hash) {
			own_id__add(hash, chunk, PERF_ALIGN(size, sizeof(u64)));
		} else if (memchr_inv(chunk, 0, size)) {
			/* A tiny file costs a whole chunk, which limits their number too. */
			write_budget -= min_t(u64, write_budget, CHUNK_SIZE);
			err = pwrite(to, chunk, size, pos) == size ? 0 : -ENOSPC;
		}
	}
	free(chunk);
	return err;
}

int file_part__own_id(const struct file_part *part, struct build_id *bid)
{
	memset(bid, 0, sizeof(*bid));
	return file_part__read(part, /*to=*/-1, bid);
}

static bool fd__has_own_id(int fd, const struct build_id *bid)
{
	struct file_part whole = { .fd = fd, .size = fd__size(fd) };
	struct build_id found;

	return !file_part__own_id(&whole, &found) && !memcmp(found.data, bid->data, bid->size);
}

bool dso__has_own_id_of_path(struct dso *dso)
{
	bool is_same;
	int fd = -1;

	if (build_id__is_own(dso__bid(dso)))
		fd = recorded_file__open(dso__long_name(dso), dso__nsinfo(dso));
	if (fd < 0)
		return false;

	is_same = fd__has_own_id(fd, dso__bid(dso));
	close(fd);
	return is_same;
}

int file_part__copy(const struct file_part *part)
{
	int fd, err;

	if (part->size > write_budget)
		return -EFBIG;

	/* With no name until it is whole, it is gone if perf is killed. NFS has no such files. */
	mkdir(buildid_dir, 0755);
	fd = open(buildid_dir, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (fd < 0 && errno == EOPNOTSUPP)
		fd = open(P_tmpdir, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (fd < 0)
		return -errno;

	err = has_room(fd, part->size) ? file_part__read(part, fd, /*hash=*/NULL) : -ENOSPC;
	if (!err && !ftruncate(fd, part->size))
		return fd;

	close(fd);
	return err ?: -ENOSPC;
}

/* All recordings share the cache, so a wrong file there would spoil later ones too. */
static bool finish_copy(int fd, const struct build_id *bid)
{
	struct build_id found;

	if (!elf_file__is_whole(fd))
		return false;
	if (elf_file__read_build_id(fd, &found))
		return elf_file__is(fd, bid);
	return fd__has_own_id(fd, bid) && elf_copy__add_build_id(fd, bid);
}

static int add_entry(int fd, const char *name, const struct build_id *bid)
{
	char hex[SBUILD_ID_SIZE], copy[32], path[PATH_MAX], *dir;

	scnprintf(copy, sizeof(copy), "/proc/self/fd/%d", fd);
	build_id__snprintf(bid, hex, sizeof(hex));
	dir = build_id_cache__cachedir(hex, name, /*nsi=*/NULL, /*is_kallsyms=*/false,
				       /*is_vdso=*/false);
	if (!dir)
		return -ENOMEM;

	/* build_id_cache__add() cannot link a file that has no name, and would copy it again. */
	mkdir_p(dir, 0755);
	scnprintf(path, sizeof(path), "%s/elf", dir);
	free(dir);
	if (linkat(AT_FDCWD, copy, AT_FDCWD, path, AT_SYMLINK_FOLLOW))
		pr_debug("Cannot link %s: %m\n", path);

	/* An entry with no file would hide ours. */
	if (!kept_cache__has(bid) && build_id_cache__linkname(hex, path, sizeof(path)))
		unlink(path);
	return build_id_cache__add(hex, copy, copy, /*nsi=*/NULL, /*is_kallsyms=*/false,
				   /*is_vdso=*/false, name, /*root_dir=*/NULL) ? -EIO : 0;
}

int kept_cache__add(const struct file_part *part, const char *name, const struct build_id *bid)
{
	char entry[PATH_MAX];
	int fd, err;

	if (kept_cache__has(bid))
		return 0;

	fd = file_part__copy(part);
	if (fd < 0)
		return fd;

	/* The cache's folders mirror paths, and a memfd's name can have "/../" in it. */
	if (map_name__is_deleted(name) || strstr(name, "/../")) {
		scnprintf(entry, sizeof(entry), "/[deleted]/%.200s", strrchr(name, '/') + 1);
		name = entry;
	}
	err = finish_copy(fd, bid) ? add_entry(fd, name, bid) : -ESTALE;
	close(fd);
	return err;
}
