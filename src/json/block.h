/* Looks at sixteen bytes of text at once. */
#pragma once

#include <aw/memory.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { AKIS_BLOCK_BYTES = 16 };

/* Signed, so a byte that is not ASCII is below zero. Comparing one gives another. */
typedef signed char akis_block __attribute__((vector_size(AKIS_BLOCK_BYTES)));

/* The bytes from `at` on, with spaces in the place of those from `end` on. */
static inline akis_block akis_block_at(const char *at, const char *end)
{
    akis_block block = (akis_block){} + ' ';
    size_t size = (size_t)(end - at);
    if (size >= AKIS_BLOCK_BYTES)
        memcpy(&block, at, AKIS_BLOCK_BYTES);
    else
        memcpy(&block, at, size);
    return block;
}

/* A bit for each byte of which a comparison held. The first byte's is the lowest. */
static inline unsigned akis_block_bits(akis_block compared)
{
#ifdef __SSE2__
    return (unsigned)_mm_movemask_epi8((__m128i)compared);
#else
    const uint64_t own_bit = 0x8040201008040201, sum = 0x0101010101010101;
    uint64_t halves[2];
    memcpy(halves, &compared, sizeof halves);
    return (unsigned)((halves[0] & own_bit) * sum >> 56 | (halves[1] & own_bit) * sum >> 56 << 8);
#endif
}
