/* What the process that reads one log sends to the one that prints the answers of all. */
#pragma once

#include "core/base/buf.h"

enum frame_kind {
    FRAME_ANSWER,   /* text to print */
    FRAME_HEADING,  /* the same, unless it is the heading that was printed last */
    FRAME_NOTE,     /* what to say if no log has an answer */
    FRAME_IDENTITY, /* the state directory's id, before any position */
    FRAME_POSITION, /* for the cursor: JSON, which covers every answer before it */
    FRAME_IDLE,     /* the log has no more for now */
};

struct frame_header {
    int64_t kind;
    int64_t order; /* of the frames that are next from each log, the lowest goes first */
    size_t len;
};

struct frame_writer {
    int fd;
    struct buf unsent;
    bool is_broken;
};

void frame_send(struct frame_writer *writer, enum frame_kind kind, int64_t order,
                struct bytes body);
void frame_flush(struct frame_writer *writer);
