/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_PROC_ACCESS_H
#define __PERF_PROC_ACCESS_H

#include <stdbool.h>
#include <sys/types.h>

/* Is it certain that the user of process @pid may read the file that we have open as @fd? */
bool proc__may_read(pid_t pid, int fd);

#endif /* __PERF_PROC_ACCESS_H */
