// SPDX-License-Identifier: GPL-2.0
/* BLAKE2s with no key, as RFC 7693 defines it. */
#include "blake2s.h"

#include <endian.h>
#include <stdbool.h>
#include <string.h>
#include <linux/kernel.h>

static const u32 initial_state[8] = {
	0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
	0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
};

static inline u32 rotate_right(u32 word, int bits)
{
	return word >> bits | word << (32 - bits);
}

static inline void mix(u32 *v, int a, int b, int c, int d, u32 x, u32 y)
{
	v[a] += v[b] + x;
	v[d] = rotate_right(v[d] ^ v[a], 16);
	v[c] += v[d];
	v[b] = rotate_right(v[b] ^ v[c], 12);
	v[a] += v[b] + y;
	v[d] = rotate_right(v[d] ^ v[a], 8);
	v[c] += v[d];
	v[b] = rotate_right(v[b] ^ v[c], 7);
}

/* The hex digits of @order, from the left, give the order of the message's words. */
static __always_inline void mix_round(u32 *v, const u32 *words, u64 order)
{
#define WORD(n) words[(order >> (60 - 4 * (n))) & 0xf]
	mix(v, 0, 4, 8, 12, WORD(0), WORD(1));
	mix(v, 1, 5, 9, 13, WORD(2), WORD(3));
	mix(v, 2, 6, 10, 14, WORD(4), WORD(5));
	mix(v, 3, 7, 11, 15, WORD(6), WORD(7));
	mix(v, 0, 5, 10, 15, WORD(8), WORD(9));
	mix(v, 1, 6, 11, 12, WORD(10), WORD(11));
	mix(v, 2, 7, 8, 13, WORD(12), WORD(13));
	mix(v, 3, 4, 9, 14, WORD(14), WORD(15));
#undef WORD
}

static void hash_block(struct blake2s_ctx *ctx, bool is_last)
{
	u32 words[16], v[16];

	memcpy(words, ctx->block, sizeof(words));
	for (int i = 0; i < 16; i++)
		words[i] = le32toh(words[i]);

	ctx->nr_hashed += ctx->block_len;
	ctx->block_len = 0;
	memcpy(v, ctx->state, sizeof(ctx->state));
	memcpy(v + 8, initial_state, sizeof(initial_state));
	v[12] ^= ctx->nr_hashed;
	v[13] ^= ctx->nr_hashed >> 32;
	if (is_last)
		v[14] = ~v[14];

	mix_round(v, words, 0x0123456789abcdefULL);
	mix_round(v, words, 0xea489fd61c02b753ULL);
	mix_round(v, words, 0xb8c052fdae367194ULL);
	mix_round(v, words, 0x7931dcbe265a40f8ULL);
	mix_round(v, words, 0x905724afe1bc683dULL);
	mix_round(v, words, 0x2c6a0b834d75fe19ULL);
	mix_round(v, words, 0xc51fed4a0763928bULL);
	mix_round(v, words, 0xdb7ec13950f4862aULL);
	mix_round(v, words, 0x6fe9b308c2d714a5ULL);
	mix_round(v, words, 0xa2847615fb9e3cd0ULL);

	for (int i = 0; i < 8; i++)
		ctx->state[i] ^= v[i] ^ v[i + 8];
}

void blake2s_init(struct blake2s_ctx *ctx, size_t digest_len)
{
	*ctx = (struct blake2s_ctx){ .digest_len = digest_len };
	memcpy(ctx->state, initial_state, sizeof(initial_state));
	/* A fanout and a depth of 1. */
	ctx->state[0] ^= 0x01010000 | digest_len;
}

void blake2s_update(struct blake2s_ctx *ctx, const u8 *data, size_t len)
{
	while (len) {
		size_t part;

		/* Only now is it known that the block is not the last. */
		if (ctx->block_len == sizeof(ctx->block))
			hash_block(ctx, /*is_last=*/false);

		part = min(len, sizeof(ctx->block) - ctx->block_len);
		memcpy(ctx->block + ctx->block_len, data, part);
		ctx->block_len += part;
		data += part;
		len -= part;
	}
}

void blake2s_final(struct blake2s_ctx *ctx, u8 *digest)
{
	memset(ctx->block + ctx->block_len, 0, sizeof(ctx->block) - ctx->block_len);
	hash_block(ctx, /*is_last=*/true);
	for (size_t i = 0; i < ctx->digest_len; i++)
		digest[i] = ctx->state[i / 4] >> (8 * (i % 4));
}
