/* Private to this directory: JSON text on its way into a buffer, or through one to a sink. */
#pragma once

#include "core/json/json.h"

struct output {
    struct buf *text;
    const struct doc_sink *sink; /* NULL: all of the text stays in the buffer */
    bool has_failed;             /* the sink has; it is given no more */
};

enum escaping {
    ESCAPE_CANONICAL, /* as RFC 8785 says */
    ESCAPE_FOR_DISPLAY,
};

void output_add_string(struct output *out, struct bytes string, enum escaping escaping);
/* Gives the sink what is still in the buffer, and returns whether it took everything. */
bool output_flush(struct output *out);
