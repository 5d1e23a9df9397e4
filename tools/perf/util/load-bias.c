// SPDX-License-Identifier: GPL-2.0
/* Tell the unwinders where an ELF file is. An mmap event has only an offset in the file. */
#include "load-bias.h"

#include <gelf.h>

#include "dso.h"
#include "map.h"

#define HEADERS_SIZE 4096

/* The address less the offset, in the segment of code that has the @size bytes at @offset. */
static u64 read_skew(struct dso *dso, struct machine *machine, u64 offset, u64 size)
{
	u64 headers[HEADERS_SIZE / sizeof(u64)], skew = 0;
	ssize_t len = dso__data_read_offset(dso, machine, 0, (u8 *)headers, sizeof(headers));
	Elf *elf = len > 0 ? elf_memory((char *)headers, len) : NULL;
	GElf_Phdr phdr;

	/* Its first and last pages can hold parts of other segments, so its middle decides. */
	for (int i = 0; gelf_getphdr(elf, i, &phdr); i++) {
		if (phdr.p_type == PT_LOAD && (phdr.p_flags & PF_X) &&
		    phdr.p_offset < offset + size && offset < phdr.p_offset + phdr.p_filesz) {
			skew = phdr.p_vaddr - phdr.p_offset;
			if (offset + size / 2 < phdr.p_offset + phdr.p_filesz)
				break;
		}
	}
	elf_end(elf);
	return skew;
}

u64 map__load_bias(struct map *map, struct machine *machine)
{
	struct map_unwind *known = map__unwind(map);

	if (!known->has_skew) {
		known->skew = read_skew(map__dso(map), machine, map__pgoff(map), map__size(map));
		known->has_skew = true;
	}
	return map__start(map) - map__pgoff(map) - known->skew;
}
