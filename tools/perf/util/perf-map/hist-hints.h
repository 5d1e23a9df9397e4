/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_PERF_MAP_HIST_HINTS_H
#define __PERF_PERF_MAP_HIST_HINTS_H

struct hist_entry;
struct hists;

/* The entry in entries_in that last had a sample in @sample's symbol, or NULL. It may not match. */
struct hist_entry *hists__hint(struct hists *hists, const struct hist_entry *sample);
/* Say that @he is in entries_in, and has just had a sample in @sample's symbol. */
void hists__set_hint(struct hists *hists, const struct hist_entry *sample, struct hist_entry *he);
/* For an entry that leaves entries_in, and for all of them. */
void hists__drop_hint(struct hists *hists, const struct hist_entry *he);
void hists__drop_hints(struct hists *hists);

#endif /* __PERF_PERF_MAP_HIST_HINTS_H */
