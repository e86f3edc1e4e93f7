/* Backslash escapes, in what JavaScript's strings and bash's $'...' agree on. */
#pragma once

#include "core/base/buf.h"

/* Reads up to `most` digits at `*at`, and returns how many. The value stops at 2^24 or above. */
size_t escape_digits(const char **at, unsigned base, size_t most, uint32_t *value);

/* The control character that `letter` stands for, as in \n, or else `letter`. */
char escape_letter(char letter);

/* Appends UTF-8. A NUL becomes a hole, since a sketch cannot hold one. */
void escape_add_code_point(struct buf *out, uint32_t code_point);
