/* Finds where a JSON object ends, as its text arrives. It follows only strings, brackets and
 * comments, which is enough to bound what the parser will build. */
#pragma once

#include <string.h>

#include "core/json/json.h"

/* Start it zeroed. */
struct extent_scan {
    size_t len;
    size_t values;
    size_t depth;
    char open[DOC_DEPTH_MAX];
    char last_token;
    bool in_string;
    bool after_backslash;
    bool in_comment;
};

enum extent_outcome {
    EXTENT_MORE,
    EXTENT_CLOSED,
    EXTENT_MALFORMED,
    EXTENT_TOO_DEEP,
    EXTENT_TOO_MANY
};

/* Goes on from `scan->len`, and turns comments into spaces. `text` starts with "{", and a NUL
 * follows it. */
enum extent_outcome scan_document(struct extent_scan *scan, char *text, size_t len);

static inline bool is_one_of(char c, const char *set)
{
    return c != '\0' && strchr(set, c);
}

static inline bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static inline bool ends_line(char c)
{
    return c == '\n' || c == '\r';
}
