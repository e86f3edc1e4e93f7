/* Private to this directory: sixteen bytes of a string at a time, since most need no escape. */
#pragma once

#include <endian.h>
#include <string.h>

#include "core/base/macros.h"

enum { BLOCK_BYTES = 16 };

typedef int8_t block __attribute__((vector_size(BLOCK_BYTES))); /* beyond ASCII is negative */

static inline block block_at(const char *text)
{
    block bytes;
    memcpy(&bytes, text, sizeof bytes);
    return bytes;
}

/* How many bytes come before the first for which a comparison held. */
static inline size_t block_len_before(block held)
{
    uint64_t halves[2];
    memcpy(halves, &held, sizeof halves);
    if (halves[0])
        return (size_t)__builtin_ctzll(le64toh(halves[0])) / 8;
    return halves[1] ? 8 + (size_t)__builtin_ctzll(le64toh(halves[1])) / 8 : BLOCK_BYTES;
}

/* ASCII that stands for itself in a JSON string. */
static inline bool is_plain_byte(char c)
{
    return (int8_t)c >= ' ' && c != '"' && c != '\\';
}

static inline size_t block_plain_len(block bytes)
{
    return block_len_before((bytes < ' ') | (bytes == '"') | (bytes == '\\'));
}

/* Copies the plain bytes at the start of `from`, and returns how many. `to` must have room for all
 * that is before `end`. */
static inline size_t copy_plain(char *to, const char *from, const char *end)
{
    const size_t most = (size_t)(end - from);
    size_t len = 0;
    while (most - len >= BLOCK_BYTES) {
        const block bytes = block_at(from + len);
        const size_t plain = block_plain_len(bytes);
        memcpy(to + len, &bytes, sizeof bytes);
        if (plain < BLOCK_BYTES)
            return len + plain;
        len += BLOCK_BYTES;
    }
    for (; len < most && is_plain_byte(from[len]); len++)
        to[len] = from[len];
    return len;
}
