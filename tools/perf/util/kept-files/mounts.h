/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_KEPT_FILES_MOUNTS_H
#define __PERF_KEPT_FILES_MOUNTS_H

#include <stdbool.h>
#include <sys/types.h>

/* Would an unmount fail just because @fd is open? */
bool fd__keeps_mount_busy(int fd);

/*
 * Open the file again, through a private copy of the mount that process @pid has it on.
 * Returns a negative number without CAP_SYS_ADMIN.
 */
int fd__open_on_private_mount(int fd, pid_t pid);

#endif /* __PERF_KEPT_FILES_MOUNTS_H */
