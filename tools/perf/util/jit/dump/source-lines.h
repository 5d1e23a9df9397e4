/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_DUMP_SOURCE_LINES_H
#define __PERF_JIT_DUMP_SOURCE_LINES_H

#include <linux/types.h>

struct dso;
struct inline_node;

/* @dso has a dso__dump_function(). Each returns NULL if that has no line for @addr. */

char *dump_function__srcline(struct dso *dso, u64 addr);
/* The caller frees the file's name. */
char *dump_function__source_line(struct dso *dso, u64 addr, unsigned int *line);
struct inline_node *dump_function__inlines(struct dso *dso, u64 addr);

#endif /* __PERF_JIT_DUMP_SOURCE_LINES_H */
