// SPDX-License-Identifier: GPL-2.0
/* Turn JIT names into records, as long as they leave space for the samples. */
#include "names-output.h"

#include <string.h>
#include <linux/kernel.h>
#include <linux/time64.h>

#include "outbox.h"
#include "time-utils.h"

#define SPACE_CHECK_NS (10 * NSEC_PER_MSEC)

bool names_output__take_space(struct names_output *output, u64 *share, u64 bytes)
{
	u64 now = rdclock();

	if (!output->space_clock || now - output->space_clock >= SPACE_CHECK_NS) {
		output->space.limit = min(output->max_size, output->path ?
					  budget__space_limit(output->path) : UINT64_MAX);
		output->space_clock = now;
	}
	return budget__take(&output->space, share, bytes);
}

static void names_output__send(struct names_output *output)
{
	outbox__add_names(output->outbox, names_writer__finish(&output->record));
	output->has_lines = false;
}

void names_output__flush(struct names_output *output)
{
	if (output->has_lines)
		names_output__send(output);
}

void names_output__text(struct names_output *output, struct process_output *process,
			const struct jit_text *text)
{
	if (!text->size)
		return;

	names_output__flush(output);
	process->written_text = *text;
	jit_record__text(&output->record, &process->id, text);
	names_output__send(output);
}

static void names_output__process(struct names_output *output, struct process_output *process,
				  const struct process_facts *facts, bool is_last)
{
	names_output__flush(output);
	memcpy(&process->written, facts, sizeof(*facts));
	jit_record__process(&output->record, &process->id, facts, is_last);
	names_output__send(output);
}

void names_output__facts(struct names_output *output, struct process_output *process,
			 const struct process_facts *facts, const struct jit_text *text,
			 bool is_last)
{
	const struct jit_text *written = &process->written_text;

	if (!process->id.nr_records || memcmp(&process->written, facts, sizeof(*facts)))
		names_output__process(output, process, facts, /*is_last=*/false);

	/* A pipe's reader needs to know that a map is growing, but not of each line. */
	if (is_last || !written->size || written->first_order != text->first_order ||
	    written->flags != text->flags || written->shared_at != text->shared_at ||
	    text->changed_at - written->changed_at >= JIT_TEXT_DELAY_NS)
		names_output__text(output, process, text);

	if (is_last)
		names_output__process(output, process, facts, is_last);
}

bool names_output__line(struct names_output *output, struct process_output *process,
			const struct jit_line *line)
{
	if (!names_output__take_space(output, &process->lines_size,
				      JIT_RECORD_LINE_SIZE + line->name_len))
		return false;

	if (output->has_lines && jit_record__add_line(&output->record, line))
		return true;

	names_output__flush(output);
	jit_record__lines(&output->record, &process->id);
	output->has_lines = jit_record__add_line(&output->record, line);
	return true;
}

void names_output__details(struct names_output *output, struct process_output *process, u64 order,
			   const void *bytes, size_t size)
{
	if (!size || !names_output__take_space(output, &process->details_size,
					       JIT_RECORD_LINE_SIZE + size))
		return;

	names_output__flush(output);
	for (size_t done = 0; done < size; done += JIT_RECORD_MAX_CODE) {
		jit_record__details(&output->record, &process->id, order, bytes, size, done);
		names_output__send(output);
	}
}

void names_output__code(struct names_output *output, struct process_output *process, const u8 *elf,
			const struct saved_code *code)
{
	names_output__flush(output);
	for (size_t done = 0; done < code->len; done += JIT_RECORD_MAX_CODE) {
		jit_record__code(&output->record, &process->id, elf, code->order, code->time,
				 code->bytes + done,
				 min_t(size_t, code->len - done, JIT_RECORD_MAX_CODE));
		names_output__send(output);
	}
}
