/* From a file's bytes to the text that CPython would tokenize, and from an offset to a place. */
#pragma once

#include "contract/lint/python/rules.h"
#include "core/base/buf.h"

/* Why a file cannot be read. */
struct fault {
    const char *what; /* "an unterminated string"; NULL: no fault */
    enum rule_id rule;
    uint32_t offset; /* in the decoded text */
};

/* Leaves UTF-8 in `text`, with no BOM, no NUL, and "\n" at the end of every line. After a fault it
 * holds what came before the fault. */
MUST_USE bool py_decode(struct bytes source, struct buf *text, struct fault *fault);

/* Appends the name as Python compares it, as far as that can make it ASCII: NFKC turns a
 * full-width "eval" into the plain one. Returns how many bytes of `name` are valid in a name. */
size_t py_fold_name(struct buf *out, struct bytes name);

struct place {
    uint32_t offset;
    uint32_t line;
    uint32_t column;
};

#define FIRST_PLACE ((struct place){0, 1, 1})

/* Moves forward only, so sorted offsets take one pass. */
void py_move_to(struct place *place, const char *text, uint32_t offset);
