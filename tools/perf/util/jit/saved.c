// SPDX-License-Identifier: GPL-2.0
/* The JIT names that a recording holds, by process. */
#include "saved.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <linux/zalloc.h>

#include "intlist.h"
#include "perf-map/reader.h"
#include "util.h"

static void saved_process__delete(struct saved_process *process)
{
	struct int_node *node;

	if (process->details) {
		intlist__for_each_entry(node, process->details)
			free(node->priv);
	}
	intlist__delete(process->details);
	for (size_t i = 0; i < process->nr_code; i++)
		free(process->code[i].bytes);
	free(process->code);
	jit_evidence__exit(&process->names);
	perf_map_reader__delete(process->live);
	free(process);
}

struct saved_process *saved_names__for_each(struct saved_names *names,
					    bool (*cb)(struct saved_process *process, void *arg),
					    void *arg)
{
	struct saved_process *process, *next;
	struct int_node *node;

	if (!names->by_pid)
		return NULL;

	intlist__for_each_entry(node, names->by_pid) {
		for (process = node->priv; process; process = next) {
			next = process->next;
			if (cb(process, arg))
				return process;
		}
	}
	return NULL;
}

static bool delete_one(struct saved_process *process, void *arg __maybe_unused)
{
	saved_process__delete(process);
	return false;
}

void saved_names__exit(struct saved_names *names)
{
	saved_names__for_each(names, delete_one, /*arg=*/NULL);
	intlist__delete(names->by_pid);
	*names = (struct saved_names){};
}

struct saved_process *saved_names__findnew(struct saved_names *names, pid_t pid, u64 serial)
{
	struct saved_process *process;
	struct int_node *node;

	if (!names->by_pid)
		names->by_pid = intlist__new(NULL);
	node = names->by_pid ? intlist__findnew(names->by_pid, pid) : NULL;
	if (!node)
		return NULL;

	for (process = node->priv; process; process = process->next) {
		if (process->serial == serial)
			return process;
	}

	process = zalloc(sizeof(*process));
	if (process) {
		process->next = node->priv;
		process->serial = serial;
		process->facts.pid = pid;
		process->facts.until = TIME_LATEST;
		node->priv = process;
		names->nr_processes++;
	}
	return process;
}

static bool saved_process__had_pid(const struct saved_process *process, u64 time)
{
	return process->facts.since <= time && (time < process->facts.until || time == TIME_LATEST);
}

struct saved_process *saved_names__find(struct saved_names *names, pid_t pid, u64 time,
					bool *is_others)
{
	struct int_node *node = names->by_pid ? intlist__find(names->by_pid, pid) : NULL;
	struct saved_process *best = NULL;

	*is_others = false;
	for (struct saved_process *pos = node ? node->priv : NULL; pos; pos = pos->next) {
		*is_others |= !pos->facts.is_dump;
		if (!pos->facts.is_dump && saved_process__had_pid(pos, time) &&
		    (!best || pos->facts.since >= best->facts.since))
			best = pos;
	}
	*is_others &= !best;
	return best;
}

struct saved_process *saved_names__next_dump(struct saved_names *names, struct saved_process *last,
					     pid_t pid, u64 time)
{
	struct int_node *node = names->by_pid ? intlist__find(names->by_pid, pid) : NULL;
	struct saved_process *pos = last ? last->next : node ? node->priv : NULL;

	while (pos && !(pos->facts.is_dump && saved_process__had_pid(pos, time)))
		pos = pos->next;
	return pos;
}

const char *saved_names__fault(const struct saved_names *names,
			       const struct saved_process *process, u64 time)
{
	const struct process_facts *facts = &process->facts;

	/* Until its next record comes, one that could not be read may have been its. */
	if (process->is_damaged ||
	    (!process->has_ended && process->nr_damaged_before != names->nr_damaged))
		return "their records are damaged";
	return facts->gap[0] && (time > facts->complete_until || !facts->complete_until) ?
		facts->gap : NULL;
}

int saved_process__add_code(struct saved_process *process, u64 order, u64 time, const void *bytes,
			    size_t len)
{
	size_t nr = process->nr_code;
	struct saved_code *code;
	u8 *longer;

	if (!nr || process->code[nr - 1].order != order) {
		if (realloc_array_as_needed(process->code, process->code_allocated, nr, NULL))
			return -ENOMEM;
		process->code[process->nr_code++] = (struct saved_code){ order, time, NULL, 0 };
	}

	code = &process->code[process->nr_code - 1];
	longer = realloc(code->bytes, code->len + len + 1);
	if (!longer)
		return -ENOMEM;

	memcpy(longer + code->len, bytes, len);
	code->bytes = longer;
	code->len += len;
	return 0;
}

void saved_process__add_details(struct saved_process *process, u64 order, u64 size, u64 offset,
				const void *bytes, size_t len)
{
	struct saved_details *details;
	struct int_node *node;

	if (!process->details)
		process->details = intlist__new(NULL);
	node = process->details ? intlist__findnew(process->details, order) : NULL;
	details = node ? node->priv : NULL;
	if (!node || offset != (details ? details->len : 0))
		return;

	details = realloc(details, sizeof(*details) + offset + len);
	if (!details)
		return;

	details->size = size;
	details->len = offset + len;
	memcpy(details->bytes + offset, bytes, len);
	node->priv = details;
}

const struct saved_details *saved_process__details(const struct saved_process *process, u64 order)
{
	struct int_node *node = process->details ? intlist__find(process->details, order) : NULL;
	const struct saved_details *details = node ? node->priv : NULL;

	return details && details->len == details->size ? details : NULL;
}
