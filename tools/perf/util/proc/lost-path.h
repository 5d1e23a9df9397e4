/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_PROC_LOST_PATH_H
#define __PERF_PROC_LOST_PATH_H

#include <stdbool.h>

struct mapped_file;

/*
 * Like mapped_file__open(), and fill in the build id if the event had none. That
 * can succeed though the file cannot be opened. With @search, also try the ways
 * that take longer as the process grows.
 */
int mapped_file__open_elf(struct mapped_file *file, bool search);

#endif /* __PERF_PROC_LOST_PATH_H */
