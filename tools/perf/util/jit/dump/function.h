/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_DUMP_FUNCTION_H
#define __PERF_JIT_DUMP_FUNCTION_H

#include <sys/types.h>

#include "source-table.h"

struct dso;
struct dump_reader;
struct hashmap;
struct map;
struct saved_process;
struct symbol;

/**
 * struct dump_function - A function from a jitdump that has been hit.
 *
 * perf remembers source lines and inlines by dso and address, and a JIT puts several
 * functions at one address. So each has a dso of its own, with the names of its process's.
 */
struct dump_function {
	struct symbol *sym;
	struct dso *dso;
	/** @pid, @time: A process that had it, and when. */
	pid_t pid;
	u64 time;
	/** @order: Of its line, in @saved or else in @reader. The other can be NULL. */
	u64 order;
	struct saved_process *saved;
	struct dump_reader *reader;
	struct source_table details;
};

/* A new symbol with the range of @like, and a name that is demangled and safe to print. */
struct symbol *dump_name__symbol(const char *name, const struct symbol *like);

/* @functions is by the symbol of a line, and can be NULL. */
struct dump_function *dump_functions__find(struct hashmap *functions, const struct symbol *sym);
/* Add a copy of @function, with its details, and its own symbol and dso. NULL with no memory. */
struct dump_function *dump_functions__add(struct hashmap **functions,
					  const struct dump_function *function);
void dump_functions__delete(struct hashmap *functions);

/* Are they one dso to the user? */
bool dso__is_same_object(const struct dso *a, const struct dso *b);
/* Two functions that had one address in turn have other lines there. The maps can be NULL. */
int map__cmp_dump_function(const struct map *a, const struct map *b);

#endif /* __PERF_JIT_DUMP_FUNCTION_H */
