/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_SYMBOL_H
#define __PERF_JIT_SYMBOL_H

struct addr_location;

enum jit_naming {
	JIT_NAMING__NOT_JIT,
	JIT_NAMING__UNNAMED,
	JIT_NAMING__NAMED,
	/* Named by the last of several lines, though any of them may have been current. */
	JIT_NAMING__GUESSED,
};

/*
 * Set @al->sym for an address that thread__find_map() has found in JIT code. Where
 * a perf map names it, @al->map and @al->addr become those of that map's dso.
 */
enum jit_naming addr_location__find_jit_symbol(struct addr_location *al);

#endif /* __PERF_JIT_SYMBOL_H */
