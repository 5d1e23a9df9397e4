/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_RECORD_OUTPUT_H
#define __PERF_JIT_RECORD_OUTPUT_H

#include "jit/saved.h"
#include "recorder.h"

struct outbox;

/** struct names_output - The records of JIT names in the current file. */
struct names_output {
	struct outbox *outbox;
	/** @path: Of the recording, or NULL for a pipe. @max_size: The most that names may add. */
	const char *path;
	u64 max_size;
	/** @max_code: The limit of --jit-code. @code_size counts towards it. */
	u64 max_code;

	/** @lock: Guards the rest, and each struct listing_output. */
	struct mutex lock;
	/** @space: Its limit follows the free space, as of @space_clock. */
	struct budget space;
	u64 space_clock, code_size;
	/** @record: The latest, if @is_unsent. It can take more lines of the listing @lines_of. */
	struct names_writer record;
	bool is_unsent;
	struct listing_output *lines_of;
};

/** struct listing_output - One listing's part of the records in the current file. */
struct listing_output {
	const struct jit_recorder *recorder;
	struct jit_record_id id;
	/** @is_closed: The file has ended, and what is still written for that one is dropped. */
	bool is_closed, has_warned;
	/** @latest, @latest_gen: For its last records, which another thread may have to write. */
	struct listing_info latest;
	struct jit_generation latest_gen;
	/** @written, @written_gen: As the file has them. */
	struct listing_info written;
	struct jit_generation written_gen;
	/** @lines_size, @details_size, @code_size: Its three shares of the space. */
	u64 lines_size, details_size, code_size;
};

/* Returns whether the file has ended since the last call. Writes then go to the next. */
bool names_output__reopen(struct names_output *output, struct listing_output *listing);
bool names_output__take_code_space(struct names_output *output, struct listing_output *listing,
				   u64 bytes);

/* Write what the file lacks of @info and @gen. A listing's records begin and end with info. */
void names_output__info(struct names_output *output, struct listing_output *listing,
			const struct listing_info *info, const struct jit_generation *gen);
/* Write the listing's last records, if it has any, and close it. */
void names_output__end(struct names_output *output, struct listing_output *listing)
	EXCLUSIVE_LOCKS_REQUIRED(output->lock);
/* For a generation that will change no more. */
void names_output__generation(struct names_output *output, struct listing_output *listing,
			      const struct jit_generation *gen);
/* Returns false if there is no space. */
bool names_output__line(struct names_output *output, struct listing_output *listing,
			const struct jit_line *line);
/* With no space, details are left out. They come before their line, for the reader of a pipe. */
void names_output__details(struct names_output *output, struct listing_output *listing, u64 order,
			   const void *bytes, size_t size);
/* The caller has taken the space. */
void names_output__code(struct names_output *output, struct listing_output *listing, const u8 *elf,
			const struct saved_code *code);
/* The latest record waits for more lines, so a job calls this at the end of its turn. */
void names_output__flush(struct names_output *output);

#endif /* __PERF_JIT_RECORD_OUTPUT_H */
