/* Private to this folder: sixteen bytes of a string at a time, since most need no escape. */
#pragma once

#include <string.h>

#include "base/macros.h"

enum { BLOCK_BYTES = 16 };

/* Whether they are all ASCII that stands for itself in a JSON string. */
static inline bool block_is_plain(const char *text)
{
    int8_t __attribute__((vector_size(BLOCK_BYTES))) block;
    uint64_t halves[2];
    memcpy(&block, text, sizeof block);
    block = (block < ' ') | (block == '"') | (block == '\\'); /* beyond ASCII is negative */
    memcpy(halves, &block, sizeof halves);
    return (halves[0] | halves[1]) == 0;
}
