// SPDX-License-Identifier: GPL-2.0
/* Describe a compiled method: its lines, and the methods that are inlined in it. */
#include "source-table.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <linux/compiler.h>
#include <linux/kernel.h>
#ifdef HAVE_JVMTI_CMLR
#include <jvmticmlr.h>
#endif

#include "../util/jitdump.h"

static void release(jvmtiEnv *jvmti, void *memory)
{
	(*jvmti)->Deallocate(jvmti, memory);
}

char *method_name(jvmtiEnv *jvmti, jmethodID method)
{
	char *class_name = NULL, *name = NULL, *signature = NULL, *result;
	jclass class;

	if ((*jvmti)->GetMethodDeclaringClass(jvmti, method, &class) ||
	    (*jvmti)->GetClassSignature(jvmti, class, &class_name, NULL) ||
	    (*jvmti)->GetMethodName(jvmti, method, &name, &signature, NULL) ||
	    asprintf(&result, "%s%s%s", class_name, name, signature) < 0)
		result = NULL;

	release(jvmti, class_name);
	release(jvmti, name);
	release(jvmti, signature);
	return result;
}

#ifdef HAVE_JVMTI_CMLR
/* Past either limit, code has no lines. */
#define MAX_METHODS	1024
#define MAX_DEPTH	128

struct method {
	jmethodID id;
	/* The numbers of its strings. */
	unsigned int name, file;
	jvmtiLineNumberEntry *lines;
	jint nr_lines;
};

struct frame {
	const struct method *method;
	unsigned int line, number;
};

struct table {
	FILE *out;
	jvmtiEnv *jvmti;
	unsigned int nr_strings, nr_frames, last_row;
	struct method methods[MAX_METHODS];
	int nr_methods;
	/* The frames of the last row, the outermost first. The next row shares most of them. */
	struct frame stack[MAX_DEPTH];
	int depth;
};

static void put_numbers(struct table *table, const uint64_t *numbers, size_t nr)
{
	uint8_t buf[JITDUMP_NUMBER_SIZE];

	for (size_t i = 0; i < nr; i++)
		fwrite_unlocked(buf, jitdump_number(buf, numbers[i]), 1, table->out);
}

/* The first @len bytes of @front, and then @back. Returns its number. */
static unsigned int put_string(struct table *table, const char *front, size_t len, const char *back)
{
	put_numbers(table, (uint64_t[]){ JIT_SOURCE_STRING, len + strlen(back) }, 2);
	fprintf(table->out, "%.*s%s", (int)len, front, back);
	return ++table->nr_strings;
}

static void describe(struct table *table, struct method *method)
{
	jvmtiEnv *jvmti = table->jvmti;
	char *name = method_name(jvmti, method->id), *file = NULL;
	const char *slash;
	jclass class;

	if (!name)
		return;

	method->name = put_string(table, "", 0, name);
	/* The source is most likely in the folder of its package. */
	slash = memrchr(name, '/', strcspn(name, ";"));
	if (!(*jvmti)->GetMethodDeclaringClass(jvmti, method->id, &class) &&
	    !(*jvmti)->GetSourceFileName(jvmti, class, &file))
		method->file = put_string(table, name + 1, slash ? slash - name : 0, file);
	if ((*jvmti)->GetLineNumberTable(jvmti, method->id, &method->nr_lines, &method->lines))
		method->nr_lines = 0;

	release(jvmti, file);
	free(name);
}

static const struct method *find_method(struct table *table, jmethodID id)
{
	struct method *method = table->methods + table->nr_methods;

	for (int i = table->nr_methods; i--; ) {
		if (table->methods[i].id == id)
			return &table->methods[i];
	}
	if (table->nr_methods == MAX_METHODS)
		return NULL;

	table->nr_methods++;
	*method = (struct method){ .id = id };
	describe(table, method);
	return method;
}

/* The entries are in no order. A method's prologue has the index -1. */
static unsigned int find_line(const struct method *method, jint bci)
{
	const jvmtiLineNumberEntry *best = NULL;

	for (int i = 0; i < method->nr_lines; i++) {
		const jvmtiLineNumberEntry *entry = &method->lines[i];

		if (entry->start_location <= max(bci, 0) &&
		    (!best || entry->start_location > best->start_location))
			best = entry;
	}
	return best ? best->line_number : 0;
}

/* Returns the number of the innermost, or 0. */
static unsigned int put_frames(struct table *table, const PCStackInfo *info)
{
	unsigned int number = 0;

	if (info->numstackframes > MAX_DEPTH)
		return 0;

	for (int depth = 0; depth < info->numstackframes; depth++) {
		int place = info->numstackframes - 1 - depth;
		const struct method *method = find_method(table, info->methods[place]);
		struct frame *frame = &table->stack[depth];
		unsigned int line;

		if (!method)
			return 0;

		line = find_line(method, info->bcis[place]);
		if (depth >= table->depth || frame->method != method || frame->line != line) {
			put_numbers(table, (uint64_t[]){
				JIT_SOURCE_FRAME, number, depth ? method->name : 0,
				method->file, line,
			}, 5);
			*frame = (struct frame){ method, line, ++table->nr_frames };
			table->depth = depth + 1;
		}
		number = frame->number;
	}
	return number;
}

static void put_row(struct table *table, uint64_t offset, unsigned int frame)
{
	if (frame != table->last_row)
		put_numbers(table, (uint64_t[]){ JIT_SOURCE_ROW, offset, frame }, 3);
	table->last_row = frame;
}

void write_source_table(FILE *out, jvmtiEnv *jvmti, const void *code, const void *compile_info)
{
	const jvmtiCompiledMethodLoadRecordHeader *header = compile_info;
	const jvmtiCompiledMethodLoadInlineRecord *record;
	struct table *table;
	uint64_t offset = 0;

	while (header && header->kind != JVMTI_CMLR_INLINE_INFO)
		header = header->next;
	table = header ? calloc(1, sizeof(*table)) : NULL;
	if (!table)
		return;

	table->out = out;
	table->jvmti = jvmti;
	record = (const void *)header;
	/* An entry is about the code before its pc. A return address is that very pc. */
	for (int i = 0; i < record->numpcs; i++) {
		put_row(table, offset, put_frames(table, &record->pcinfo[i]));
		offset = (const char *)record->pcinfo[i].pc - (const char *)code + 1;
	}
	put_row(table, offset, 0);

	for (int i = 0; i < table->nr_methods; i++)
		release(jvmti, table->methods[i].lines);
	free(table);
}
#else
void write_source_table(FILE *out __maybe_unused, jvmtiEnv *jvmti __maybe_unused,
			const void *code __maybe_unused, const void *compile_info __maybe_unused)
{
}
#endif
