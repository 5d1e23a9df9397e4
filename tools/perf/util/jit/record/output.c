// SPDX-License-Identifier: GPL-2.0
/* Turn JIT names into records, as long as they leave space for the samples. */
#include "output.h"

#include <string.h>
#include <linux/kernel.h>

#include "debug.h"
#include "recorder.h"
#include "time-utils.h"
#include "watch/headroom.h"
#include "watch/outbox.h"

#define SPACE_CHECK_NS (10 * NSEC_PER_MSEC)

static bool names_output__take_space(struct names_output *output, u64 *share, u64 bytes)
	EXCLUSIVE_LOCKS_REQUIRED(output->lock)
{
	u64 now = rdclock();

	if (!output->space_clock || now - output->space_clock >= SPACE_CHECK_NS) {
		output->space.limit = min(output->max_size, output->path ?
					  headroom__space(output->path) : UINT64_MAX);
		output->space_clock = now;
	}
	return budget__take(&output->space, share, bytes);
}

bool names_output__take_code_space(struct names_output *output, struct listing_output *listing,
				   u64 bytes)
{
	bool ok;

	mutex_lock(&output->lock);
	ok = listing->is_closed || (output->code_size + bytes <= output->max_code &&
				    names_output__take_space(output, &listing->code_size, bytes));
	if (ok && !listing->is_closed)
		output->code_size += bytes;
	mutex_unlock(&output->lock);
	return ok;
}

bool names_output__reopen(struct names_output *output, struct listing_output *listing)
{
	bool was_closed;

	mutex_lock(&output->lock);
	was_closed = listing->is_closed;
	listing->is_closed = false;
	mutex_unlock(&output->lock);
	return was_closed;
}

static void __names_output__flush(struct names_output *output)
	EXCLUSIVE_LOCKS_REQUIRED(output->lock)
{
	if (output->is_unsent)
		outbox__add_names(output->outbox, names_writer__finish(&output->record));
	output->is_unsent = false;
	output->lines_of = NULL;
}

void names_output__flush(struct names_output *output)
{
	mutex_lock(&output->lock);
	__names_output__flush(output);
	mutex_unlock(&output->lock);
}

/* The writer, for the caller to begin a record in. The next flush sends that record. */
static struct names_writer *names_output__next(struct names_output *output)
	EXCLUSIVE_LOCKS_REQUIRED(output->lock)
{
	__names_output__flush(output);
	output->is_unsent = true;
	return &output->record;
}

static void write_generation(struct names_output *output, struct listing_output *listing,
			     const struct jit_generation *gen)
	EXCLUSIVE_LOCKS_REQUIRED(output->lock)
{
	if (gen->size && !listing->is_closed) {
		listing->written_gen = *gen;
		jit_record__generation(names_output__next(output), &listing->id, gen);
	}
}

void names_output__generation(struct names_output *output, struct listing_output *listing,
			      const struct jit_generation *gen)
{
	mutex_lock(&output->lock);
	write_generation(output, listing, gen);
	mutex_unlock(&output->lock);
}

static void write_info(struct names_output *output, struct listing_output *listing, bool is_last)
	EXCLUSIVE_LOCKS_REQUIRED(output->lock)
{
	const struct listing_info *info = &listing->latest;

	/* A remark can change with each bad line, so only the first and the last are written. */
	if (listing->written.remark[0])
		memcpy(listing->written.remark, info->remark, sizeof(info->remark));
	if (!is_last && listing->id.nr_records && !memcmp(&listing->written, info, sizeof(*info)))
		return;

	memcpy(&listing->written, info, sizeof(*info));
	jit_record__info(names_output__next(output), &listing->id, info, is_last);
	if (listing->has_warned || !(info->gap[0] || (is_last && info->refusal[0])))
		return;

	/* Another source may make up for unread memory. If none does, a report says why. */
	if (info->refusal[0] && listing->recorder->looks_up)
		return;

	listing->has_warned = true;
	if (info->refusal[0])
		pr_warning("Not saving the %s of process %d: %s\n",
			   jit_source(info->source).noun, info->pid, info->refusal);
	else
		pr_warning("Not saving all JIT names of process %d: %s\n", info->pid, info->gap);
}

void names_output__info(struct names_output *output, struct listing_output *listing,
			const struct listing_info *info, const struct jit_generation *gen)
{
	const struct jit_generation *written = &listing->written_gen;

	mutex_lock(&output->lock);
	if (!listing->is_closed) {
		memcpy(&listing->latest, info, sizeof(*info));
		listing->latest_gen = *gen;
		write_info(output, listing, /*is_last=*/false);
	}
	/* A pipe's reader needs to know that a listing is growing, but not of each line. */
	if (!written->size || written->first_order != gen->first_order ||
	    written->flags != gen->flags || written->shared_at != gen->shared_at ||
	    gen->changed_at - written->changed_at >= JIT_GEN_DELAY_NS)
		write_generation(output, listing, gen);
	mutex_unlock(&output->lock);
}

void names_output__end(struct names_output *output, struct listing_output *listing)
{
	if (listing->latest.pid) {
		write_info(output, listing, /*is_last=*/false);
		write_generation(output, listing, &listing->latest_gen);
		write_info(output, listing, /*is_last=*/true);
	}
	__names_output__flush(output);
	*listing = (struct listing_output){
		.recorder = listing->recorder,
		.id = { .pid = listing->id.pid, .serial = listing->id.serial },
		.is_closed = true,
		.has_warned = listing->has_warned,
	};
}

bool names_output__line(struct names_output *output, struct listing_output *listing,
			const struct jit_line *line)
{
	bool ok;

	mutex_lock(&output->lock);
	ok = listing->is_closed || names_output__take_space(output, &listing->lines_size,
							    JIT_RECORD_LINE_SIZE + line->name_len);
	if (ok && !listing->is_closed &&
	    (output->lines_of != listing || !jit_record__add_line(&output->record, line))) {
		jit_record__start(names_output__next(output), NAMES__LINES, &listing->id);
		jit_record__add_line(&output->record, line);
		output->lines_of = listing;
	}
	mutex_unlock(&output->lock);
	return ok;
}

void names_output__details(struct names_output *output, struct listing_output *listing, u64 order,
			   const void *bytes, size_t size)
{
	mutex_lock(&output->lock);
	if (!listing->is_closed &&
	    names_output__take_space(output, &listing->details_size, JIT_RECORD_LINE_SIZE + size)) {
		for (size_t done = 0; done < size; done += JIT_RECORD_MAX_CODE)
			jit_record__details(names_output__next(output), &listing->id, order, bytes,
					    size, done);
	}
	mutex_unlock(&output->lock);
}

void names_output__code(struct names_output *output, struct listing_output *listing, const u8 *elf,
			const struct saved_code *code)
{
	mutex_lock(&output->lock);
	for (size_t done = 0; !listing->is_closed && done < code->len; done += JIT_RECORD_MAX_CODE)
		jit_record__code(names_output__next(output), &listing->id, elf, code->order,
				 code->time, code->bytes + done,
				 min_t(size_t, code->len - done, JIT_RECORD_MAX_CODE));
	mutex_unlock(&output->lock);
}
