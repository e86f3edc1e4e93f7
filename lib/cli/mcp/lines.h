/* Splits the client's input into messages, one to a line, in bounded memory. */
#pragma once

#include "core/json/json.h"

#define MCP_MESSAGE_BYTES_MAX (16 * MIB)
enum { MCP_MESSAGE_VALUES_MAX = 10000 };

/* The outermost object of a line, with all that is nested in it left out. */
struct mcp_outline {
    char text[1024];
    size_t len;
    size_t depth;
    bool in_string;
    bool after_backslash;
};

/* Start it zeroed. */
struct mcp_lines {
    struct buf text; /* of the line so far */
    bool is_too_long;
    struct mcp_outline outline; /* stands for a line that is too long */
};

struct mcp_line {
    json_t
        *doc; /* an object; of a bad line, its outline if that can be read, so as to have the id */
    size_t size;
    enum { LINE_GOOD, LINE_NOT_JSON, LINE_NOT_MESSAGE } verdict;
    struct error err;
};

void mcp_lines_free(struct mcp_lines *lines);
/* Takes from `input` up to the end of the next line that is not blank. False if it has none.
 * The document is kept in the pool. */
bool mcp_lines_next(struct mcp_lines *lines, struct bytes *input, struct pool *pool,
                    struct mcp_line *out);
