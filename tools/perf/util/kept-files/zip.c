// SPDX-License-Identifier: GPL-2.0
/*
 * Find the member of a zip archive, such as an APK or a jar, that a process has mapped.
 *
 *	[anything] { local header, data }... { directory entry }... [zip64 end] end
 *
 * The numbers here are offsets of fields, from PKWARE's APPNOTE.TXT. libbpf's
 * reader maps the archive, which its owner may truncate, and finds only by name.
 */
#include "zip.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <linux/kernel.h>

#include "proc/elf-file.h"

#define LOCAL_SIZE	30
#define ENTRY_SIZE	46
#define END_SIZE	22
/* With the locator that follows it. */
#define END64_SIZE	(56 + 20)
#define MAX_COMMENT	0xffff
#define MAX_DIRECTORY	(64 << 20)

struct directory {
	u64 start, size;
	/* What to add to an offset in the archive: a script may have been put in front. */
	u64 base;
};

static u64 little_endian(const u8 *bytes, int size)
{
	u64 value = 0;

	while (size--)
		value = value << 8 | bytes[size];
	return value;
}

static u8 *read_new(int fd, u64 offset, size_t size)
{
	u8 *bytes = malloc(size);

	if (bytes && pread(fd, bytes, size, offset) == (ssize_t)size)
		return bytes;
	free(bytes);
	return NULL;
}

static bool find_directory(int fd, struct directory *dir)
{
	u64 file_size = fd__size(fd), offset;
	size_t size = min_t(u64, file_size, END64_SIZE + END_SIZE + MAX_COMMENT);
	u8 *tail = read_new(fd, file_size - size, size);
	ssize_t end = tail ? (ssize_t)size - END_SIZE : -1;

	while (end >= 0 && (tail[end] != 'P' || memcmp(tail + end, "PK\5\6", 4)))
		end--;

	if (end >= END64_SIZE && !memcmp(tail + end - END64_SIZE, "PK\6\6", 4)) {
		end -= END64_SIZE;
		dir->size = little_endian(tail + end + 40, 8);
		offset = little_endian(tail + end + 48, 8);
	} else {
		dir->size = end < 0 ? 0 : little_endian(tail + end + 12, 4);
		offset = end < 0 ? 0 : little_endian(tail + end + 16, 4);
	}
	free(tail);

	dir->start = file_size - size + end - dir->size;
	dir->base = dir->start - offset;
	return dir->size && dir->size <= MAX_DIRECTORY && dir->start < file_size &&
	       offset <= dir->start;
}

bool zip__is_archive(int fd)
{
	struct directory dir;

	return find_directory(fd, &dir);
}

/* Get an entry's two sizes and its offset. Those that need 64 bits are in an extra field. */
static void read_numbers(const u8 *entry, u64 numbers[3])
{
	static const int places[] = { 24, 20, 42 };
	const u8 *extra = entry + ENTRY_SIZE + little_endian(entry + 28, 2);
	size_t pos = 0, size = little_endian(entry + 30, 2);

	while (pos + 4 <= size && little_endian(extra + pos, 2) != 1)
		pos += 4 + little_endian(extra + pos + 2, 2);
	pos += 4;

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		numbers[i] = little_endian(entry + places[i], 4);
		if (numbers[i] == UINT_MAX && pos + 8 <= size) {
			numbers[i] = little_endian(extra + pos, 8);
			pos += 8;
		}
	}
}

static bool read_member(int fd, const struct directory *dir, const u8 *entry,
			struct zip_member *member)
{
	size_t len = min_t(size_t, little_endian(entry + 28, 2), NAME_MAX);
	u8 local[LOCAL_SIZE];
	u64 numbers[3];

	read_numbers(entry, numbers);
	if (little_endian(entry + 10, 2) ||
	    pread(fd, local, LOCAL_SIZE, dir->base + numbers[2]) != LOCAL_SIZE ||
	    memcmp(local, "PK\3\4", 4))
		return false;

	/* The padding that aligns the data is only in the local header. */
	member->offset = dir->base + numbers[2] + LOCAL_SIZE + little_endian(local + 26, 2) +
			 little_endian(local + 28, 2);
	member->size = numbers[0];
	for (size_t i = 0; i < len; i++) {
		u8 c = entry[ENTRY_SIZE + i];

		/* The name becomes part of a path in the build-id cache, so it has no "..". */
		if (c < ' ' || c == 0x7f || (c == '.' && i && member->name[i - 1] == c))
			c = '?';
		member->name[i] = c;
	}
	member->name[len] = '\0';
	return member->offset <= dir->start && member->size <= dir->start - member->offset;
}

bool zip__find_member(int fd, u64 offset, struct zip_member *member)
{
	struct directory dir;
	u8 *entries = find_directory(fd, &dir) ? read_new(fd, dir.start, dir.size) : NULL;
	const u8 *nearest = NULL;
	u64 nearest_start = 0;
	bool found;

	for (u64 pos = 0; entries && pos + ENTRY_SIZE <= dir.size; ) {
		const u8 *entry = entries + pos;
		u64 numbers[3], start;

		pos += ENTRY_SIZE + little_endian(entry + 28, 2) + little_endian(entry + 30, 2) +
		       little_endian(entry + 32, 2);
		if (pos > dir.size || memcmp(entry, "PK\1\2", 4))
			break;

		read_numbers(entry, numbers);
		start = dir.base + numbers[2];
		if (start <= offset && start >= nearest_start) {
			nearest = entry;
			nearest_start = start;
		}
	}

	found = nearest && read_member(fd, &dir, nearest, member) &&
		offset - member->offset < member->size;
	free(entries);
	return found;
}
