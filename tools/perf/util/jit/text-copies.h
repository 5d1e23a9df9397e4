/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_JIT_TEXT_COPIES_H
#define __PERF_JIT_TEXT_COPIES_H

#include <linux/types.h>

struct map;
struct maps;

/* If @map has code that @maps also has where its file was loaded, how far that is. Else 0. */
u64 maps__distance_to_original(struct maps *maps, struct map *map);

#endif /* __PERF_JIT_TEXT_COPIES_H */
