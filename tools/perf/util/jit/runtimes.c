// SPDX-License-Identifier: GPL-2.0
/* The remedies for missing names, by runtime. */
#include "runtimes.h"

#include <linux/kernel.h>
#include <linux/string.h>

#include "dso.h"
#include "map.h"
#include "maps.h"

#define JCMD "Run 'jcmd PID Compiler.perfmap' just before and just after a short recording"

/* A library comes before a program that may embed it. */
static const struct jit_runtime runtimes[] = {
	{
		.files = { "libjvm.so" },
		.enable =
			"Run 'jcmd PID Compiler.perfmap' before the recording ends, or start java\n"
			"  with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
		.complete = JCMD,
		.refresh = JCMD,
	}, {
		.files = { "libcoreclr.so" },
		.enable = "Start it with DOTNET_PerfMapEnabled=3",
		.precompiled = "Start it with DOTNET_ReadyToRun=0 and DOTNET_PerfMapEnabled=3",
	}, {
		.files = { "libnode.so", "node" },
		.enable = "Start node with --perf-basic-prof --interpreted-frames-native-stack",
		.complete = "Use --perf-basic-prof, and not --perf-basic-prof-only-functions",
	}, {
		.files = { "beam." },
		.enable = "Start erl with +JPperf map",
	}, {
		.files = { "libphp", "php" },
		.enable = "Set opcache.jit_debug=16 in PHP's configuration",
	}, {
		/* Not libpython: many programs link it for scripts, as perf does. */
		.files = { "python3" },
		.enable = "Start Python 3.12 or later with -X perf",
	},
};

static int find_runtime(struct map *map, void *data)
{
	const char *name = dso__short_name(map__dso(map));
	size_t *best = data;

	for (size_t i = 0; i < *best; i++) {
		for (size_t j = 0; j < ARRAY_SIZE(runtimes[i].files); j++) {
			if (runtimes[i].files[j] && strstarts(name, runtimes[i].files[j]))
				*best = i;
		}
	}
	return 0;
}

struct jit_runtime maps__jit_runtime(struct maps *maps)
{
	size_t best = ARRAY_SIZE(runtimes);
	struct jit_runtime found = {};

	maps__for_each_map(maps, find_runtime, &best);
	if (best < ARRAY_SIZE(runtimes))
		found = runtimes[best];

	return (struct jit_runtime){
		.enable = found.enable ?:
			  "Have its JIT write /tmp/perf-PID.map. Most do so only if asked",
		.complete = found.complete ?:
			    "Have the runtime list all its code, or write the map again",
		.refresh = found.refresh ?:
			   "Have the runtime append each line at once, before the code runs",
		.precompiled = found.precompiled ?:
			       "List that code in /tmp/perf-PID.map, or build perf with libbfd",
	};
}
