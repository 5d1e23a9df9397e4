/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_RECORDS_H
#define __PERF_JIT_RECORDS_H

#include <stdbool.h>
#include <sys/types.h>
#include <linux/types.h>

#include "names-record.h"

struct jit_line;
struct jit_text;
struct process_facts;
struct saved_names;

/* The most that a line takes beside its name. */
#define JIT_RECORD_LINE_SIZE	(6 * NAMES_NUMBER_SIZE)
/* The most code, or details, that fit in one record. */
#define JIT_RECORD_MAX_CODE	65000

/** struct jit_record_id - Whose a record is. */
struct jit_record_id {
	pid_t pid;
	u64 serial;
	/** @nr_records: Of this process in this file so far, which tells a reader of gaps. */
	u64 nr_records;
};

/* Each begins a record in @out, and counts it in @id. */
void jit_record__process(struct names_writer *out, struct jit_record_id *id,
			 const struct process_facts *facts, bool is_last);
void jit_record__text(struct names_writer *out, struct jit_record_id *id,
		      const struct jit_text *text);
void jit_record__lines(struct names_writer *out, struct jit_record_id *id);
void jit_record__code(struct names_writer *out, struct jit_record_id *id, const u8 *elf, u64 order,
		      u64 time, const void *bytes, size_t len);
/* The piece at @offset of the @size @bytes. It is not counted: older readers pass over it. */
void jit_record__details(struct names_writer *out, const struct jit_record_id *id, u64 order,
			 const void *bytes, size_t size, size_t offset);

/* Add to a record of lines. Returns false if that is full; an empty one has room for any. */
bool jit_record__add_line(struct names_writer *out, const struct jit_line *line);

/* For any event, in the order of the recording. A record that comes again is ignored. */
void saved_names__read_record(struct saved_names *names, const union perf_event *event);
/* All of a file that was finished has been read. */
void saved_names__end(struct saved_names *names);

#endif /* __PERF_JIT_RECORDS_H */
