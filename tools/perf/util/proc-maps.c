// SPDX-License-Identifier: GPL-2.0
/* Walk the mappings of a live process without making events of them. */
#include "proc-maps.h"

#include <fcntl.h>
#include <unistd.h>
#include <linux/kernel.h>

#include "synthetic-events.h"

bool proc_maps__open(struct proc_maps *maps, const char *root_dir, pid_t pid)
{
	char path[PATH_MAX];

	scnprintf(path, sizeof(path), "%s/proc/%d/maps", root_dir, pid);
	io__init(&maps->io, open(path, O_RDONLY | O_CLOEXEC), maps->buf, sizeof(maps->buf));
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
