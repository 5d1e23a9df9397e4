/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_ROWS_H
#define __PERF_JIT_ROWS_H

#include <stdbool.h>
#include <sys/types.h>
#include <linux/types.h>

#include "map_symbol.h"

struct hist_entry;
struct hists;

/** struct jit_version - One of the pieces of code that a row stands for. */
struct jit_version {
	struct map_symbol ms;
	pid_t pid;
	u64 period;
};

/* Returns false if neither is a JIT's. Else @order is that of their rows. They can be NULL. */
bool symbols__order_jit(const struct symbol *a, const struct symbol *b, int *order);
/* Are two entries of one call chain other versions of one function, which will share a row? */
bool hist_entry__is_other_version(const struct hist_entry *a, const struct hist_entry *b);

/* @he is about to be added to @row. */
void hist_entry__merge_versions(struct hist_entry *row, struct hist_entry *he);
void hists__drop_versions(struct hists *hists);

/* Copy those that have the name of @sym to @versions, the hottest first. Returns how many. */
int hists__versions(struct hists *hists, const struct symbol *sym, struct jit_version *versions,
		    int max);
/* In the TUI, let the user set @ms to one of its versions. Returns false if they choose none. */
bool hists__choose_version(struct hists *hists, struct map_symbol *ms);

#endif /* __PERF_JIT_ROWS_H */
