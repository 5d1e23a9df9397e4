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
			"  with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit,\n"
			"  or record with --jit-enable",
		.complete = JCMD,
		.complete_dump =
			"The agent of --jit-enable stops at 256 MiB, or half of the room in /tmp",
		.refresh = JCMD,
	}, {
		.files = { "libcoreclr.so" },
		.enable = "Start it with DOTNET_PerfMapEnabled=3, or record with --jit-enable",
		.precompiled =
			"Start it with DOTNET_PerfMapEnabled=1 and DOTNET_PerfMapStubGranularity=2,\n"
			"  or record with --jit-enable",
		.complete_dump =
			".NET leaves out some stubs, and all those from before --jit-enable",
	}, {
		.files = { "libnode.so", "node" },
		.enable = "Start node with --perf-basic-prof --interpreted-frames-native-stack",
		.complete = "Use --perf-basic-prof, and not --perf-basic-prof-only-functions",
	}, {
		.files = { "libjulia" },
		.enable = "Start Julia with ENABLE_JITPROFILING=1",
	}, {
		.files = { "llvmjit.so" },
		.enable = "Set jit_profiling_support=on in PostgreSQL, and connect anew",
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

const struct jit_runtime *jit_runtime__of_file(const char *path)
{
	const char *name = strrchr(path, '/');

	for (size_t i = 0; name && i < ARRAY_SIZE(runtimes); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(runtimes[i].files); j++) {
			if (runtimes[i].files[j] && strstarts(name + 1, runtimes[i].files[j]))
				return &runtimes[i];
		}
	}
	return NULL;
}

static int find_runtime(struct map *map, void *data)
{
	const struct jit_runtime *runtime = jit_runtime__of_file(dso__long_name(map__dso(map)));
	const struct jit_runtime **best = data;

	if (runtime && (!*best || runtime < *best))
		*best = runtime;
	return 0;
}

struct jit_runtime maps__jit_runtime(struct maps *maps)
{
	const struct jit_runtime *best = NULL;
	struct jit_runtime found = {};

	maps__for_each_map(maps, find_runtime, &best);
	if (best)
		found = *best;

	return (struct jit_runtime){
		.enable = found.enable ?:
			  "Have its JIT write /tmp/perf-PID.map. Most do so only if asked",
		.complete = found.complete ?:
			    "Have the runtime list all its code, or write the map again",
		.complete_dump = found.complete_dump ?:
			"If the runtime buffers it, keep the file and report when it has exited",
		.refresh = found.refresh ?:
			   "Have the runtime append each line at once, before the code runs",
		.precompiled = found.precompiled ?:
			       "List that code in /tmp/perf-PID.map, or build perf with libbfd",
		.files = { found.files[0] },
	};
}
