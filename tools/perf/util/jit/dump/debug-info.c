// SPDX-License-Identifier: GPL-2.0
/* Read the source lines in a jitdump as runtimes write them, which is not as it is specified. */
#include "debug-info.h"

#include <byteswap.h>
#include <string.h>
#include <linux/kernel.h>

#include "jitdump.h"
#include "parse.h"
#include "source-table.h"
#include "strbuf.h"

/* V8, LLVM and others add the size of an ELF header, to make up for a fault of perf inject. */
#define ROW_BIAS	64
#define MAX_PADDING	7

struct rows {
	const u8 *pos, *end;
	u64 nr_left;
	bool swaps;
	/* Each has file_len bytes that are not its file's name. */
	bool is_garbled;

	u64 addr;
	u32 line;
	const char *file;
	size_t file_len;
};

bool jit_name__is_java(const char *name)
{
	const char *end_of_class = strchr(name, ';');

	return name[0] == 'L' && end_of_class && strchr(end_of_class, '(') && !strchr(name, ' ');
}

static bool rows__next(struct rows *rows)
{
	struct debug_entry entry;
	const char *file;
	size_t len;

	if (!rows->nr_left-- || rows->end - rows->pos <= (ssize_t)sizeof(entry))
		return false;

	memcpy(&entry, rows->pos, sizeof(entry));
	rows->addr = rows->swaps ? bswap_64(entry.addr) : entry.addr;
	rows->line = rows->swaps ? bswap_32(entry.lineno) : (u32)entry.lineno;
	file = (const char *)rows->pos + sizeof(entry);
	len = rows->is_garbled ? rows->file_len : strlen(file);
	if (!rows->is_garbled && strcmp(file, "\xff")) {
		rows->file = file;
		rows->file_len = len;
	}
	rows->pos = (const u8 *)file + len + 1;
	return true;
}

static bool rows__make_sense(struct rows rows)
{
	while (rows__next(&rows)) {
		for (size_t i = 0; i < rows.file_len; i++) {
			if ((u8)rows.file[i] < ' ')
				return false;
		}
	}
	return rows.end - rows.pos <= MAX_PADDING;
}

/*
 * In place of a file's name, Node 20 can write as many bytes of other memory. The name of
 * the function, "NAME FILE:LINE:COLUMN", has the file too. That will do if all rows are of one.
 */
static bool rows__mend(struct rows *rows, const char *name)
{
	size_t size = rows->end - rows->pos, stride;
	const char *file = strchr(name, ' '), *end = strrchr(name, ':');

	end = file && end > file ? memrchr(file, ':', end - file) : NULL;
	if (!end)
		return false;

	rows->file = file + 1;
	rows->file_len = end - rows->file;
	stride = sizeof(struct debug_entry) + rows->file_len + 1;
	if (size / stride != rows->nr_left || size % stride > MAX_PADDING)
		return false;

	for (size_t i = 1; i < rows->nr_left; i++) {
		const u8 *first = rows->pos + sizeof(struct debug_entry);

		if (memcmp(first, first + i * stride, rows->file_len + 1))
			return false;
	}
	rows->is_garbled = true;
	return true;
}

int debug_info__convert(struct strbuf *out, const struct dump_record *record, const u8 *data,
			bool swaps, const char *name)
{
	struct rows rows, all = {
		.pos = data, .end = data + record->data_size, .nr_left = record->nr_rows,
		.swaps = swaps, .file = "",
	};
	u64 bias = jit_name__is_java(name) ? 0 : ROW_BIAS, nr_files = 0, nr_frames = 0;
	const char *file = NULL;
	int err = 0;

	if (!rows__make_sense(all) && !rows__mend(&all, name))
		return 0;

	/* A writer with a row in the first bytes has added nothing. */
	for (rows = all; rows__next(&rows); ) {
		if (rows.addr - record->start < bias)
			bias = 0;
	}

	for (rows = all; !err && rows__next(&rows); ) {
		if (rows.addr < record->start)
			continue;

		if (!file || (file != rows.file && strcmp(file, rows.file))) {
			const u64 string[] = { JIT_SOURCE_STRING, rows.file_len };

			nr_files++;
			err = source_table__put_numbers(out, string, ARRAY_SIZE(string)) ?:
			      strbuf_add(out, rows.file, rows.file_len);
		}
		file = rows.file;
		err = err ?: source_table__put_numbers(out, (u64[]){
			JIT_SOURCE_FRAME, /*caller=*/0, /*function=*/0, nr_files, rows.line,
			JIT_SOURCE_ROW, rows.addr - record->start - bias, ++nr_frames,
		}, 8);
	}
	return err;
}
