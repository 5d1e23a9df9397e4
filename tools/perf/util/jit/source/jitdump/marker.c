// SPDX-License-Identifier: GPL-2.0
/*
 * Find and open the jitdump of a process.
 *
 * A runtime announces its dump by mapping the first page, private and executable. Hardly any
 * other file is mapped so, which the event shows with no file opened. Then the content decides.
 */
#include "dump.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <perf/event.h>

#include "config.h"
#include "jitdump-marker.h"
#include "map-kind.h"
#include "proc/mapped-file.h"
#include "proc/open.h"
#include "symbol_conf.h"

/* Some linkers give a tiny library the shape of a marker, and a process can have hundreds. */
static bool is_library(const char *name)
{
	const char *suffix = strstr(strrchr(name, '/'), ".so");

	return suffix && strchr(". ", suffix[strlen(".so")]);
}

bool mmap_event__is_dump_marker(const struct perf_record_mmap2 *event)
{
	/* A file with a build id is no dump, and its event has no inode. */
	return (event->prot & PROT_EXEC) &&
	       !(event->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) &&
	       (map_name__is_jitdump(event->filename) ||
		(jitdump_marker__has_shape(event->filename, event->len, event->pgoff, event->prot,
					   event->flags) && !is_library(event->filename))) &&
	       perf_config_is_enabled("jit.dumps");
}

struct dump_marker *dump_marker__new(const struct perf_record_mmap2 *event, u64 time)
{
	struct dump_marker *marker = mmap_event__is_dump_marker(event) ?
				     malloc(sizeof(*marker) + strlen(event->filename) + 1) : NULL;

	if (!marker)
		return NULL;

	*marker = (struct dump_marker){
		.pid = event->pid,
		.likely_nspid = event->pid,
		.start = event->start,
		.end = event->start + event->len,
		.ino = event->ino,
		.generation = event->ino_generation,
		.mapped_at = time,
		.is_guess = !map_name__is_jitdump(event->filename),
		.is_stale = !time && map_name__is_deleted(event->filename),
	};
	memcpy(marker->name, event->filename, strlen(event->filename) + 1);
	return marker;
}

bool dump_marker__is_open(const struct dump_marker *marker)
{
	const struct mapped_file file = { .pid = marker->pid, .name = marker->name };
	int err = mapped_file__try_descriptors(&file, /*cb=*/NULL, /*arg=*/NULL);

	return !err || err == -E2BIG;
}

int dump_marker__open(const struct dump_marker *marker)
{
	const struct mapped_file file = {
		.pid = marker->pid, .start = marker->start, .end = marker->end,
		.name = marker->name, .ino = marker->ino, .generation = marker->generation,
	};
	/* A copy under --symfs has another inode, but the user vouches for it. */
	int fd = symbol_conf.symfs && symbol_conf.symfs[0] ?
		 recorded_file__open(marker->name, /*nsi=*/NULL) : -1;

	return fd < 0 ? mapped_file__open(&file) : fd;
}
