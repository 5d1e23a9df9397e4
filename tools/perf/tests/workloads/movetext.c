// SPDX-License-Identifier: GPL-2.0
/*
 * Move text to other memory at the same address, as programs do to get huge
 * pages, and then spin in it. Exits with 2 if the system cannot. Arguments:
 *
 *   lib=PATH	move a library's text, and spin in its movetext_lib_hot()
 *   what=	text (default), page, pieces, header (with the text), huge (one huge page)
 *   to=	anon (default), thp, hugetlb, memfd, file:DIR, unlinked:DIR
 *   how=	fixed (default), munmap, mremap
 *   jit=	also spin in code that is not the file's, "jitted" in the perf map:
 *		"before" or "after" the moved text and in one mapping with it,
 *		"over" the library's text, where it was "unloaded", or where
 *		this program's text was before an "exec"
 *   stop=	stop with SIGSTOP "before" or "after" the move, and again at the end
 *   fork	spin in a child, and let the parent wait
 *   ms=	CPU time for each spin, 100 by default
 *
 * Prints "ready PID" if it writes a perf map, which the caller removes.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <linux/compiler.h>
#include <linux/kernel.h>
#include <linux/string.h>
#include "../tests.h"

#define EXIT_SKIP	2
#define RX		(PROT_READ | PROT_EXEC)
#define RWX		(RX | PROT_WRITE)
#define JIT_SIZE	256

typedef void (*spin_fn)(unsigned long n);

static struct {
	const char *lib, *what, *to, *how, *jit, *stop, *ms, *jit_at;
	bool fork;
} opt = { .what = "text", .to = "anon", .how = "fixed", .jit = "", .stop = "", .ms = "100" };

/* The loaded file that @hot is in. */
static struct {
	uintptr_t hot, base, text_start, text_end, data_start;
	off_t text_offset;
} object;

static uintptr_t page;

/* Everything that replace() needs, as it cannot reach our data or our PLT. */
struct move {
	void *addr;
	size_t len;
	int flags, fd, saved_fd;
	bool unmap_first, thp;
	typeof(mmap) *mmap;
	typeof(munmap) *munmap;
	typeof(madvise) *madvise;
	typeof(mprotect) *mprotect;
	typeof(read) *read;
};

static __always_inline void movetext_inlined(unsigned long n)
{
	while (n)
		n--;
}

/* An offset that is slightly wrong gives the name of a neighbour. */
static noinline void movetext_before(unsigned long n)
{
	movetext_inlined(n);
}

static noinline void movetext_hot(unsigned long n)
{
	movetext_inlined(n);
}

static noinline void movetext_after(unsigned long n)
{
	movetext_inlined(n);
}

static noinline void movetext_spin(spin_fn fn)
{
	clock_t end = clock() + atol(opt.ms) * (CLOCKS_PER_SEC / 1000);

	while (clock() < end)
		fn(1000000);
}

static void need(bool ok, const char *what)
{
	if (!ok) {
		fprintf(stderr, "movetext: cannot %s\n", what);
		_exit(EXIT_SKIP);
	}
}

static bool is(const char *option, const char *value)
{
	return !strcmp(option, value);
}

static int find_object(struct dl_phdr_info *info, size_t size __maybe_unused,
		       void *data __maybe_unused)
{
	bool found = false;

	object.base = 0;
	for (int i = 0; i < info->dlpi_phnum; i++) {
		typeof(info->dlpi_phdr) phdr = &info->dlpi_phdr[i];
		uintptr_t start = info->dlpi_addr + phdr->p_vaddr;

		if (phdr->p_type != PT_LOAD)
			continue;

		object.base = object.base ?: start & ~(page - 1);
		if (object.hot - start < phdr->p_memsz) {
			object.text_start = start & ~(page - 1);
			object.text_end = PERF_ALIGN(start + phdr->p_memsz, page);
			object.text_offset = phdr->p_offset & ~(page - 1);
			found = true;
		} else if (found && (phdr->p_flags & PF_W)) {
			object.data_start = start;
			return 1;
		}
	}
	return 0;
}

static void use_object_of(spin_fn fn)
{
	object.hot = (uintptr_t)fn;
	need(dl_iterate_phdr(find_object, NULL), "find the text");
}

/* Runs from a second mapping of this program, while the first one is away. */
static noinline bool replace(const struct move *m)
{
	if (m->unmap_first)
		m->munmap(m->addr, m->len);

	if (m->fd >= 0)
		return m->mmap(m->addr, m->len, RX, m->flags, m->fd, 0) == m->addr;

	if (m->mmap(m->addr, m->len, RWX, m->flags, -1, 0) != m->addr)
		return false;
	if (m->thp)
		m->madvise(m->addr, m->len, MADV_HUGEPAGE);
	return m->read(m->saved_fd, m->addr, m->len) == (ssize_t)m->len &&
	       !m->mprotect(m->addr, m->len, RX);
}

static bool (*replace_alias)(const struct move *m);

static void map_alias(void)
{
	int fd = open("/proc/self/exe", O_RDONLY);
	char *alias;

	use_object_of(movetext_hot);
	alias = mmap(NULL, object.text_end - object.text_start, RX, MAP_PRIVATE, fd,
		     object.text_offset);
	need(alias != MAP_FAILED, "map the program again");
	close(fd);
	replace_alias = (void *)(alias + ((uintptr_t)replace - object.text_start));
}

/* Put a copy of movetext_hot(), which calls nothing, in @buf. It is to run at @addr. */
static spin_fn compile(char *buf, uintptr_t addr)
{
	uintptr_t code = (uintptr_t)movetext_hot;
	char path[64];
	int fd;

	memcpy(buf, (void *)(code & ~15UL), JIT_SIZE);
	__builtin___clear_cache(buf, buf + JIT_SIZE);

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	unlink(path);
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
	need(fd >= 0, "write the perf map");
	dprintf(fd, "%lx %x jitted\n", (unsigned long)addr, JIT_SIZE);
	close(fd);
	dprintf(STDOUT_FILENO, "ready %d\n", getpid());
	return (spin_fn)(addr + (code & 15));
}

static bool is_mapped(uintptr_t addr)
{
	return !msync((void *)addr, page, MS_ASYNC);
}

/* Map JIT code over [start, end), with its function on the page of @addr. */
static spin_fn map_jit(uintptr_t start, uintptr_t end, uintptr_t addr)
{
	addr &= ~(page - 1);
	need(mmap((void *)start, end - start, RWX, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		  -1, 0) != MAP_FAILED, "map JIT code");
	return compile((char *)addr, addr);
}

static int create_file(void)
{
	const char *dir = strchr(opt.to, ':');
	char path[PATH_MAX];
	int fd;

	if (is(opt.to, "memfd"))
		return memfd_create("movetext", 0);

	need(dir, "understand to=");
	snprintf(path, sizeof(path), "%s/movetext.XXXXXX", dir + 1);
	fd = mkstemp(path);
	if (fd >= 0 && strstarts(opt.to, "unlinked:"))
		unlink(path);
	return fd;
}

/* The range may have holes. Returns the JIT function, if @jit_addr asks for one. */
static spin_fn move_range(uintptr_t start, uintptr_t end, uintptr_t jit_addr)
{
	bool anon = is(opt.to, "anon") || is(opt.to, "thp") || is(opt.to, "hugetlb");
	int mem_fd = open("/proc/self/mem", O_RDONLY);
	struct move m = {
		.addr = (void *)start,
		.len = end - start,
		.flags = MAP_PRIVATE | (anon ? MAP_ANONYMOUS : 0) |
			 (is(opt.to, "hugetlb") ? MAP_HUGETLB : 0),
		.fd = anon ? -1 : create_file(),
		.saved_fd = memfd_create("saved", 0),
		.unmap_first = is(opt.how, "munmap"),
		.thp = is(opt.to, "thp"),
		.mmap = dlsym(RTLD_NEXT, sizeof(long) < sizeof(off_t) ? "mmap64" : "mmap"),
		.munmap = dlsym(RTLD_NEXT, "munmap"),
		.madvise = dlsym(RTLD_NEXT, "madvise"),
		.mprotect = dlsym(RTLD_NEXT, "mprotect"),
		.read = dlsym(RTLD_NEXT, "read"),
	};
	spin_fn jitted = NULL;
	char *copy;

	need(m.mmap && m.munmap && m.madvise && m.mprotect && m.read, "find the C library");
	need(mem_fd >= 0 && m.saved_fd >= 0 && (anon || !ftruncate(m.fd, m.len)), "open files");
	copy = mmap(NULL, m.len, PROT_READ | PROT_WRITE, anon ? m.flags : MAP_SHARED, m.fd, 0);
	need(copy != MAP_FAILED, "get memory");

	for (uintptr_t addr = start; addr < end; addr += page) {
		if (pread(mem_fd, copy + (addr - start), page, addr) < 0)
			need(addr != (object.hot & ~(page - 1)), "read the text");
	}
	if (jit_addr)
		jitted = compile(copy + (jit_addr - start), jit_addr);

	if (is(opt.how, "mremap")) {
		need(!mprotect(copy, m.len, RX) &&
		     mremap(copy, m.len, m.len, MREMAP_MAYMOVE | MREMAP_FIXED, m.addr) == m.addr,
		     "remap the text");
	} else {
		need(pwrite(m.saved_fd, copy, m.len, 0) == (ssize_t)m.len, "save the text");
		munmap(copy, m.len);
		m.flags |= MAP_FIXED;
		need(replace_alias(&m), "replace the text");
	}
	close(m.saved_fd);
	close(mem_fd);
	return jitted;
}

static uintptr_t huge_page_size(void)
{
	FILE *meminfo = fopen("/proc/meminfo", "r");
	unsigned long kb = 0;
	char line[128];

	while (meminfo && !kb && fgets(line, sizeof(line), meminfo)) {
		if (strstarts(line, "Hugepagesize:"))
			kb = strtoul(line + strlen("Hugepagesize:"), NULL, 10);
	}
	need(kb, "find the huge page size");
	fclose(meminfo);
	return kb * 1024;
}

static spin_fn move_text(void)
{
	uintptr_t start = object.text_start, end = object.text_end, jit_addr = 0;

	if (is(opt.what, "header")) {
		start = object.base;
	} else if (is(opt.what, "huge")) {
		/* Rounded outward, as libhugetlbfs does. */
		start = object.hot & ~(huge_page_size() - 1);
		end = start + huge_page_size();
		need(end <= object.data_start, "fit a huge page before the data");
	} else if (!is(opt.what, "text")) {
		start = object.hot & ~(page - 1);
		end = min(PERF_ALIGN(object.hot + JIT_SIZE, page), object.text_end);
	}

	if (is(opt.what, "pieces")) {
		need(start - 2 * page >= object.text_start && end + 2 * page <= object.text_end,
		     "fit the pieces in the text");
		move_range(start - 2 * page, start - page, 0);
		move_range(end + page, end + 2 * page, 0);
	}

	if (is(opt.jit, "before")) {
		start -= page;
		jit_addr = start;
		need(!is_mapped(jit_addr), "find room before the text");
	} else if (is(opt.jit, "after")) {
		/* The library has to be linked with a gap there. */
		jit_addr = end;
		end += page;
	}
	return move_range(start, end, jit_addr);
}

static void parse_arguments(int argc, const char **argv)
{
	const struct {
		const char *key, **value;
	} keys[] = {
		{ "lib=", &opt.lib }, { "what=", &opt.what }, { "to=", &opt.to },
		{ "how=", &opt.how }, { "jit=", &opt.jit }, { "stop=", &opt.stop },
		{ "ms=", &opt.ms }, { "jit-at=", &opt.jit_at },
	};

	for (int i = 0; i < argc; i++) {
		bool known = is(argv[i], "fork");

		opt.fork |= known;
		for (size_t k = 0; k < ARRAY_SIZE(keys); k++) {
			if (strstarts(argv[i], keys[k].key)) {
				*keys[k].value = argv[i] + strlen(keys[k].key);
				known = true;
			}
		}
		if (!known) {
			fprintf(stderr, "movetext: unknown argument '%s'\n", argv[i]);
			_exit(EXIT_FAILURE);
		}
	}
}

static void exec_with_jit_at(uintptr_t addr)
{
	char self[PATH_MAX] = "", jit_at[32], stop[32];

	snprintf(jit_at, sizeof(jit_at), "jit-at=%lx", (unsigned long)addr);
	snprintf(stop, sizeof(stop), "stop=%s", opt.stop);
	if (readlink("/proc/self/exe", self, sizeof(self) - 1) > 0)
		execl(self, self, "test", "-w", "movetext", jit_at, stop, NULL);
	need(false, "exec");
}

static int movetext(int argc, const char **argv)
{
	spin_fn hot = movetext_hot, jitted;
	void *lib = NULL;

	page = sysconf(_SC_PAGESIZE);
	parse_arguments(argc, argv);
	movetext_before(1);
	movetext_after(1);
	map_alias();

	if (opt.lib) {
		lib = dlopen(opt.lib, RTLD_NOW);
		hot = lib ? dlsym(lib, "movetext_lib_hot") : NULL;
		need(hot, "load the library");
		use_object_of(hot);
	}

	if (is(opt.jit, "exec"))
		exec_with_jit_at(object.hot & ~(page - 1));

	if (is(opt.stop, "before"))
		raise(SIGSTOP);

	if (opt.jit_at) {
		uintptr_t addr = strtoul(opt.jit_at, NULL, 16);

		need(!is_mapped(addr), "get the old text's address");
		jitted = map_jit(addr, addr + page, addr);
		hot = NULL;
	} else if (lib && (is(opt.jit, "over") || is(opt.jit, "unloaded"))) {
		if (is(opt.jit, "unloaded"))
			need(!dlclose(lib) && !is_mapped(object.text_start), "unload the library");
		jitted = map_jit(object.text_start, object.text_end, object.hot);
		hot = NULL;
	} else {
		jitted = move_text();
	}

	if (is(opt.stop, "after"))
		raise(SIGSTOP);

	if (opt.fork && fork()) {
		wait(NULL);
	} else {
		if (hot)
			movetext_spin(hot);
		if (jitted)
			movetext_spin(jitted);
		if (opt.fork)
			_exit(0);
	}

	if (opt.stop[0])
		raise(SIGSTOP);

	/* The library's destructors may be gone. */
	_exit(0);
}

DEFINE_WORKLOAD(movetext);
