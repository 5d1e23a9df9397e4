/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_ENABLE_HOTSPOT_STATE_H
#define __PERF_JIT_ENABLE_HOTSPOT_STATE_H

struct target;

enum hotspot_state {
	/* SIGQUIT makes it listen. */
	HOTSPOT__READY,
	/* It has not got so far, or it is no JVM, or it leaves signals alone. */
	HOTSPOT__NO_HANDLER,
	HOTSPOT__DISABLED,
	/* Its options are in a file, or its signals are another program's. */
	HOTSPOT__UNKNOWN,
};

enum hotspot_state target__hotspot_state(struct target *target);

#endif /* __PERF_JIT_ENABLE_HOTSPOT_STATE_H */
