/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_PROC_INFO_H
#define __PERF_PROC_INFO_H

#include <stdbool.h>
#include <sys/types.h>
#include <linux/types.h>

/** struct proc_info - Who a live process is. */
struct proc_info {
	pid_t ppid;
	/** @nspid: What getpid() gives the process. */
	pid_t nspid;
	/** @uid: The real one. @fsuid: The owner of the files that it creates. */
	uid_t uid, fsuid;
	/** @start_time: In clock ticks. With the pid, it names one process of one boot. */
	u64 start_time;
	/** @start_stack: Chosen anew by exec. 0 if we may not know it. */
	u64 start_stack;
	bool forked_without_exec;
};

/* Returns false if there is no such process, or all its threads have exited. */
bool proc_info__read(struct proc_info *info, pid_t pid);

/* When it began, in nanoseconds of CLOCK_REALTIME. */
s64 proc_info__start_realtime(const struct proc_info *info);

/* Has it written to any file since it was forked? True if that cannot be told. */
bool proc__has_written(pid_t pid);

/* The live parent whose memory the process still has a copy of, or 0. */
pid_t proc_info__memory_parent(const struct proc_info *info);

#endif /* __PERF_PROC_INFO_H */
