/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_MOVED_TEXT_WATCH_H
#define __PERF_MOVED_TEXT_WATCH_H

struct machine;
struct moved_text_watch;
struct record_watch;
struct record_watch_client;
union perf_event;

/* For perf record. NULL if recovery is turned off. */
struct record_watch_client *moved_text_watch__new_client(struct record_watch *record_watch);

/* For perf top, which has its records put straight into @machine. All accept NULL. */
struct moved_text_watch *moved_text_watch__new(struct machine *machine);
void moved_text_watch__delete(struct moved_text_watch *watch);
/* Call with each event, before the machine processes it. */
void moved_text_watch__process(struct moved_text_watch *watch, const union perf_event *event);

#endif /* __PERF_MOVED_TEXT_WATCH_H */
