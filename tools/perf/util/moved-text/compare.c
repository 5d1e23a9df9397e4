// SPDX-License-Identifier: GPL-2.0
/*
 * Tell a copy of a file's code from other code at its addresses.
 *
 * Text can be gigabytes, so a few windows stand for it. Probes and hot patches
 * change some bytes of a true copy, so only most of them have to agree.
 */
#include "compare.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <internal/lib.h>
#include <linux/kernel.h>

#include "proc/open.h"

#define NR_WINDOWS	16
#define WINDOW_SIZE	128

#define PAGEMAP_PRESENT_OR_SWAPPED (3ULL << 62)

/* Reading a page that has yet to be filled maps a small one, where the program wants a huge one. */
static bool is_untouched(int pagemap_fd, u64 addr)
{
	u64 entry;

	return pagemap_fd >= 0 &&
	       pread(pagemap_fd, &entry, sizeof(entry), addr / page_size * sizeof(entry)) > 0 &&
	       !(entry & PAGEMAP_PRESENT_OR_SWAPPED);
}

static enum comparison compare_windows(const struct text_copy *copy, int mem_fd, int pagemap_fd)
{
	/* Padding agrees with too much. It counts only if there is nothing else. */
	struct { int seen, differing; } code = {}, padding = {}, *count;
	ssize_t size = min_t(u64, copy->size, WINDOW_SIZE);

	for (int i = 0; i < NR_WINDOWS; i++) {
		u64 at = (copy->size - size) / (NR_WINDOWS - 1) * i;
		u8 in_file[WINDOW_SIZE], in_memory[WINDOW_SIZE] = {};
		int changed = 0;

		if (pread(copy->fd, in_file, size, copy->offset + at) != size ||
		    (!is_untouched(pagemap_fd, copy->addr + at) &&
		     pread(mem_fd, in_memory, size, copy->addr + at) != size))
			return BYTES_GONE;

		for (int j = 0; j < size; j++)
			changed += in_file[j] != in_memory[j];

		count = memcmp(in_file, in_file + 1, size - 1) ? &code : &padding;
		count->seen++;
		count->differing += changed > size / 4;
	}

	count = code.seen ? &code : &padding;
	return count->differing > count->seen / 4 ? BYTES_DIFFER : BYTES_SAME;
}

enum comparison text_copy__compare(const struct text_copy *copy)
{
	int pagemap_fd = -1, mem_fd = proc__open(copy->root_dir, copy->pid, "mem");
	enum comparison result;

	if (mem_fd < 0)
		return mem_fd == -EACCES || mem_fd == -EPERM ? BYTES_DENIED : BYTES_GONE;

	if (copy->may_be_unfilled)
		pagemap_fd = proc__open(copy->root_dir, copy->pid, "pagemap");

	result = compare_windows(copy, mem_fd, pagemap_fd);
	if (pagemap_fd >= 0)
		close(pagemap_fd);
	close(mem_fd);
	return result;
}
