/* The file of --cursor: for each log, how far its answers have been printed. */
#pragma once

#include "core/json/json.h"

struct cursor {
    const char *path;
    int output; /* where the answers go */
    json_t *doc;
};

/* Makes the file if it is not there or is empty, and never replaces one of another kind. */
MUST_USE bool cursor_open(struct pool *pool, const char *path, int output, struct cursor *out,
                          struct error *err);
/* Whether the output is a file whose last line a kill or a full disk has cut short. */
bool cursor_output_is_mid_line(const struct cursor *cursor);
/* An object with `after`, a link, and `runs`, for run_history_new. NULL for a log that is new. */
json_t *cursor_position(const struct cursor *cursor, const char *state_id);
/* Syncs the output, and then saves such an object in one step. */
MUST_USE bool cursor_advance(struct cursor *cursor, const char *state_id, struct bytes position,
                             struct error *err);
