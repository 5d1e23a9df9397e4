/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_NAMES_OUTPUT_H
#define __PERF_RECORD_WATCH_NAMES_OUTPUT_H

#include "budget.h"
#include "jit/records.h"
#include "jit/saved.h"

struct outbox;

/** struct names_output - The records of JIT names in the current file. For one thread. */
struct names_output {
	struct outbox *outbox;
	/** @path: Of the recording, or NULL for a pipe. @max_size: The most that names may add. */
	const char *path;
	u64 max_size;
	/** @space: Its limit follows the free space, as of @space_clock. */
	struct budget space;
	u64 space_clock;
	/** @record: If @has_lines, a record of lines that can take more. */
	struct names_writer record;
	bool has_lines;
};

/** struct process_output - One process's part in it. Zeroed for each file, but for @id. */
struct process_output {
	struct jit_record_id id;
	/** @written, @written_text: As the file has them. */
	struct process_facts written;
	struct jit_text written_text;
	/** @lines_size, @details_size, @code_size: Its shares of the space, each for itself. */
	u64 lines_size, details_size, code_size;
};

bool names_output__take_space(struct names_output *output, u64 *share, u64 bytes);

/* Write what the file lacks of @facts and @text. A process's records begin and end with facts. */
void names_output__facts(struct names_output *output, struct process_output *process,
			 const struct process_facts *facts, const struct jit_text *text,
			 bool is_last);
/* For a text that will change no more. */
void names_output__text(struct names_output *output, struct process_output *process,
			const struct jit_text *text);
/* Returns false if there is no space. Flush before it is another process's turn. */
bool names_output__line(struct names_output *output, struct process_output *process,
			const struct jit_line *line);
void names_output__flush(struct names_output *output);
/* With no space they are left out. They come before their line, for the reader of a pipe. */
void names_output__details(struct names_output *output, struct process_output *process, u64 order,
			   const void *bytes, size_t size);
/* The caller has taken the space. */
void names_output__code(struct names_output *output, struct process_output *process, const u8 *elf,
			const struct saved_code *code);

#endif /* __PERF_RECORD_WATCH_NAMES_OUTPUT_H */
