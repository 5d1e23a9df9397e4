// SPDX-License-Identifier: GPL-2.0
/*
 * Which mmap events perf inject --jit has to leave out.
 *
 * Each function in a jitdump becomes a mapping of its own. When the JIT grows
 * or protects the memory that they are in, the kernel reports all of it anew,
 * and that event would replace them.
 */
#include "jitdump-strip.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <linux/kernel.h>
#include <linux/string.h>
#include <linux/zalloc.h>

#include "debug.h"
#include "dso.h"
#include "event.h"
#include "machine.h"
#include "map-kind.h"
#include "map.h"
#include "maps.h"
#include "namespaces.h"
#include "path.h"
#include "thread.h"

struct range {
	u64 start, end;
};

/* Sorted, and apart. Kept as the private data of the process's main thread. */
struct code_ranges {
	size_t nr;
	struct range ranges[];
};

static int add_range(struct map *map, void *arg)
{
	struct code_ranges *code = arg;

	if (strstarts(dso__short_name(map__dso(map)), "jitted-"))
		code->ranges[code->nr++] = (struct range){ map__start(map), map__end(map) };
	return 0;
}

static int count_map(struct map *map __maybe_unused, void *count)
{
	++*(size_t *)count;
	return 0;
}

void jitdump_strip__add_process(struct machine *machine, pid_t pid)
{
	struct thread *thread = machine__findnew_thread(machine, pid, pid);
	struct code_ranges *code = NULL;
	static bool has_destructor;
	size_t nr_maps = 0;

	if (thread) {
		maps__for_each_map(thread__maps(thread), count_map, &nr_maps);
		code = zalloc(sizeof(*code) + nr_maps * sizeof(code->ranges[0]));
	}

	if (code) {
		if (!has_destructor)
			thread__set_priv_destructor(free);
		has_destructor = true;

		maps__for_each_map(thread__maps(thread), add_range, code);
		free(thread__priv(thread));
		thread__set_priv(thread, code);
	} else {
		pr_err("Not enough memory: process %d may lose jitdump symbols\n", pid);
	}
	thread__put(thread);
}

static int range__cmp(const void *key, const void *element)
{
	const struct range *a = key, *b = element;

	return a->end <= b->start ? -1 : a->start >= b->end;
}

/* 1 for an ELF or PE file, 0 for any other, -1 if it cannot be read. */
static int has_object_magic(struct thread *thread, const char *path)
{
	char magic[SELFMAG] = "";
	struct nscookie nsc;
	int fd, ret = -1;

	nsinfo__mountns_enter(thread__nsinfo(thread), &nsc);
	fd = is_regular_file(path) ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
	nsinfo__mountns_exit(&nsc);
	if (fd < 0)
		return ret;

	if (read(fd, magic, sizeof(magic)) >= 0)
		ret = !memcmp(magic, ELFMAG, SELFMAG) || !memcmp(magic, "MZ", 2);
	close(fd);
	return ret;
}

static bool has_build_id_in_table(struct machine *machine, const char *name)
{
	struct dso *dso = dsos__find(&machine->dsos, name, /*cmp_short=*/false);
	bool ret = dso && dso__header_build_id(dso);

	dso__put(dso);
	return ret;
}

static bool is_object_file(struct machine *machine, struct thread *thread,
			   const union perf_event *event)
{
	bool is_mmap2 = event->header.type == PERF_RECORD_MMAP2;
	const char *name = is_mmap2 ? event->mmap2.filename : event->mmap.filename;
	u32 prot = is_mmap2 ? event->mmap2.prot : PROT_EXEC;
	u32 flags = is_mmap2 ? event->mmap2.flags : 0;
	int magic;

	if (map_kind__classify(name, prot, flags) != MAP_KIND__FILE)
		return false;

	if (name[0] != '/' || has_build_id_in_table(machine, name) ||
	    (is_mmap2 && (event->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID)))
		return true;

	magic = has_object_magic(thread, name);
	return magic < 0 ? !map_kind__is_jit_like(name, prot | PROT_EXEC, flags) : magic;
}

bool jitdump_strip__hides_code(struct machine *machine, const union perf_event *event)
{
	/* The two kinds of event start alike. */
	struct range range = { event->mmap.start, event->mmap.start + event->mmap.len };
	struct thread *thread = machine__find_thread(machine, event->mmap.pid, event->mmap.pid);
	const struct code_ranges *code = thread ? thread__priv(thread) : NULL;
	bool ret = code && bsearch(&range, code->ranges, code->nr, sizeof(range), range__cmp) &&
		   !is_object_file(machine, thread, event);

	thread__put(thread);
	return ret;
}
