/* Carries archives out of the workspace, once no process of the program is left. */
#pragma once

#include "sandbox/wire/flow.h"
#include "sandbox/workspace/export.h"

struct exporter {
    int disk_fd;
    struct pool pool;
    struct export_request request; /* as far as it has arrived */
    bool is_walking;
    struct export_walk walk;
    struct sender archive; /* only for its count of what is unacknowledged */
};

/* Takes a frame of CHANNEL_ARCHIVE. False if the frame breaks the rules. */
MUST_USE bool exporter_take(struct exporter *exporter, struct frame *frame, struct link *link);
/* Returns whether it did anything. */
bool exporter_move(struct exporter *exporter, struct link *link);
