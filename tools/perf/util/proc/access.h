/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_PROC_ACCESS_H
#define __PERF_PROC_ACCESS_H

#include <sys/types.h>

/*
 * Returns 0 if it is certain that the user of process @pid may read the file that we
 * have open as @fd, -ESRCH if the process is gone, and otherwise -EACCES.
 */
int proc__check_read_access(pid_t pid, int fd);

#endif /* __PERF_PROC_ACCESS_H */
