// SPDX-License-Identifier: GPL-2.0
/* Take hold of one ELF file of a live process, and keep it. */
#include "held.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/magic.h>

#include "debug.h"
#include "event.h"
#include "map-kind.h"
#include "own-id.h"
#include "proc/access.h"
#include "proc/elf-file.h"
#include "proc/lost-path.h"
#include "proc/mapped-file.h"
#include "proc/open.h"
#include "zip.h"

/* A file that is still at its path is most likely to stay there, and must cost little. */
#define MAX_TEMPORARY_COPY	(64 << 20)
#define MAX_TEMPORARY_COPIES	(256 << 20)
#define NR_KNOWN_IDS		256

static u64 size_of_copies;

static enum not_kept not_kept__from_errno(int err, enum not_kept otherwise)
{
	switch (-err) {
	case 0:
		return NOT_KEPT__NONE;
	case EFBIG:
		return NOT_KEPT__TOO_LARGE;
	case EMFILE:
	case ENFILE:
		return NOT_KEPT__NOT_HELD;
	default:
		return otherwise;
	}
}

bool held_file__init(struct held_file *file, const struct perf_record_mmap2 *event, u64 time)
{
	*file = (struct held_file){
		.id = { .since = time, .why_not = NOT_KEPT__GONE, .name = strdup(event->filename) },
		.path = strdup(event->filename),
		.pgoff = event->pgoff,
		.has_event_id = event->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID,
		.part.fd = -1,
	};
	if (file->has_event_id) {
		build_id__init(&file->id.bid, event->build_id,
			       min_t(u8, event->build_id_size, BUILD_ID_SIZE));
	} else {
		file->id.maj = event->maj;
		file->id.min = event->min;
		file->id.ino = event->ino;
		file->id.generation = event->ino_generation;
	}
	return file->path && file->id.name;
}

void held_file__close(struct held_file *file, enum not_kept why)
{
	if (file->part.fd >= 0)
		close(file->part.fd);
	if (file->is_copy)
		__atomic_fetch_sub(&size_of_copies, file->part.size, __ATOMIC_RELAXED);
	file->part.fd = -1;
	file->is_copy = false;
	file->id.why_not = why;
}

void held_file__exit(struct held_file *file)
{
	held_file__close(file, NOT_KEPT__NONE);
	free(file->path);
	free(file->id.name);
}

bool held_file__is_wanted(const struct held_file *file)
{
	return file->id.why_not == NOT_KEPT__GONE || file->id.why_not == NOT_KEPT__PRIVILEGE ||
	       file->id.why_not == NOT_KEPT__NOT_HELD;
}

void held_file__make_up_id(struct held_file *file)
{
	memset(&file->id.bid, 0, sizeof(file->id.bid));
	own_id__add(&file->id.bid, &file->id, offsetof(struct kept_file, why_not));
}

static bool same_content(const struct stat *a, const struct stat *b)
{
	return a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       !memcmp(&a->st_mtim, &b->st_mtim, sizeof(a->st_mtim));
}

/* Images can give other files the same times, but then in whole seconds. */
static bool same_change_time(const struct stat *a, const struct stat *b)
{
	return a->st_ctim.tv_nsec && !memcmp(&a->st_ctim, &b->st_ctim, sizeof(a->st_ctim));
}

bool held_file__is(const struct held_file *file, const struct stat *st)
{
	return file->was_opened && st->st_dev == file->stamp.st_dev &&
	       same_content(st, &file->stamp);
}

bool held_file__is_again(const struct held_file *file, const struct held_file *later)
{
	return held_file__is(file, &later->stamp) && same_change_time(&file->stamp, &later->stamp);
}

bool held_file__is_at_path(const struct held_file *file)
{
	struct stat st;

	/* Opening it would have tried its path. Whoever reports may have more rights. */
	if (!file->was_opened)
		return file->id.why_not == NOT_KEPT__UNREADABLE ||
		       file->id.why_not == NOT_KEPT__NOT_HELD;
	return !file->id.size && !stat(file->path, &st) && held_file__is(file, &st);
}

static bool has_elf_magic(int fd, u64 offset)
{
	char magic[SELFMAG];

	return pread(fd, magic, SELFMAG, offset) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}

static enum held_result held_file__find_member(struct held_file *file, int fd)
{
	struct zip_member member;
	char *name;

	if (file->has_event_id || !zip__is_archive(fd))
		return HELD__NOT_ELF;
	if (!zip__find_member(fd, file->pgoff, &member) || !has_elf_magic(fd, member.offset) ||
	    asprintf(&name, "%.*s!/%s", (int)map_name__path_length(file->path), file->path,
		     member.name) < 0)
		return HELD__OTHER_PART_OF_ARCHIVE;

	free(file->id.name);
	file->id.name = name;
	file->id.offset = member.offset;
	file->id.size = member.size;
	elf_image__read_build_id(fd, member.offset, member.size, &file->id.bid);
	return HELD__OPEN;
}

/* A process in another mount namespace has even our own files on other mounts. */
static void held_file__prefer_path(struct held_file *file)
{
	struct stat st;
	int fd = -1;

	if (!stat(file->path, &st) && held_file__is(file, &st))
		fd = untrusted_file__open(file->path);
	if (fd >= 0 && !fstat(fd, &st) && held_file__is(file, &st))
		dup3(fd, file->part.fd, O_CLOEXEC);
	if (fd >= 0)
		close(fd);
}

enum held_result held_file__open(struct held_file *file, pid_t pid, u64 start, u64 end,
				 bool search)
{
	struct mapped_file mapped = {
		.pid = pid, .start = start, .end = end, .name = file->path,
		.ino = file->id.ino, .generation = file->id.generation,
		.bid = file->has_event_id ? file->id.bid : (struct build_id){},
	};
	int fd = mapped_file__open_elf(&mapped, search);
	enum held_result result = HELD__OPEN;
	struct statfs fs;
	struct stat st;
	int err;

	if (!file->has_event_id && !file->id.size &&
	    (fd >= 0 || build_id__is_defined(&mapped.bid)) &&
	    (!file->was_opened || build_id__is_own(&file->id.bid)))
		file->id.bid = mapped.bid;
	if (fd == -ENOEXEC)
		return HELD__NOT_ELF;

	file->part.fd = max(fd, -1);
	if (fd < 0 || fstat(fd, &st)) {
		held_file__close(file, fd == -EPERM ? NOT_KEPT__PRIVILEGE :
				 fd == -EACCES ? NOT_KEPT__UNREADABLE :
				 not_kept__from_errno(fd, NOT_KEPT__GONE));
		return HELD__OUT_OF_REACH;
	}

	if (!file->was_opened) {
		file->stamp = st;
		file->was_opened = true;
		file->fs_type = fstatfs(fd, &fs) ? 0 : fs.f_type;
		if (!has_elf_magic(fd, 0))
			result = held_file__find_member(file, fd);
	}

	file->part.offset = file->id.offset;
	file->part.size = file->id.size ?: (u64)st.st_size;
	file->id.why_not = NOT_KEPT__NONE;
	err = proc__check_read_access(pid, fd);
	if (result != HELD__OPEN)
		held_file__close(file, NOT_KEPT__NONE);
	else if (!file->has_event_id && !same_content(&st, &file->stamp))
		held_file__close(file, NOT_KEPT__CHANGED);
	else if (err)
		held_file__close(file, err == -ESRCH ? NOT_KEPT__GONE : NOT_KEPT__UNREADABLE);
	else
		held_file__prefer_path(file);
	return result;
}

/* A build id is checked in the copy. Without one, only the inode can tell. */
static bool held_file__has_changed(const struct held_file *file)
{
	struct stat st;

	return !build_id__is_defined(&file->id.bid) && !file->is_copy &&
	       (fstat(file->part.fd, &st) || !same_content(&st, &file->stamp));
}

void held_file__copy(struct held_file *file)
{
	u64 room = MAX_TEMPORARY_COPIES - __atomic_load_n(&size_of_copies, __ATOMIC_RELAXED);
	int fd = -1;

	if (file->part.size <= min_t(u64, room, MAX_TEMPORARY_COPY))
		fd = file_part__copy(&file->part);
	if (fd >= 0 && held_file__has_changed(file)) {
		close(fd);
		fd = -1;
	}

	held_file__close(file, fd < 0 ? NOT_KEPT__NOT_HELD : NOT_KEPT__NONE);
	__atomic_fetch_add(&size_of_copies, fd < 0 ? 0 : file->part.size, __ATOMIC_RELAXED);
	file->part.fd = fd;
	file->part.offset = 0;
	file->is_copy = fd >= 0;
}

/* Each container of an image has the same files, which are not to be read again. */
static int held_file__own_id(const struct held_file *file, struct build_id *bid)
{
	static struct known_id {
		struct stat stamp;
		u64 offset;
		struct build_id bid;
	} known_ids[NR_KNOWN_IDS];
	struct known_id *known = &known_ids[(file->stamp.st_ino + file->id.offset / 4096) %
					    NR_KNOWN_IDS];
	struct stat stamp = file->stamp;
	int err;

	/* Each mount of overlayfs gives a file another device. */
	if (file->fs_type == OVERLAYFS_SUPER_MAGIC)
		stamp.st_dev = 0;
	if (same_content(&known->stamp, &stamp) && known->stamp.st_dev == stamp.st_dev &&
	    same_change_time(&known->stamp, &stamp) && known->offset == file->id.offset) {
		*bid = known->bid;
		return 0;
	}

	err = file_part__own_id(&file->part, bid);
	if (!err && held_file__has_changed(file))
		err = -ESTALE;
	if (!err)
		*known = (struct known_id){ stamp, file->id.offset, *bid };
	return err;
}

static enum not_kept held_file__store(struct held_file *file, bool has_cache, bool path_exists)
{
	struct build_id bid = file->id.bid;
	int err = 0;

	/* Even with no copy, the id tells whether the file at its path has the same content. */
	if (!build_id__is_defined(&bid) && (has_cache || path_exists))
		err = held_file__own_id(file, &bid);
	if (!err && !file->has_event_id)
		file->id.bid = bid;
	if (!has_cache)
		return NOT_KEPT__NO_CACHE;

	err = err ?: kept_cache__add(&file->part, file->id.name, &bid);
	return not_kept__from_errno(err, err == -ESTALE ? NOT_KEPT__CHANGED : NOT_KEPT__NO_ROOM);
}

void held_file__keep(struct held_file *file, bool has_cache)
{
	bool path_exists = !access(file->path, F_OK);

	if (file->part.fd >= 0)
		held_file__close(file, held_file__store(file, has_cache, path_exists));
	if (kept_cache__has(&file->id.bid))
		file->id.why_not = NOT_KEPT__NONE;

	if (!build_id__is_defined(&file->id.bid) && path_exists && !held_file__is_at_path(file))
		held_file__make_up_id(file);

	pr_debug("Keeping %s: %s\n", file->id.name,
		 file->id.why_not ? not_kept__cause(file->id.why_not) : "done");
}
