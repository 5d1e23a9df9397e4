// SPDX-License-Identifier: GPL-2.0
/* Read a jitdump itself: for perf top, and for what a recording does not have. */
#include "reader.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/time64.h>
#include <linux/zalloc.h>

#include "debug.h"
#include "file.h"
#include "perf-map/site.h"
#include "time-utils.h"

#define UPDATE_NS (50 * NSEC_PER_MSEC)

struct dump_reader *dump_reader__new(const struct dump_marker *marker)
{
	struct dump_reader *reader = zalloc(sizeof(*reader));

	if (!reader)
		return NULL;

	reader->fd = -1;
	reader->marker = memdup(marker, sizeof(*marker) + strlen(marker->name) + 1);
	if (!reader->marker)
		zfree(&reader);
	return reader;
}

static void reader__close(struct dump_reader *reader)
{
	if (reader->fd >= 0)
		close(reader->fd);
	reader->fd = -1;
}

void dump_reader__delete(struct dump_reader *reader)
{
	reader__close(reader);
	dump_content__exit(&reader->content);
	jit_timeline__exit(&reader->lines);
	free(reader->marker);
	free(reader);
}

int dump_reader__wake(struct dump_reader *reader)
{
	u64 id = reader->id ?: reader->content.header.stamp;
	struct dump_header header;

	if (reader->fd >= 0)
		return reader->fd;

	/* A later process with the same pid writes to the same file. */
	reader->fd = dump_marker__open(reader->marker);
	if (reader->fd >= 0 && id &&
	    (dump_header__read(&header, reader->fd) != DUMP__OK || header.stamp != id))
		reader__close(reader);
	return reader->fd;
}

void dump_reader__rest(struct dump_reader *reader)
{
	if (reader->never_hold || !perf_map_site__can_hold(reader->fd))
		reader__close(reader);
}

/* Returns 0 if there is no telling. */
static u64 reader__time(const struct dump_reader *reader, u64 stamp)
{
	if (reader->content.header.has_tsc && !reader->id)
		return 0;
	return dump_clock__time(&reader->clock, stamp);
}

static bool reader__add_line(struct dump_reader *reader)
{
	const struct dump_entry *entry = &reader->content.entries[reader->lines.nr];
	char *name = dump_content__name(&reader->content, reader->fd, reader->lines.nr);
	u64 time = max(reader->last_time, reader__time(reader, entry->stamp));
	int err = jit_timeline__add(&reader->lines, &(struct jit_line){
		.order = reader->lines.nr, .start = entry->start, .size = entry->size,
		.absent_at = time, .seen_at = time ?: TIME_LATEST,
		.name = name ?: "", .name_len = name ? strlen(name) : 0,
	});

	reader->last_time = time;
	free(name);
	return !err;
}

static void reader__read(struct dump_reader *reader, u64 size)
{
	struct dump_content *content = &reader->content;
	size_t nr_before_cut;
	char problem[128];

	dump_content__parse(content, reader->fd, size, /*slice=*/UINT64_MAX);
	while (reader->lines.nr < content->nr && reader__add_line(reader))
		;

	nr_before_cut = content->is_cut ? content->nr : content->nr_before_gap;
	reader->cut_at = reader__time(reader, nr_before_cut ?
				      content->entries[nr_before_cut - 1].stamp :
				      content->closed_stamp);

	if (content->problem && !reader->is_hushed) {
		dump_content__describe(content, problem, sizeof(problem));
		pr_warning("The jitdump of process %d: %s\n", reader->marker->pid, problem);
		reader->is_hushed = true;
	}
}

void dump_reader__update(struct dump_reader *reader)
{
	u64 start = rdclock();
	struct stat st;

	if (start < reader->next_update)
		return;

	/* Open it anew, which checks that it is still the same dump. */
	reader__close(reader);
	if (dump_reader__wake(reader) >= 0 && !fstat(reader->fd, &st)) {
		reader->has_file = true;
		reader__read(reader, st.st_size);
	}
	dump_reader__rest(reader);
	reader->next_update = rdclock() + UPDATE_NS;
}
