// SPDX-License-Identifier: GPL-2.0
/* The records of JIT names: see Documentation/perf.data-file-format.txt. */
#include "records.h"

#include <string.h>
#include <linux/kernel.h>

#include "debug.h"
#include "perf-map/lines.h"
#include "saved.h"

/* A reader cuts a name at PERF_MAP_MAX_NAME, and has to see that there was more. */
#define MAX_NAME (PERF_MAP_MAX_NAME + 8)

enum {
	FLAG_IS_LAST	= 1 << 0,
	FLAG_HAS_MAP	= 1 << 1,
	FLAG_HAS_CODE	= 1 << 2,
	FLAG_LEFT_OVER	= 1 << 3,
	FLAG_IS_GONE	= 1 << 4,
	FLAG_IS_DUMP	= 1 << 5,
	FLAG_IS_SHARED	= 1 << 6,
};

static void jit_record__start(struct names_writer *out, enum names_kind kind,
			      struct jit_record_id *id)
{
	names_writer__start(out, kind);
	names_writer__number(out, id->pid);
	names_writer__number(out, id->serial);
	names_writer__number(out, id->nr_records++);
}

void jit_record__process(struct names_writer *out, struct jit_record_id *id,
			 const struct process_facts *facts, bool is_last)
{
	const u64 numbers[] = {
		is_last * FLAG_IS_LAST | facts->has_map * FLAG_HAS_MAP |
			facts->has_code * FLAG_HAS_CODE | facts->has_left_over * FLAG_LEFT_OVER |
			facts->is_gone * FLAG_IS_GONE | facts->is_dump * FLAG_IS_DUMP |
			facts->is_shared * FLAG_IS_SHARED,
		facts->parent, facts->since, facts->until, facts->start_time, facts->uid,
		facts->fsuid, facts->map_absent_at, facts->complete_until,
	};
	const struct dump_facts *dump = &facts->dump;
	const u64 of_dump[] = {
		dump->ino, dump->mapped_at, dump->id, facts->cut_at, dump->clock.old_stamp,
		dump->clock.old_time, dump->clock.stamp, dump->clock.time,
	};

	jit_record__start(out, NAMES__PROCESS, id);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		names_writer__number(out, numbers[i]);
	names_writer__bytes(out, facts->refusal, strlen(facts->refusal));
	names_writer__bytes(out, facts->gap, strlen(facts->gap));
	names_writer__bytes(out, facts->remark, strlen(facts->remark));
	for (size_t i = 0; facts->is_dump && i < ARRAY_SIZE(of_dump); i++)
		names_writer__number(out, of_dump[i]);
}

/* It is shown to the user, and the recording may be anybody's. */
static void read_text(struct names_reader *in, char text[SAVED_TEXT_SIZE])
{
	size_t len;
	const char *bytes = names_reader__bytes(in, &len);

	text[len = min_t(size_t, len, SAVED_TEXT_SIZE - 1)] = '\0';
	while (len--)
		text[len] = bytes[len] >= ' ' && bytes[len] <= '~' ? bytes[len] : '?';
}

static void read_dump_facts(struct process_facts *facts, struct names_reader *in)
{
	struct dump_facts *dump = &facts->dump;
	u64 *fields[] = {
		&dump->ino, &dump->mapped_at, &dump->id, &facts->cut_at, &dump->clock.old_stamp,
		&dump->clock.old_time, &dump->clock.stamp, &dump->clock.time,
	};

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		*fields[i] = names_reader__number(in);
}

static bool read_process(struct saved_process *process, struct names_reader *in)
{
	struct process_facts *facts = &process->facts;
	u64 flags = names_reader__number(in);

	process->has_ended = flags & FLAG_IS_LAST;
	facts->has_map = flags & FLAG_HAS_MAP;
	facts->has_code = flags & FLAG_HAS_CODE;
	facts->has_left_over = flags & FLAG_LEFT_OVER;
	facts->is_gone = flags & FLAG_IS_GONE;
	facts->is_dump = flags & FLAG_IS_DUMP;
	facts->is_shared = flags & FLAG_IS_SHARED;
	facts->parent = names_reader__number(in);
	facts->since = names_reader__number(in);
	facts->until = names_reader__number(in);
	facts->start_time = names_reader__number(in);
	facts->uid = names_reader__number(in);
	facts->fsuid = names_reader__number(in);
	facts->map_absent_at = names_reader__number(in);
	facts->complete_until = names_reader__number(in);
	read_text(in, facts->refusal);
	read_text(in, facts->gap);
	read_text(in, facts->remark);
	if (facts->is_dump)
		read_dump_facts(facts, in);
	return true;
}

void jit_record__text(struct names_writer *out, struct jit_record_id *id,
		      const struct jit_text *text)
{
	const u64 numbers[] = {
		text->first_order, text->flags, text->absent_at, text->changed_at, text->shared_at,
		text->size, text->mtime,
	};

	jit_record__start(out, NAMES__TEXT, id);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		names_writer__number(out, numbers[i]);
}

static bool read_jit_text(struct saved_process *process, struct names_reader *in)
{
	struct jit_text text = { .first_order = names_reader__number(in) };

	text.flags = names_reader__number(in);
	text.absent_at = names_reader__number(in);
	text.changed_at = names_reader__number(in);
	text.shared_at = names_reader__number(in);
	text.size = names_reader__number(in);
	text.mtime = names_reader__number(in);
	return !jit_evidence__add_text(&process->names, &text);
}

void jit_record__lines(struct names_writer *out, struct jit_record_id *id)
{
	jit_record__start(out, NAMES__LINES, id);
}

bool jit_record__add_line(struct names_writer *out, const struct jit_line *line)
{
	size_t len = min_t(size_t, line->name_len, MAX_NAME);

	if (names_writer__room(out) < JIT_RECORD_LINE_SIZE + len)
		return false;

	names_writer__number(out, line->order);
	names_writer__number(out, line->start);
	names_writer__number(out, line->size);
	names_writer__number(out, line->absent_at);
	names_writer__number(out, line->seen_at - line->absent_at);
	names_writer__bytes(out, line->name, len);
	return true;
}

static bool read_lines(struct saved_process *process, struct names_reader *in)
{
	while (in->pos < in->end) {
		struct jit_line line = { .order = names_reader__number(in) };

		line.start = names_reader__number(in);
		line.size = names_reader__number(in);
		line.absent_at = names_reader__number(in);
		line.seen_at = line.absent_at + names_reader__number(in);
		line.name = names_reader__bytes(in, &line.name_len);
		if (in->is_short || line.start + line.size <= line.start ||
		    jit_timeline__add(&process->names.lines, &line))
			return false;
	}
	return true;
}

void jit_record__code(struct names_writer *out, struct jit_record_id *id, const u8 *elf, u64 order,
		      u64 time, const void *bytes, size_t len)
{
	jit_record__start(out, NAMES__CODE, id);
	names_writer__number(out, order);
	names_writer__number(out, time);
	names_writer__bytes(out, elf, SAVED_ELF_SIZE);
	names_writer__bytes(out, bytes, len);
}

static bool read_code(struct saved_process *process, struct names_reader *in)
{
	u64 order = names_reader__number(in), time = names_reader__number(in);
	size_t elf_len, len;
	const void *elf = names_reader__bytes(in, &elf_len);
	const void *bytes = names_reader__bytes(in, &len);

	if (elf_len != SAVED_ELF_SIZE)
		return false;

	memcpy(process->elf, elf, elf_len);
	return !saved_process__add_code(process, order, time, bytes, len);
}

void jit_record__details(struct names_writer *out, const struct jit_record_id *id, u64 order,
			 const void *bytes, size_t size, size_t offset)
{
	const u64 numbers[] = { id->pid, id->serial, order, size, offset };

	names_writer__start(out, NAMES__DETAILS);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		names_writer__number(out, numbers[i]);
	names_writer__bytes(out, bytes + offset, min_t(size_t, size - offset, JIT_RECORD_MAX_CODE));
}

static void read_details(struct saved_names *names, struct names_reader *in)
{
	pid_t pid = names_reader__number(in);
	u64 serial = names_reader__number(in), order = names_reader__number(in);
	u64 size = names_reader__number(in), offset = names_reader__number(in);
	struct saved_process *process = saved_names__findnew(names, pid, serial);
	size_t len;
	const void *bytes = names_reader__bytes(in, &len);

	if (process && !in->is_short)
		saved_process__add_details(process, order, size, offset, bytes, len);
}

/* A line that is missing can leave an older one in its place, so none of the rest will do. */
static void saved_process__spoil(struct saved_process *process)
{
	if (!process->is_damaged)
		pr_warning("The JIT names of process %d are damaged in this recording: not using them.\n",
			   process->facts.pid);
	process->is_damaged = true;
}

void saved_names__read_record(struct saved_names *names, const union perf_event *event)
{
	bool (*read_body)(struct saved_process *process, struct names_reader *in);
	struct saved_process *process;
	struct names_reader in;
	u64 serial, number;
	pid_t pid;

	switch (names_reader__open(&in, event)) {
	case NAMES__PROCESS:
		read_body = read_process;
		break;
	case NAMES__TEXT:
		read_body = read_jit_text;
		break;
	case NAMES__LINES:
		read_body = read_lines;
		break;
	case NAMES__CODE:
		read_body = read_code;
		break;
	case NAMES__DETAILS:
		read_details(names, &in);
		return;
	case NAMES__CLOCK:
		names->has_clock = true;
		return;
	case NAMES__DAMAGED:
		names->nr_damaged++;
		return;
	case NAMES__TOO_NEW:
		names->missing = "it takes a newer perf to read them";
		return;
	case NAMES__REFUSAL:
	case NAMES__OTHER_EVENT:
	default:
		return;
	}

	pid = names_reader__number(&in);
	serial = names_reader__number(&in);
	number = names_reader__number(&in);
	process = saved_names__findnew(names, pid, serial);
	if (!process || number < process->nr_records)
		return;

	if (!read_body(process, &in) || in.is_short || number > process->nr_records)
		saved_process__spoil(process);
	process->nr_records = number + 1;
	process->nr_damaged_before = names->nr_damaged;
}

static bool spoil_unended(struct saved_process *process, void *arg __maybe_unused)
{
	if (!process->has_ended)
		saved_process__spoil(process);
	return false;
}

void saved_names__end(struct saved_names *names)
{
	saved_names__for_each(names, spoil_unended, /*arg=*/NULL);
}
