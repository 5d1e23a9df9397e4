// SPDX-License-Identifier: GPL-2.0
/* What addr2line is to a file, for a function from a jitdump. */
#include "source-lines.h"

#include <stdlib.h>
#include <string.h>
#include <linux/zalloc.h>

#include "dso.h"
#include "function.h"
#include "srcline.h"
#include "symbol.h"

static const struct source_frame *function__frame(const struct dump_function *function, u64 addr)
{
	if (addr < function->sym->start || addr >= function->sym->end)
		return NULL;
	return source_table__find(&function->details, addr - function->sym->start);
}

char *dump_function__srcline(struct dso *dso, u64 addr)
{
	const struct source_frame *frame = function__frame(dso__dump_function(dso), addr);

	return frame ? srcline_from_fileline(frame->file, frame->line) : NULL;
}

char *dump_function__source_line(struct dso *dso, u64 addr, unsigned int *line)
{
	const struct source_frame *frame = function__frame(dso__dump_function(dso), addr);

	if (!frame || !frame->file)
		return NULL;

	*line = frame->line;
	return strdup(frame->file);
}

/* Returns @outer for a function that is inlined in itself. */
static struct symbol *inlined_symbol(struct symbol *outer, const char *name)
{
	struct symbol *readable = dump_name__symbol(name, outer), *sym;

	if (!readable)
		return NULL;

	sym = new_inline_sym(/*dso=*/NULL, outer, readable->name);
	if (sym)
		sym->from_perf_map = true;
	symbol__delete(readable);
	return sym;
}

struct inline_node *dump_function__inlines(struct dso *dso, u64 addr)
{
	const struct dump_function *function = dso__dump_function(dso);
	const struct source_frame *frame = function__frame(function, addr);
	struct inline_node *node = frame ? zalloc(sizeof(*node)) : NULL;

	if (!node)
		return NULL;

	INIT_LIST_HEAD(&node->val);
	node->addr = addr;
	for (; frame; frame = source_table__caller(&function->details, frame)) {
		struct symbol *sym = frame->caller ?
			inlined_symbol(function->sym, frame->function ?: "??") : function->sym;
		char *srcline = srcline_from_fileline(frame->file, frame->line);

		if (!sym || inline_list__append(sym, srcline, node)) {
			if (sym && sym != function->sym)
				symbol__delete(sym);
			free(srcline);
			inline_node__delete(node);
			return NULL;
		}
	}
	return node;
}
