/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_DUMP_PARSE_H
#define __PERF_JIT_DUMP_PARSE_H

#include <stdbool.h>
#include <stddef.h>
#include <linux/types.h>

/* An offset in it fits a u32. */
#define DUMP_MAX_SIZE	0xffffffffULL

/** struct dump_header - The beginning of a jitdump. Documentation/jitdump-specification.txt. */
struct dump_header {
	u32 size, machine, pid;
	/** @stamp: When it was made. It tells apart the dumps that one file has held. */
	u64 stamp;
	/** @swaps: It has the other byte order. @has_tsc: Its stamps are not CLOCK_MONOTONIC. */
	bool swaps, has_tsc;
};

/** struct dump_record - A record of any type, in our byte order. */
struct dump_record {
	u32 type, size;
	u64 stamp;
	/** @start: Of the code that it is about. Where a move takes that. */
	u64 start;
	/** @code_size, @code_index, @pid: Of a load or a move. */
	u64 code_size, code_index;
	u32 pid;
	/** @nr_rows, @first_row: Of debug info. The second is an address. */
	u64 nr_rows, first_row;
	/** @data_offset, @data_size: What follows its fields. Of unwinding info, the .eh_frame. */
	u64 data_offset, data_size;
};

enum dump_status {
	DUMP__OK,
	/* The file ends within it. The rest may still come. */
	DUMP__CUT,
	/* It makes no sense, but tells where the next record is. */
	DUMP__BAD,
	/* Nothing behind it can be found. */
	DUMP__BROKEN,
};

/* Is @name, from an mmap event, that of the file by which a runtime announces its dump? */
bool map_name__is_jitdump(const char *name);

enum dump_status dump_header__read(struct dump_header *header, int fd);

/** struct dump_window - Reads the first @end bytes of a file. The rest starts zeroed. */
struct dump_window {
	int fd;
	u64 end;
	u64 offset;
	size_t len;
	u8 buf[8192];
};

enum dump_status dump_record__read(struct dump_record *record, const struct dump_header *header,
				   struct dump_window *window, u64 offset);

#endif /* __PERF_JIT_DUMP_PARSE_H */
