// SPDX-License-Identifier: GPL-2.0
/* What perf keeps of each function from a jitdump that a sample has hit. */
#include "function.h"

#include <stdlib.h>
#include <string.h>
#include <linux/err.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "debug-info.h"
#include "dso.h"
#include "hashmap.h"
#include "jit/saved.h"
#include "map.h"
#include "perf-map/lines.h"
#include "perf-map/reader.h"
#include "reader.h"
#include "strbuf.h"
#include "symbol.h"

struct symbol *dump_name__symbol(const char *name, const struct symbol *like)
{
	char *demangled = jit_name__is_java(name) ?
			  dso__demangle_sym(/*dso=*/NULL, /*kmodule=*/0, name) : NULL;
	struct symbol *sym = perf_map_line__symbol(&(struct perf_map_line){
		.start = like->start, .size = like->end - like->start,
		.name = demangled ?: name, .name_len = strlen(demangled ?: name),
	});

	free(demangled);
	return sym;
}

static size_t hash_symbol(long key, void *ctx __maybe_unused)
{
	return key;
}

static bool is_same_symbol(long a, long b, void *ctx __maybe_unused)
{
	return a == b;
}

struct dump_function *dump_functions__find(struct hashmap *functions, const struct symbol *sym)
{
	struct dump_function *function = NULL;

	if (functions)
		hashmap__find(functions, sym, &function);
	return function;
}

static void function__read_details(struct dump_function *function)
{
	struct dump_reader *reader = function->reader;
	struct strbuf bytes = STRBUF_INIT;
	const struct saved_details *saved;

	if (function->saved) {
		saved = saved_process__details(function->saved, function->order);
		if (saved)
			source_table__read(&function->details, saved->bytes, saved->len);
		return;
	}

	dump_content__details(&reader->content, dump_reader__wake(reader), function->order, &bytes);
	dump_reader__rest(reader);
	source_table__read(&function->details, bytes.buf, bytes.len);
	strbuf_release(&bytes);
}

static struct dso *function__new_dso(struct dump_function *function, struct dso *like)
{
	struct dso *dso = dso__new(dso__long_name(like));
	char *short_name = dso ? strdup(dso__short_name(like)) : NULL;

	if (!short_name) {
		dso__put(dso);
		return NULL;
	}
	dso__set_short_name(dso, short_name, /*name_allocated=*/true);
	dso__set_symtab_type(dso, DSO_BINARY_TYPE__JAVA_JIT);
	dso__set_dump_function(dso, function);
	dso__set_loaded(dso);
	return dso;
}

static void function__delete(struct dump_function *function)
{
	/* A map may still refer to the dso. That owns the symbol, which its inlines refer to. */
	if (function->dso)
		dso__set_dump_function(function->dso, NULL);
	dso__put(function->dso);
	source_table__exit(&function->details);
	free(function);
}

struct dump_function *dump_functions__add(struct hashmap **functions,
					  const struct dump_function *function)
{
	struct dump_function *copy;

	if (!*functions)
		*functions = hashmap__new(hash_symbol, is_same_symbol, /*ctx=*/NULL);
	if (IS_ERR(*functions))
		*functions = NULL;

	copy = *functions ? memdup(function, sizeof(*function)) : NULL;
	if (!copy)
		return NULL;

	copy->dso = function__new_dso(copy, function->dso);
	copy->sym = copy->dso ? dump_name__symbol(function->sym->name, function->sym) : NULL;
	if (copy->sym)
		dso__insert_symbol(copy->dso, copy->sym);
	if (!copy->sym || hashmap__add(*functions, function->sym, copy)) {
		function__delete(copy);
		return NULL;
	}
	function__read_details(copy);
	return copy;
}

void dump_functions__delete(struct hashmap *functions)
{
	struct hashmap_entry *entry;
	size_t bucket;

	if (!functions)
		return;

	hashmap__for_each_entry(functions, entry, bucket)
		function__delete(entry->pvalue);
	hashmap__free(functions);
}

bool dso__is_same_object(const struct dso *a, const struct dso *b)
{
	if (a && b && (dso__dump_function(a) || dso__dump_function(b)))
		return !strcmp(dso__long_name(a), dso__long_name(b));
	return RC_CHK_EQUAL(a, b);
}

int map__cmp_dump_function(const struct map *a, const struct map *b)
{
	const struct dump_function *left = a ? dso__dump_function(map__dso(a)) : NULL;
	const struct dump_function *right = b ? dso__dump_function(map__dso(b)) : NULL;

	return (left > right) - (left < right);
}
