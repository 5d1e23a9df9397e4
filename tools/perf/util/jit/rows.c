// SPDX-License-Identifier: GPL-2.0
/*
 * One row for a JIT's function, however often and in however many processes it is compiled.
 *
 * Samples are first counted by version, as each has code of its own to annotate. The
 * versions become one row when the entries are collapsed.
 */
#include "rows.h"

#include <stdlib.h>
#include <string.h>
#include <linux/zalloc.h>

#include "dso.h"
#include "hist.h"
#include "intlist.h"
#include "map.h"
#include "sort.h"
#include "symbol.h"
#include "thread.h"
#include "ui/ui.h"

static bool is_jit(const struct symbol *sym)
{
	return sym && sym->from_perf_map;
}

bool symbols__order_jit(const struct symbol *a, const struct symbol *b, int *order)
{
	*order = is_jit(a) && is_jit(b) ? strcmp(a->name, b->name) : is_jit(a) - is_jit(b);
	return is_jit(a) || is_jit(b);
}

bool hist_entry__is_other_version(const struct hist_entry *a, const struct hist_entry *b)
{
	int order;

	if (!hists__has(a->hists, sym) || a->ms.sym == b->ms.sym ||
	    !symbols__order_jit(a->ms.sym, b->ms.sym, &order) || order)
		return false;

	/* A chain is of one thread, but its frames can have other lines, or an ancestor's dso. */
	return (!a->srcline || !b->srcline || !strcmp(a->srcline, b->srcline)) &&
	       (!hists__has(a->hists, dso) ||
		!strcmp(dso__long_name(map__dso(a->ms.map)), dso__long_name(map__dso(b->ms.map))));
}

/* Returns NULL with no memory. @is_new tells whether it has been made now. */
static struct jit_version *findnew_version(struct hist_entry *he, bool *is_new)
{
	struct hists *hists = he->hists;
	struct jit_version *version;
	struct int_node *node;

	if (!hists->jit_versions)
		hists->jit_versions = intlist__new(NULL);
	node = hists->jit_versions ?
	       intlist__findnew(hists->jit_versions, (unsigned long)he->ms.sym) : NULL;
	*is_new = node && !node->priv;
	if (!*is_new)
		return node ? node->priv : NULL;

	version = zalloc(sizeof(*version));
	if (version) {
		map_symbol__copy(&version->ms, &he->ms);
		version->pid = thread__pid(he->thread);
	}
	node->priv = version;
	return version;
}

void hist_entry__merge_versions(struct hist_entry *row, struct hist_entry *he)
{
	struct jit_version *version;
	bool is_new;

	if (use_browser <= 0 || !is_jit(row->ms.sym) || !is_jit(he->ms.sym))
		return;

	mutex_lock(&row->hists->lock);
	version = findnew_version(row, &is_new);
	if (version && is_new)
		version->period = row->stat.period;
	version = findnew_version(he, &is_new);
	if (version)
		version->period += he->stat.period;
	mutex_unlock(&row->hists->lock);

	/* A row can be annotated only if its own symbol has samples, and not just callees. */
	if (!row->stat.period && hists__has(row->hists, sym)) {
		map_symbol__exit(&row->ms);
		map_symbol__copy(&row->ms, &he->ms);
		row->ip = he->ip;
	}
}

void hists__drop_versions(struct hists *hists)
{
	struct int_node *node;

	if (!hists->jit_versions)
		return;

	intlist__for_each_entry(node, hists->jit_versions) {
		if (node->priv)
			map_symbol__exit(&((struct jit_version *)node->priv)->ms);
		free(node->priv);
	}
	intlist__delete(hists->jit_versions);
	hists->jit_versions = NULL;
}

int hists__versions(struct hists *hists, const struct symbol *sym, struct jit_version *versions,
		    int max)
{
	struct int_node *node;
	int nr = 0, order;

	if (!hists->jit_versions)
		return 0;

	intlist__for_each_entry(node, hists->jit_versions) {
		const struct jit_version *version = node->priv;
		int place = nr;

		if (!version || !version->period ||
		    !symbols__order_jit(version->ms.sym, sym, &order) || order)
			continue;

		for (; place && versions[place - 1].period < version->period; place--) {
			if (place < max)
				versions[place] = versions[place - 1];
		}
		if (place < max)
			versions[place] = *version;
		nr += nr < max;
	}
	return nr;
}
