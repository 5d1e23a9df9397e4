/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_MOVED_TEXT_SCAN_H
#define __PERF_MOVED_TEXT_SCAN_H

#include <stdbool.h>
#include <sys/types.h>
#include <linux/types.h>

#include "synthetic-events.h"

struct perf_record_mmap2;
struct scanned_mapping;

/** struct moved_text_scan - The lines of one /proc/PID/maps that matter. Starts zeroed. */
struct moved_text_scan {
	struct scanned_mapping *mappings;
	size_t nr, allocated;
	bool incomplete;
};

/*
 * Gets a record, with no sample id, for each piece of moved text. If the flags
 * hold a refusal, the record keeps the name that the mapping has. A result other
 * than 0 ends the scan.
 */
typedef int (*moved_text_scan__fn)(const struct perf_record_mmap2 *piece, void *data);

/* Add each line of the file in turn, data mappings too. */
void moved_text_scan__add(struct moved_text_scan *scan, u64 start, u64 end, u64 pgoff,
			  u32 prot, u32 flags, u32 maj, u32 min, u64 ino, const char *name);
/* Add all lines, for a caller that is not reading the file anyway. */
void moved_text_scan__read(struct moved_text_scan *scan, const char *root_dir, pid_t pid);

/* Uses no machine and enters no namespace, so it may run in any thread. */
int moved_text_scan__find(struct moved_text_scan *scan, const char *root_dir, pid_t pid,
			  moved_text_scan__fn fn, void *data);
/* Send the records to @process, in @event, to follow those of the mappings. */
int moved_text_scan__synthesize(struct moved_text_scan *scan, const struct perf_tool *tool,
				union perf_event *event, pid_t pid,
				perf_event__handler_t process, struct machine *machine);

void moved_text_scan__exit(struct moved_text_scan *scan);

#endif /* __PERF_MOVED_TEXT_SCAN_H */
