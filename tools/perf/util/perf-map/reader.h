/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_PERF_MAP_READER_H
#define __PERF_PERF_MAP_READER_H

#include <stdbool.h>
#include <sys/types.h>
#include <linux/rbtree.h>
#include <linux/types.h>

struct perf_map_file;
struct perf_map_line;
struct perf_map_reader;
struct symbol;

/** struct perf_map_hit - What a perf map calls an address. The last line wins. */
struct perf_map_hit {
	/** @sym: NULL if it has no name. It lasts as long as the reader. */
	struct symbol *sym;
	/** @has_rival: An earlier line gives the address another name. */
	bool has_rival;
};

/* The map that process @pid writes, kept up to date as it changes. */
struct perf_map_reader *perf_map_reader__new(pid_t pid);
void perf_map_reader__delete(struct perf_map_reader *map);

/* Set up before the first lookup, and read after it. */
struct perf_map_file *perf_map_reader__file(struct perf_map_reader *map);
/* The user has heard of the file's faults already. */
void perf_map_reader__hush(struct perf_map_reader *map);

/* Returns the number of entries, or -1 if there is no file. */
int perf_map_reader__load(struct perf_map_reader *map);
struct perf_map_hit perf_map_reader__find(struct perf_map_reader *map, u64 addr);

/* Symbols are made when they are hit. This makes them all, and they stay the map's. */
void perf_map_reader__insert_symbols(struct perf_map_reader *map, struct rb_root_cached *symbols);

/* A new symbol for an entry, with a name that is demangled and safe to print. */
struct symbol *perf_map_line__symbol(const struct perf_map_line *line);

#endif /* __PERF_PERF_MAP_READER_H */
