/* From a file's bytes to the text that CPython would tokenize, and from an offset to a position. */
#pragma once

#include "contract/lint/python/rules.h"
#include "core/base/buf.h"

/* Why a file cannot be read. */
struct py_error {
    const char *what; /* "an unterminated string"; NULL: no error */
    enum rule_id rule;
    uint32_t offset; /* in the decoded text */
};

/* Leaves UTF-8 in `text`, with no BOM, no NUL, and "\n" at the end of every line. After an error it
 * holds what came before the error. */
MUST_USE bool py_decode(struct bytes source, struct buf *text, struct py_error *error);

/* Appends the name as Python compares it, as far as that can make it ASCII: NFKC turns a
 * full-width "eval" into the plain one. Returns how many bytes of `name` are valid in a name. */
size_t py_fold_name(struct buf *out, struct bytes name);

struct py_position {
    uint32_t offset;
    uint32_t line;
    uint32_t column;
};

#define FIRST_POSITION ((struct py_position){0, 1, 1})

/* Moves forward only, so sorted offsets take one pass. */
void py_seek(struct py_position *position, const char *text, uint32_t offset);
