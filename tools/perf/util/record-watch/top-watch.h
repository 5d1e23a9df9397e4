/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_RECORD_WATCH_TOP_WATCH_H
#define __PERF_RECORD_WATCH_TOP_WATCH_H

struct machine;
struct top_watch;
union perf_event;

/* Both of the others accept a NULL result. */
struct top_watch *top_watch__new(struct machine *machine);
void top_watch__delete(struct top_watch *watch);
/* Call with each event of the machine, before the machine processes it. */
void top_watch__event(struct top_watch *watch, const union perf_event *event);

#endif /* __PERF_RECORD_WATCH_TOP_WATCH_H */
