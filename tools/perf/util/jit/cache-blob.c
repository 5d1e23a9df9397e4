// SPDX-License-Identifier: GPL-2.0
/*
 * Keep what has no build id of its own in the build-id cache.
 *
 * A blob is laid out like any other entry, so that perf archive and perf
 * buildid-cache can handle it. Its file is not called "elf", so that nothing
 * takes it for a binary.
 */
#include "cache-blob.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <internal/lib.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "dso.h"
#include "machine.h"
#include "path.h"
#include "record-watch/cache-file.h"
#include "string2.h"
#include "util.h"

#define BLOB_FILE	"saved"
#define LISTED_MARK	" (saved"

void cache_blob__init(struct cache_blob *blob)
{
	blob->fd = cache_file__create(blob->temp_path);
	blob->err = min(blob->fd, 0);
	blake2s_init(&blob->hash, BUILD_ID_SIZE);
}

void cache_blob__write(struct cache_blob *blob, const void *data, size_t len)
{
	if (blob->err)
		return;

	blake2s_update(&blob->hash, data, len);
	if (!cache_file__has_room(blob->fd, len))
		blob->err = -ENOSPC;
	else if (writen(blob->fd, data, len) < 0)
		blob->err = -errno;
}

void cache_blob__copy(struct cache_blob *blob, int fd, u64 offset, u64 len)
{
	char buf[64 * 1024];

	while (len && !blob->err) {
		ssize_t got = pread(fd, buf, min_t(u64, len, sizeof(buf)), offset);

		if (got <= 0) {
			blob->err = got ? -errno : -EIO;
			break;
		}
		cache_blob__write(blob, buf, got);
		offset += got;
		len -= got;
	}
}

bool cache_blob__find(const char *id, char path[PATH_MAX])
{
	if (!build_id_cache__linkname(id, path, PATH_MAX - sizeof("/" BLOB_FILE)))
		return false;

	strcat(path, "/" BLOB_FILE);
	return is_regular_file(path);
}

/* The link comes last: whoever finds it, finds the whole blob. */
static int cache_blob__enter(struct cache_blob *blob, const char *origin, const char *id)
{
	char path[PATH_MAX], target[PATH_MAX];
	char *slash;

	if (cache_blob__find(id, path))
		return 0;

	scnprintf(path, sizeof(path), "%s%s/%s", buildid_dir, origin, id);
	/* mkdir_p() fails if another perf makes one of the folders first. */
	for (int tries = 4; mkdir_p(path, 0755) && errno == EEXIST && tries--; )
		;
	scnprintf(path, sizeof(path), "%s%s/%s/" BLOB_FILE, buildid_dir, origin, id);
	if (rename(blob->temp_path, path))
		return -errno;

	if (!build_id_cache__linkname(id, path, sizeof(path)))
		return -ENAMETOOLONG;
	slash = strrchr(path, '/');
	*slash = '\0';
	for (int tries = 4; mkdir_p(path, 0755) && errno == EEXIST && tries--; )
		;
	*slash = '/';

	scnprintf(target, sizeof(target), "../..%s/%s", origin, id);
	if (!symlink(target, path))
		return 0;
	if (errno != EEXIST)
		return -errno;

	/* Another perf was first, or the link's folder was removed by hand. */
	if (access(path, F_OK) && (unlink(path) || symlink(target, path)))
		return -errno;
	return 0;
}

int cache_blob__commit(struct cache_blob *blob, const char *origin, char id[SBUILD_ID_SIZE])
{
	struct build_id digest = { .size = BUILD_ID_SIZE };
	int err = blob->err;

	blake2s_final(&blob->hash, digest.data);
	build_id__snprintf(&digest, id, SBUILD_ID_SIZE);

	if (blob->fd >= 0) {
		if (close(blob->fd) && !err)
			err = -errno;
		if (!err)
			err = cache_blob__enter(blob, origin, id);
		unlink(blob->temp_path);
	}
	if (err)
		id[0] = '\0';
	return err;
}

bool dso__is_cache_blob(struct dso *dso)
{
	const char *mark = strrchr(dso__long_name(dso), '(');

	return mark && mark != dso__long_name(dso) && strstarts(mark - 1, LISTED_MARK) &&
	       dso__header_build_id(dso);
}

int cache_blob__list(struct machine *machine, const char *origin, const char *id)
{
	struct build_id bid = { .size = BUILD_ID_SIZE };
	char name[PATH_MAX];
	struct dso *dso;

	/* The table is keyed by name, and a pid can be used twice. */
	scnprintf(name, sizeof(name), "%s" LISTED_MARK ")", origin);
	for (int n = 2; (dso = machine__findnew_dso(machine, name)) && dso__hit(dso); n++) {
		dso__put(dso);
		scnprintf(name, sizeof(name), "%s" LISTED_MARK " %d)", origin, n);
	}
	if (!dso)
		return -ENOMEM;

	for (int i = 0; i < BUILD_ID_SIZE; i++)
		bid.data[i] = hex(id[2 * i]) << 4 | hex(id[2 * i + 1]);
	dso__set_build_id(dso, &bid);
	dso__set_header_build_id(dso, true);
	dso__set_hit(dso);
	dso__put(dso);
	return 0;
}

static int unlist(struct dso *dso, void *arg __maybe_unused)
{
	if (dso__is_cache_blob(dso))
		dso__clear_hit(dso);
	return 0;
}

void cache_blob__unlist_all(struct machine *machine)
{
	dsos__for_each_dso(&machine->dsos, unlist, /*data=*/NULL);
}

bool cache_blob__find_listed(struct machine *machine, const char *origin, char id[SBUILD_ID_SIZE])
{
	char name[PATH_MAX];
	struct dso *dso;
	bool found;

	scnprintf(name, sizeof(name), "%s" LISTED_MARK ")", origin);
	dso = dsos__find(&machine->dsos, name, /*cmp_short=*/false);
	found = dso && dso__is_cache_blob(dso) && dso__hit(dso);
	if (found)
		build_id__snprintf(dso__bid(dso), id, SBUILD_ID_SIZE);
	dso__put(dso);
	return found;
}
