/* Which lines of two texts differ, by Myers's algorithm, in time that is linear in their length. */
#pragma once

#include "core/base/buf.h"

/* Lines keep their line feeds, so each of these is a run of bytes. */
struct edit {
    struct bytes removed;
    struct bytes added;
};

struct edits {
    struct edit *items;
    size_t count;
};

/* The edits point into both texts, in order. They always turn one into the other, but for texts
 * that are very long or very unlike they may not be the fewest. */
struct edits line_diff(struct pool *pool, struct bytes before, struct bytes after);

/* The first line of `text`, with its line feed if it has one. */
size_t line_len(struct bytes text);
size_t line_count(struct bytes text);
