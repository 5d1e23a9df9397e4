/* SPDX-License-Identifier: GPL-2.0 */
#ifndef __PERF_BLAKE2S_H
#define __PERF_BLAKE2S_H

#include <stddef.h>
#include <linux/types.h>

struct blake2s_ctx {
	u32 state[8];
	u64 nr_hashed;
	u8 block[64];
	size_t block_len, digest_len;
};

/* @digest_len is from 1 to 32. */
void blake2s_init(struct blake2s_ctx *ctx, size_t digest_len);
void blake2s_update(struct blake2s_ctx *ctx, const u8 *data, size_t len);
void blake2s_final(struct blake2s_ctx *ctx, u8 *digest);

#endif /* __PERF_BLAKE2S_H */
