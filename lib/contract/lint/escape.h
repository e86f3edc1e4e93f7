/* Backslash escapes, in what the strings of all three languages agree on. */
#pragma once

#include "core/base/macros.h"

/* Reads up to `most` digits at `*at`, and returns how many. The value stops at 2^24 or above. */
size_t escape_digits(const char **at, unsigned base, size_t most, uint32_t *value);

/* The control character that `letter` stands for, as in \n, or else `letter`. */
char escape_letter(char letter);
