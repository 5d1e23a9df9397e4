// SPDX-License-Identifier: GPL-2.0
/* The dso whose symbols are those of a perf map. */
#include "dso-reader.h"

#include "dso.h"
#include "reader.h"

struct perf_map_reader *dso__findnew_perf_map(struct dso *dso)
{
	struct perf_map_reader *map;
	int pid;

	mutex_lock(dso__lock(dso));
	if (!dso__perf_map(dso) && perf_pid_map_tid(dso__long_name(dso), &pid))
		dso__set_perf_map(dso, perf_map_reader__new(pid));
	map = dso__perf_map(dso);
	mutex_unlock(dso__lock(dso));
	return map;
}

int dso__load_perf_map(struct dso *dso)
{
	struct perf_map_reader *map = dso__findnew_perf_map(dso);
	int nr = map ? perf_map_reader__load(map) : -1;

	mutex_lock(dso__lock(dso));
	if (nr > 0)
		dso__set_symtab_type(dso, DSO_BINARY_TYPE__JAVA_JIT);
	dso__set_loaded(dso);
	mutex_unlock(dso__lock(dso));
	return nr;
}

void dso__insert_perf_map_symbols(struct dso *dso)
{
	if (dso__perf_map(dso))
		perf_map_reader__insert_symbols(dso__perf_map(dso), dso__symbols(dso));
}

void dso__free_perf_map(struct dso *dso)
{
	if (dso__perf_map(dso)) {
		*dso__symbols(dso) = RB_ROOT_CACHED;
		perf_map_reader__delete(dso__perf_map(dso));
		dso__set_perf_map(dso, NULL);
	}
}
