// SPDX-License-Identifier: GPL-2.0
/*
 * Tell a report which file ran, where a path and a build id or an inode do not.
 *
 * perf record writes a file's fingerprint when that file is first sampled, before the round of
 * the sample ends. Its mmap events may have been processed long before, so the first of those
 * leaves its dso here. If one path had several files, each further one gets a dso of its own.
 */
#include "versions.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <linux/zalloc.h>
#include <perf/event.h>

#include "dso.h"
#include "hashmap.h"
#include "intlist.h"
#include "machine.h"
#include "map.h"
#include "names-record.h"
#include "namespaces.h"

struct version_node {
	struct version_node *next, *next_of_inode;
	struct file_version version;
	/* NULL until one of its mmap events has been processed. */
	struct dso *dso;
	/* The time of the last such event. */
	u64 mapped_at;
	char name[];
};

/* machine->file_versions is an intlist from the hash of a name to one of these. */
struct chain {
	struct version_node *first;
	/* From an inode number to its nodes. A JIT can have a memfd of one name per function. */
	struct intlist *by_inode;
};

union perf_event *file_version__to_event(const struct file_version *version, const char *name,
					 struct names_writer *out)
{
	names_writer__start(out, NAMES__FILE);
	names_writer__bytes(out, name, strlen(name) + 1);
	names_writer__bytes(out, version->bid.data, version->bid.size);
	names_writer__number(out, version->maj);
	names_writer__number(out, version->min);
	names_writer__number(out, version->ino);
	names_writer__number(out, version->generation);
	names_writer__number(out, version->since);
	names_writer__number(out, version->print.layout);
	names_writer__number(out, version->print.code);
	names_writer__number(out, version->print.functions);
	names_writer__number(out, version->print.nr_functions);
	return names_writer__finish(out);
}

static struct chain *findnew_chain(struct machine *machine, const char *name)
{
	struct int_node *slot;

	machine->file_versions = machine->file_versions ?: intlist__new(NULL);
	slot = intlist__findnew(machine->file_versions, str_hash(name));
	if (slot && !slot->priv)
		slot->priv = zalloc(sizeof(struct chain));
	return slot ? slot->priv : NULL;
}

static struct version_node *chain__add(struct chain *chain, const struct file_version *version,
				       const char *name)
{
	struct version_node *node;
	struct int_node *slot;

	chain->by_inode = chain->by_inode ?: intlist__new(NULL);
	slot = intlist__findnew(chain->by_inode, version->ino);
	node = slot ? malloc(sizeof(*node) + strlen(name) + 1) : NULL;
	if (node) {
		*node = (struct version_node){
			.next = chain->first, .next_of_inode = slot->priv, .version = *version,
		};
		memcpy(node->name, name, strlen(name) + 1);
		chain->first = node;
		slot->priv = node;
	}
	return node;
}

/* The last version that had begun by @time. */
static struct version_node *chain__find(struct chain *chain, const struct file_version *key,
					const char *name, u64 time)
{
	struct int_node *slot = intlist__find(chain->by_inode, key->ino);
	struct version_node *node, *best = NULL;

	for (node = slot ? slot->priv : NULL; node; node = node->next_of_inode) {
		const struct file_version *version = &node->version;

		if (memcmp(version, key, offsetof(struct file_version, bid)) ||
		    strcmp(node->name, name) ||
		    (!key->ino && memcmp(version->bid.data, key->bid.data, BUILD_ID_SIZE)) ||
		    version->since > time)
			continue;
		if (!best || version->since > best->version.since)
			best = node;
	}
	return best;
}

static void version_node__tell_dso(struct version_node *node)
{
	if (!node->dso || !fingerprint__is_defined(&node->version.print))
		return;

	/* Or dso__load() would take the build id of whatever file has the path now. */
	if (!dso__has_build_id(node->dso) && build_id__is_defined(&node->version.bid))
		dso__set_build_id(node->dso, &node->version.bid);
	dso__set_fingerprint(node->dso, &node->version.print);
}

void file_versions__read(struct machine *machine, const union perf_event *event)
{
	struct file_version version = {};
	struct version_node *node;
	struct names_reader in;
	struct chain *chain;
	size_t name_size, size;
	const char *name;
	const u8 *bid;

	if (names_reader__open(&in, event) != NAMES__FILE)
		return;

	name = names_reader__bytes(&in, &name_size);
	bid = names_reader__bytes(&in, &size);
	build_id__init(&version.bid, bid, size < BUILD_ID_SIZE ? size : BUILD_ID_SIZE);
	version.maj = names_reader__number(&in);
	version.min = names_reader__number(&in);
	version.ino = names_reader__number(&in);
	version.generation = names_reader__number(&in);
	version.since = names_reader__number(&in);
	version.print.layout = names_reader__number(&in);
	version.print.code = names_reader__number(&in);
	version.print.functions = names_reader__number(&in);
	version.print.nr_functions = names_reader__number(&in);
	chain = in.is_short || !name_size || name[name_size - 1] ? NULL :
		findnew_chain(machine, name);
	if (!chain)
		return;

	node = chain__find(chain, &version, name, version.since);
	if (!node || node->version.since != version.since) {
		if (node && node->dso && node->mapped_at >= version.since &&
		    !fingerprint__matches(&node->version.print, &version.print))
			dso__warn_of_rival(node->dso, /*is_late=*/true);
		chain__add(chain, &version, name);
		return;
	}

	/* Nothing tells the events of two such files apart, so let no file match. */
	if (fingerprint__is_defined(&node->version.print) &&
	    !fingerprint__matches(&node->version.print, &version.print))
		version.print = (struct fingerprint){ .layout = 1, .code = 1 };
	node->version = version;
	version_node__tell_dso(node);
}

/* An entry for a kept file can give the same events a dso with another build id. */
static bool dso__can_stand_for(struct dso *dso, struct dso *found)
{
	return dso && (!dso__has_build_id(found) || dso__build_id_equal(dso, dso__bid(found)));
}

/* @found, which the event has led to, unless that is another file's. Equal files share a dso. */
static struct dso *chain__findnew_dso(struct chain *chain, const struct file_version *version,
				      struct dso *found, struct machine *machine)
{
	bool is_taken = false;
	struct dso *dso;

	/* With no time and no fingerprint, the search finds nothing. A JIT has many such files. */
	if (!version->since && !fingerprint__is_defined(&version->print))
		return dso__get(found);

	for (struct version_node *other = chain->first; other; other = other->next) {
		const struct fingerprint *print = &other->version.print;

		if (version->since && dso__can_stand_for(other->dso, found) &&
		    !strcmp(dso__long_name(other->dso), dso__long_name(found)) &&
		    !memcmp(print, &version->print, sizeof(*print)))
			return dso__get(other->dso);
		if (other->dso && RC_CHK_EQUAL(other->dso, found))
			is_taken |= version->since || !fingerprint__matches(print, &version->print);
	}
	if (!is_taken)
		return dso__get(found);

	dso = dso__new_id(dso__long_name(found), dso__id(found));
	if (dso) {
		if (dso__has_build_id(found))
			dso__set_build_id(dso, (struct build_id *)dso__bid(found));
		dso__set_nsinfo(dso, nsinfo__get(dso__nsinfo(found)));
		dsos__add(&machine->dsos, dso);
	}
	return dso;
}

void file_versions__apply(struct machine *machine, struct map *map,
			  const struct perf_record_mmap2 *event, u64 time)
{
	struct dso *dso = map__dso(map);
	struct file_version key = {};
	struct version_node *node;
	struct chain *chain;

	if (!(event->prot & PROT_EXEC) || !map_kind__is_file(map__kind(map)) ||
	    strcmp(event->filename, dso__long_name(dso)))
		return;

	if (event->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
		build_id__init(&key.bid, event->build_id, event->build_id_size);
	else
		key = (struct file_version){
			.maj = event->maj, .min = event->min,
			.ino = event->ino, .generation = event->ino_generation,
		};

	chain = findnew_chain(machine, event->filename);
	node = !chain ? NULL : chain__find(chain, &key, event->filename, time) ?:
			       chain__add(chain, &key, event->filename);
	if (!node)
		return;

	node->mapped_at = time;
	if (!dso__can_stand_for(node->dso, dso)) {
		dso__zput(node->dso);
		node->dso = chain__findnew_dso(chain, &node->version, dso, machine);
		version_node__tell_dso(node);
	}
	if (node->dso && !RC_CHK_EQUAL(node->dso, dso)) {
		map__set_dso(map, dso__get(node->dso));
		dso__put(dso);
	}
}

static void chain__delete(struct chain *chain)
{
	if (!chain)
		return;

	for (struct version_node *next, *node = chain->first; node; node = next) {
		next = node->next;
		dso__put(node->dso);
		free(node);
	}
	intlist__delete(chain->by_inode);
	free(chain);
}

void file_versions__delete(struct machine *machine)
{
	struct int_node *slot;

	if (!machine->file_versions)
		return;

	intlist__for_each_entry(slot, machine->file_versions)
		chain__delete(slot->priv);
	intlist__delete(machine->file_versions);
}
