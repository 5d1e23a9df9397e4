// SPDX-License-Identifier: GPL-2.0
/*
 * Find a library that may have replaced a JVM's handler for SIGQUIT.
 *
 * /proc shows that a signal is caught, but not by what. So the program, and each library, is a
 * suspect if it imports a function such as sigaction(). The JDK's libraries and libc's NSS modules
 * are trusted, and so is all that they depend on, such as GLib under the JDK's fonts.
 */
#include "hotspot.h"

#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <linux/kernel.h>
#include <linux/string.h>

#include "jit/source/jitdump/parse.h"
#include "map-kind.h"
#include "proc/elf-file.h"
#include "strlist.h"

#define MAX_DEPTH	16
#define MAX_NEEDED	1024
#define MAX_TABLE_BYTES	(64 << 20)

#ifdef HAVE_LIBELF_SUPPORT
struct table {
	Elf_Data *entries, *strings;
};

static Elf_Data *read_section(struct elf_file *file, const GElf_Shdr *shdr, Elf_Type type)
{
	if (shdr->sh_offset < sizeof(Elf64_Ehdr) || shdr->sh_size > MAX_TABLE_BYTES ||
	    !elf_file__load(file, shdr->sh_offset, shdr->sh_size))
		return NULL;
	return elf_getdata_rawchunk(file->elf, shdr->sh_offset, shdr->sh_size, type);
}

static bool table__read(struct table *table, struct elf_file *file, GElf_Word sh_type,
			Elf_Type type)
{
	GElf_Shdr shdr, strings;

	if (!elf_file__read_section_names(file, &strings))
		return false;

	for (int i = 1; i < file->ehdr.e_shnum; i++) {
		if (!gelf_getshdr(elf_getscn(file->elf, i), &shdr) || shdr.sh_type != sh_type ||
		    !gelf_getshdr(elf_getscn(file->elf, shdr.sh_link), &strings))
			continue;

		table->entries = read_section(file, &shdr, type);
		table->strings = read_section(file, &strings, ELF_T_BYTE);
		return table->entries && table->strings;
	}
	return false;
}

static const char *table__string(const struct table *table, u64 offset)
{
	const Elf_Data *strings = table->strings;

	if (offset >= strings->d_size ||
	    !memchr(strings->d_buf + offset, 0, min_t(u64, strings->d_size - offset, NAME_MAX)))
		return "";
	return strings->d_buf + offset;
}

/*
 * Returns whether the library is trusted: by @is_trusted, or because its DT_SONAME is in @needed.
 * If so, adds its DT_NEEDED there.
 */
static bool extend_trust(int fd, bool is_trusted, struct strlist *needed)
{
	struct elf_file file;
	struct table table;
	GElf_Dyn dyn;

	if (elf_file__open(&file, fd, /*base=*/0, fd__size(fd)) &&
	    table__read(&table, &file, SHT_DYNAMIC, ELF_T_DYN)) {
		for (int i = 0; !is_trusted && gelf_getdyn(table.entries, i, &dyn); i++) {
			is_trusted = dyn.d_tag == DT_SONAME &&
				     strlist__find(needed, table__string(&table, dyn.d_un.d_val));
		}
		for (int i = 0; is_trusted && gelf_getdyn(table.entries, i, &dyn); i++) {
			const char *name = table__string(&table, dyn.d_un.d_val);

			if (dyn.d_tag == DT_NEEDED && name[0] &&
			    strlist__nr_entries(needed) < MAX_NEEDED)
				strlist__add(needed, name);
		}
	}
	elf_file__close(&file);
	return is_trusted;
}

static bool sets_handlers(const char *function)
{
	static const char * const setters[] = {
		"sigaction", "signal", "bsd_signal", "sysv_signal", "ssignal", "sigset", "sigvec",
	};

	function += strspn(function, "_");
	for (size_t i = 0; i < ARRAY_SIZE(setters); i++) {
		if (!strcmp(function, setters[i]))
			return true;
	}
	return false;
}

/* Returns why the library is a suspect, or NULL. */
static const char *check_imports(int fd)
{
	const char *why = "cannot be read";
	struct elf_file file;
	struct table table;
	GElf_Sym sym;

	if (elf_file__open(&file, fd, /*base=*/0, fd__size(fd)) &&
	    table__read(&table, &file, SHT_DYNSYM, ELF_T_SYM)) {
		why = NULL;
		for (int i = 0; !why && gelf_getsym(table.entries, i, &sym); i++) {
			if (!sym.st_shndx && sets_handlers(table__string(&table, sym.st_name)))
				why = "sets signal handlers";
		}
	}
	elf_file__close(&file);
	return why;
}
#else
static bool extend_trust(int fd __maybe_unused, bool is_trusted,
			 struct strlist *needed __maybe_unused)
{
	return is_trusted;
}

static const char *check_imports(int fd __maybe_unused)
{
	return "cannot be read without libelf";
}
#endif

/* JITs and libffi map their code shared or writable. */
static bool is_library(const struct proc_mapping *mapping)
{
	return mapping->name[0] == '/' && (mapping->flags & MAP_PRIVATE) &&
	       (mapping->prot & (PROT_EXEC | PROT_WRITE)) == PROT_EXEC &&
	       !map_name__is_jitdump(mapping->name) &&
	       map_kind__is_file(map_kind__classify(mapping->name, mapping->prot, mapping->flags));
}

/* @needed has the names under which trusted files ask for libraries, and grows. */
static bool check_trust(int fd, const char *path, const char *jdk, struct strlist *needed)
{
	const char *name = strrchr(path, '/') + 1;
	bool is_trusted = strstarts(path, jdk) || strstarts(name, "libnss_");
	struct str_node *node;

	/* After an upgrade, a file such as "libz.so.1.2.13 (deleted)" may not be readable. */
	strlist__for_each_entry(node, needed)
		is_trusted |= strstarts(name, node->s);
	return extend_trust(fd, is_trusted, needed);
}

/* The JDK's libraries are beside the folder of libjvm.so, which is called server or client. */
static bool find_jdk(const struct target *target, char jdk[PATH_MAX])
{
	struct proc_mapping m;

	target__for_each_mapping(target, &m) {
		const char *file = strstr(m.name, "/libjvm.so");
		const char *end = file ? memrchr(m.name, '/', file - m.name) : NULL;

		if (end)
			return scnprintf(jdk, PATH_MAX, "%.*s/", (int)(end - m.name), m.name);
	}
	return false;
}

bool target__may_have_lost_sigquit(const struct target *target, char *why, size_t size)
{
	char jdk[PATH_MAX];
	struct strlist *needed = find_jdk(target, jdk) ? strlist__new(NULL, NULL) : NULL;
	const char *suspicion = NULL;
	struct proc_mapping m;
	int nr = -1, fd;

	if (!needed)
		return strlcpy(why, "its libraries cannot be read", size);

	/* Each round extends the trust by one level of DT_NEEDED. */
	for (int depth = 0; depth < MAX_DEPTH && nr != (int)strlist__nr_entries(needed); depth++) {
		nr = strlist__nr_entries(needed);
		target__for_each_mapping(target, &m) {
			if (is_library(&m)) {
				fd = target__open_mapped(target, &m);
				check_trust(fd, m.name, jdk, needed);
				close(fd);
			}
		}
	}

	target__for_each_mapping(target, &m) {
		if (!is_library(&m))
			continue;

		fd = target__open_mapped(target, &m);
		if (!check_trust(fd, m.name, jdk, needed))
			suspicion = check_imports(fd);
		close(fd);
		if (suspicion) {
			scnprintf(why, size, "%s %s", strrchr(m.name, '/') + 1, suspicion);
			break;
		}
	}
	strlist__delete(needed);
	return suspicion;
}
