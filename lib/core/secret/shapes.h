/* Credentials in any bytes, found by their shape, in linear time. */
#pragma once

#include "core/base/buf.h"

struct secret {
    const char *kind; /* as "a GitHub token" */
    size_t offset;
    size_t len;
};

/* Finds the next one after `secret`, which starts zeroed. In unseparated text one value may follow
 * another with nothing between them, as in a database. */
bool secret_find(struct bytes text, bool is_unseparated, struct secret *secret);
/* The same in ordinary text. */
bool secret_next(struct bytes text, struct secret *secret);
