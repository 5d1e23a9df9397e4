/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_TESTS_JITSCRIPT_DUMP_H
#define __PERF_TESTS_JITSCRIPT_DUMP_H

#include <stdbool.h>

#define SLOT_SIZE 64

/* From jitscript.c. */
void jitscript__check(bool ok, const char *what);
char *jitscript__slot(const char *number);

/* Returns false if the step is not about a jitdump. */
bool jitscript__dump_step(const char *verb, const char *a, const char *b, const char *c);
/* The same for the steps of jitscript-runtime.c. */
bool jitscript__runtime_step(const char *verb, const char *a, const char *b);

#endif /* __PERF_TESTS_JITSCRIPT_DUMP_H */
