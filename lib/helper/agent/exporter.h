/* Carries archives out of the workspace, while no process of the program runs. */
#pragma once

#include "sandbox/wire/flow.h"
#include "sandbox/workspace/export.h"

struct exporter {
    int disk_fd;
    struct change_tracker *tracker; /* in a live pod */
    bool is_tracker_behind;         /* the program has run since it last looked */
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
