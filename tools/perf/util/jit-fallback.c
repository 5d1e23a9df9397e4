// SPDX-License-Identifier: GPL-2.0
/* Tell a file that holds JIT code, such as a memfd, from an object file. */
#include "jit-fallback.h"

#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "map.h"
#include "namespaces.h"
#include "symbol.h"
#include "untrusted-file.h"

enum dso_content filename__content(const char *path)
{
	char magic[SELFMAG] = {};
	int fd = untrusted_file__open(path);
	ssize_t got;

	if (fd < 0) {
		errno = -fd;
		return fd == -ENOEXEC ? DSO_CONTENT__OTHER : DSO_CONTENT__UNKNOWN;
	}
	got = read(fd, magic, sizeof(magic));
	close(fd);
	if (got < 0)
		return DSO_CONTENT__UNKNOWN;

	/* ELF, or PE as Wine and .NET map it. */
	return !memcmp(magic, ELFMAG, SELFMAG) || !memcmp(magic, "MZ", 2) ?
		DSO_CONTENT__OBJECT : DSO_CONTENT__OTHER;
}

static enum dso_content dso__check_content(struct dso *dso)
{
	enum dso_content content;
	char path[PATH_MAX];
	struct nscookie nsc;

	/* [vdso] and its like. */
	if (dso__long_name(dso)[0] != '/')
		return DSO_CONTENT__OBJECT;

	symbol__join_symfs(path, dso__long_name(dso));
	mutex_lock(dso__lock(dso));
	nsinfo__mountns_enter(dso__nsinfo(dso), &nsc);
	content = filename__content(path);
	if (content == DSO_CONTENT__UNKNOWN && errno == ENOENT && dso__nsinfo(dso)) {
		char *in_chroot = dso__filename_with_chroot(dso, path);

		if (in_chroot)
			content = filename__content(in_chroot);
		free(in_chroot);
	}
	nsinfo__mountns_exit(&nsc);
	mutex_unlock(dso__lock(dso));
	return content;
}

bool map__falls_back_to_perf_map(struct map *map)
{
	struct dso *dso = map__dso(map);

	if (!(map__prot(map) & PROT_EXEC) || dso__has_build_id(dso))
		return false;

	if (dso__content(dso) == DSO_CONTENT__UNCHECKED) {
		/* Symbols can also come from a debug file, with the object itself gone. */
		map__load(map);
		dso__set_content(dso, dso__has_symbols(dso) ? DSO_CONTENT__OBJECT :
							      dso__check_content(dso));
	}

	/* A library may just be missing here, and a stale line must not name its code. */
	if (dso__content(dso) == DSO_CONTENT__UNKNOWN)
		return map_kind__is_jit_like(dso__long_name(dso), map__prot(map), map__flags(map));
	return dso__content(dso) == DSO_CONTENT__OTHER;
}
