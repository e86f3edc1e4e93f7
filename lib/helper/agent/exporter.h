/* Carries packs out of the workspace, once no process of the program is left. */
#pragma once

#include "sandbox/wire/flow.h"
#include "sandbox/workspace/export.h"

struct porter {
    int disk_fd;
    struct pool pool;
    struct harvest_order order; /* as far as it has arrived */
    bool is_walking;
    struct harvest_walk walk;
    struct sender pack; /* only for its count of what is unacknowledged */
};

bool is_for_porter(const struct frame *frame);
/* False if the frame breaks the rules. */
MUST_USE bool porter_take(struct porter *porter, struct frame *frame, struct link *link);
/* Returns whether it did anything. */
bool porter_move(struct porter *porter, struct link *link);
/* Fills in the summary of the workspace. */
void porter_summarize(const struct porter *porter, struct wire_end *end);
