// SPDX-License-Identifier: GPL-2.0
/* Walk the mappings of a live process without making events of them. */
#include "mappings.h"

#include <unistd.h>

#include "open.h"
#include "synthetic-events.h"

bool proc_maps__open(struct proc_maps *maps, const char *root_dir, pid_t pid)
{
	io__init(&maps->io, proc__open(root_dir, pid, "maps"), maps->buf, sizeof(maps->buf));
	return maps->io.fd >= 0;
}

bool proc_maps__next(struct proc_maps *maps, struct proc_mapping *mapping)
{
	__u64 start, end, pgoff, ino;

	while (!read_proc_maps_line(&maps->io, &start, &end, &mapping->prot, &mapping->flags,
				    &pgoff, &mapping->maj, &mapping->min, &ino,
				    sizeof(maps->name), maps->name)) {
		if (maps->io.eof)
			return false;
	}

	mapping->start = start;
	mapping->end = end;
	mapping->pgoff = pgoff;
	mapping->ino = ino;
	mapping->name = maps->name;
	return true;
}

void proc_maps__close(struct proc_maps *maps)
{
	close(maps->io.fd);
}
