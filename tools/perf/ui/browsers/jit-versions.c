// SPDX-License-Identifier: GPL-2.0
/* The menu of a row that stands for several versions of a JIT's function. */
#include <inttypes.h>
#include <linux/kernel.h>

#include "../util.h"
#include "util/hist.h"
#include "util/jit/rows.h"
#include "util/symbol.h"

#define MAX_CHOICES 100

bool hists__choose_version(struct hists *hists, struct map_symbol *ms)
{
	struct jit_version versions[MAX_CHOICES];
	int nr = hists__versions(hists, ms->sym, versions, MAX_CHOICES), choice = 0;
	char texts[MAX_CHOICES][80], *lines[MAX_CHOICES];
	u64 sum = 0;

	for (int i = 0; i < nr; i++)
		sum += versions[i].period;
	for (int i = 0; i < nr; i++) {
		lines[i] = texts[i];
		scnprintf(texts[i], sizeof(texts[i]),
			  "%5.1f%%  the version at %" PRIx64 " in pid %d",
			  100.0 * versions[i].period / sum, versions[i].ms.sym->start,
			  versions[i].pid);
	}
	if (nr > 1)
		choice = ui__popup_menu(nr, lines, /*keyp=*/NULL);
	if (nr && choice >= 0 && choice < nr) {
		ms->map = versions[choice].ms.map;
		ms->sym = versions[choice].ms.sym;
	}
	return !nr || (choice >= 0 && choice < nr);
}
