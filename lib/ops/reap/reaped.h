/* What became of one thing. sbx-reap(1) describes the fields. */
#pragma once

#include "core/json/json.h"

enum outcome {
    OUTCOME_GONE,    /* seen to be */
    OUTCOME_STOPPED, /* its processes are gone; its runner has yet to remove it */
    OUTCOME_DUE,     /* in a dry run */
    OUTCOME_ASKED,   /* and still there when the wait ended */
    OUTCOME_FAILED,
};

enum ground {
    GROUND_NONE,
    GROUND_ORPHANED,
    GROUND_EXPIRED,
    GROUND_UNUSED,
    GROUND_CANCELLED,
    GROUND_UNWANTED,
};

struct reaped {
    const char *thing;
    const char *name;
    enum ground ground;
    const char *execution_id; /* this and the rest may be NULL */
    const char *tenant_id;
    const char *uid;
    enum outcome outcome;
    const char *message;
};

bool outcome_is_trouble(enum outcome outcome);

json_t *reaped_document(const struct reaped *reaped);
/* One line, not yet made safe for a terminal, and without its newline. */
void reaped_add_text(struct buf *out, const struct reaped *reaped);
