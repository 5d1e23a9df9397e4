/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_UNTRUSTED_FILE_H
#define __PERF_UNTRUSTED_FILE_H

/* Returns a descriptor to read from, or a negative errno: -ENOEXEC for no regular file. */
int untrusted_file__open(const char *path);

/* The same for a caller that has made its own checks on @handle, an O_PATH descriptor. */
int untrusted_file__reopen(int handle);

#endif /* __PERF_UNTRUSTED_FILE_H */
