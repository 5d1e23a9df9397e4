/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_FORMAT_1_H
#define __PERF_JIT_FORMAT_1_H

#include <stdbool.h>

struct dso;
struct machine;
struct perf_session;
struct saved_names;

/* Add to @names what the recording keeps in the build-id cache, if it is of format 1. */
void format_1__read(struct machine *machine, struct saved_names *names);

/* Does this entry of a build-id table stand for such a file? No sample hits it. */
bool dso__is_format_1(struct dso *dso);
/* Does the cache have such a file with this @id? It is the hash of the content. */
bool format_1__is_in_cache(const char *id);
/* Is the build-id table there just for those, with the rest in mmap events? */
bool format_1__has_table_alone(struct perf_session *session);
/*
 * For perf inject. The files fit in no pipe, and give away the addresses that an output
 * @is_disguised to hide. Returns whether the input's build-id table must not be copied.
 */
bool format_1__leave_out(struct perf_session *session, bool is_pipe, bool is_disguised);

#endif /* __PERF_JIT_FORMAT_1_H */
