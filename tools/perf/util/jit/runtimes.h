/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_RUNTIMES_H
#define __PERF_JIT_RUNTIMES_H

struct maps;

/** struct jit_runtime - What to tell the user of a runtime. It is never used to pick a name. */
struct jit_runtime {
	/** @files: Its program or a library begins with one of these. */
	const char *files[2];
	/** @enable: How to get a perf map. */
	const char *enable;
	/** @complete, @refresh, @precompiled: For code that is unlisted, listed late, or in PE. */
	const char *complete, *refresh, *precompiled;
	/** @complete_dump: For code that its jitdump lacks. */
	const char *complete_dump;
};

/* The runtime that the file at @path belongs to, or NULL. Of two, the lower is the better. */
const struct jit_runtime *jit_runtime__of_file(const char *path);

/* The runtime that has these mappings. General advice fills in what is not known. */
struct jit_runtime maps__jit_runtime(struct maps *maps);

#endif /* __PERF_JIT_RUNTIMES_H */
