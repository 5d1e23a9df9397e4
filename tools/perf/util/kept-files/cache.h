/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_KEPT_FILES_CACHE_H
#define __PERF_KEPT_FILES_CACHE_H

#include <stdbool.h>
#include <stdio.h>
#include <linux/types.h>

struct build_id;
struct dso;
struct fingerprint;
struct kept_file;
struct nsinfo;

/* Read buildid.max-kept from the config. Call before any thread keeps a file. */
void kept_cache__init(void);

/* Does the build-id cache have a file with this id, kept or not? @print may be undefined. */
bool kept_cache__has(const struct build_id *bid, const struct fingerprint *print);

/* Returns 0 if @size more bytes fit, -EFBIG past buildid.max-kept, or -ENOSPC. */
int kept_cache__check_room(u64 size);
/* Add @fd, an O_TMPFILE that holds the ELF file of @id. Returns the same errors. */
int kept_cache__add(int fd, const struct kept_file *id);
/* If @bid is a kept file's, ask debuginfod for its debug file. kept_cache__add() does not. */
void kept_cache__download_debug_file(const struct build_id *bid);

/*
 * perf finds a file's path and its SDT events through the link of its build id, which may lead
 * to a kept copy. That entry then refers to the first ordinary one with the id, for both.
 */
void kept_cache__refer_to_path(const char *sbuild_id, const char *name, struct nsinfo *nsi);
/* The path that it refers to, which the caller frees, or NULL. */
char *kept_cache__referred_path(const char *sbuild_id);
/* Does the link lead to a kept copy that refers to no path? */
bool kept_cache__lacks_path(const char *sbuild_id);

/* Tell the user what this run has added, if anything. */
void kept_cache__print_summary(FILE *out);

/* For perf buildid-cache: print the id and the name of each kept file. */
void kept_cache__list(FILE *out);
/*
 * Remove the kept files whose id or name is @what, or all if @what is NULL, and return their
 * number. Unless @takes_path, a name needs the prefix "[kept]", as in kept_cache__list().
 */
int kept_cache__remove(const char *what, bool takes_path);

/* In own-id.c: */

/* A file is hashed in blocks of this size. */
#define OWN_ID_BLOCK	(128 * 1024)
/* A larger file gets no id: a sparse file can claim any size, and hashing takes time. */
#define OWN_ID_MAX_SIZE	(2ULL << 30)

/* Hash @bytes into @bid, which starts out zeroed. @size is a multiple of 8. */
void own_id__add(struct build_id *bid, const void *bytes, size_t size);
/* Hash the next blocks of a file. A short last block is padded in place, by up to 7 bytes. */
void own_id__add_blocks(struct build_id *bid, char *bytes, size_t size);
bool build_id__is_own(const struct build_id *bid);
/*
 * Has @dso an own id that matches the file at its path? Then that file and its debug files
 * are the right ones, though none of them has the id.
 */
bool dso__has_own_id_of_path(struct dso *dso);

/* Add a build id note to @fd, which is perf's copy of an ELF file that has none. */
bool elf_copy__add_build_id(int fd, const struct build_id *bid);

#endif /* __PERF_KEPT_FILES_CACHE_H */
