/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_KEPT_FILES_OWN_ID_H
#define __PERF_KEPT_FILES_OWN_ID_H

#include <stdbool.h>
#include <stddef.h>
#include <linux/types.h>

struct build_id;

/* Make @bid, which starts out empty, depend on some more bytes. @size is a multiple of 8. */
void own_id__add(struct build_id *bid, const void *bytes, size_t size);
bool build_id__is_own(const struct build_id *bid);

/* Give @fd, our own copy of an ELF file that has none, a build id note. */
bool elf_copy__add_build_id(int fd, const struct build_id *bid);

#endif /* __PERF_KEPT_FILES_OWN_ID_H */
