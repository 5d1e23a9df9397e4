// SPDX-License-Identifier: GPL-2.0
/*
 * Tell the kinds of writer apart by how their files behave. jit/evidence.h says what each
 * kind's lines prove.
 *
 * A snapshot is written in one go, and closed. A writer that appends shows itself by
 * keeping its file open, or by adding to it after a pause. One that also buffers its
 * lines writes whole blocks, which seldom end with a line.
 */
#include "perf-map-writer.h"

#include <linux/time64.h>

#include "jit/evidence.h"

/* The usual size of a buffer. */
#define BLOCK		4096

/* A snapshot's writer may be held up for so long: after a line, and within one. */
#define PAUSE_NS	(30 * NSEC_PER_MSEC)
#define LONG_PAUSE_NS	(300 * NSEC_PER_MSEC)
#define MAX_SNAPSHOT_NS	(10ULL * NSEC_PER_SEC)

static bool is_block(const struct perf_map_version *version, u64 growth)
{
	return growth && (version->is_cut ? !(growth % FLUSH_UNIT) :
					    !(growth % BLOCK) && !(version->size % BLOCK));
}

static bool writer__has_paused(const struct perf_map_writer *writer)
{
	return writer->look_clock - writer->change_clock >=
	       (writer->was_block ? LONG_PAUSE_NS : PAUSE_NS);
}

static void writer__rests(struct perf_map_writer *writer, struct perf_map_file *file)
{
	if (!(writer->flags & JIT_TEXT__IS_APPENDED) && !writer->has_asked &&
	    writer__has_paused(writer)) {
		writer->has_asked = true;
		if (perf_map_site__is_writing(&file->site))
			writer->flags |= JIT_TEXT__IS_APPENDED;
	}

	/*
	 * A look can catch any writer within a line, but the next look would find the rest.
	 * A file that is complete may just lack its last newline.
	 */
	if (file->version.is_cut && file->version.size >= BLOCK &&
	    (!(file->version.size % FLUSH_UNIT) || (writer->flags & JIT_TEXT__IS_APPENDED))) {
		writer->was_block = true;
		writer->flags |= JIT_TEXT__IS_BUFFERED | JIT_TEXT__IS_UNFLUSHED;
	}
}

/* Returns whether the lines may have waited in a buffer since the change before. */
static bool writer__grows(struct perf_map_writer *writer, const struct perf_map_version *version,
			  const struct perf_map_sighting *sighting)
{
	bool is_flush = is_block(version, version->size - sighting->old->size);
	bool is_first = !sighting->old->size && !(writer->flags & JIT_TEXT__IS_REWRITTEN);
	bool is_buffered = is_flush || writer->was_block;

	if (writer__has_paused(writer) || sighting->clock - writer->start_clock >= MAX_SNAPSHOT_NS)
		writer->flags |= JIT_TEXT__IS_APPENDED;

	writer->flags &= ~(JIT_TEXT__IS_BUFFERED | JIT_TEXT__IS_UNFLUSHED);
	if (is_buffered)
		writer->flags |= JIT_TEXT__IS_BUFFERED;
	if (is_flush && (version->is_cut || writer->was_block))
		writer->flags |= JIT_TEXT__IS_UNFLUSHED;
	writer->was_block = is_flush;

	/* All that a short program lists can fit in its buffer. */
	return is_buffered || is_first;
}

u64 perf_map_writer__observe(struct perf_map_writer *writer, struct perf_map_file *file,
			     const struct perf_map_sighting *sighting)
{
	u64 since = sighting->absent_at;

	if (sighting->change == PERF_MAP__REWRITTEN) {
		u32 flags = file->site.is_inherited ? JIT_TEXT__IS_INHERITED : 0;

		if ((sighting->old->size || (writer->flags & JIT_TEXT__IS_REWRITTEN)) &&
		    flags == (writer->flags & JIT_TEXT__IS_INHERITED))
			flags |= JIT_TEXT__IS_REWRITTEN;

		*writer = (struct perf_map_writer){
			.flags = flags,
			.start_clock = sighting->clock,
			.was_block = is_block(&file->version, file->version.size),
		};
	} else if (sighting->change == PERF_MAP__GROWN &&
		   writer__grows(writer, &file->version, sighting)) {
		since = writer->flushed_at;
	}

	writer->look_clock = sighting->clock;
	if (sighting->change != PERF_MAP__SAME) {
		writer->flushed_at = sighting->absent_at;
		writer->change_clock = sighting->is_old ? 0 : sighting->clock;
		writer->has_asked = false;
	}
	if (file->version.exists && (sighting->change == PERF_MAP__SAME || sighting->is_old))
		writer__rests(writer, file);
	return since;
}
