/* One channel, between a link and a pipe that does not block. Only a window of it may be
 * unacknowledged, so a stream that nobody reads holds up no other frame. */
#pragma once

#include "sandbox/wire/link.h"

enum {
    FLOW_WINDOW_BYTES = 256 * KIB,
    FLOW_LAST_BYTES_MAX = 4 * MIB,       /* on top: what a dead program left in its pipe */
    FLOW_ARCHIVE_WINDOW_BYTES = 4 * MIB, /* wider, since neither side holds any of an archive */
};

struct sender {
    enum wire_channel channel;
    int from; /* -1 once it has ended */
    int64_t unacknowledged;
    bool is_draining;     /* nobody writes any more, so send the rest without waiting */
    bool awaits_draining; /* it does not end before that, since `last` is not known */
    struct bytes last;    /* to follow all that the pipe holds */
};

struct receiver {
    enum wire_channel channel;
    int to;
    struct buf held;
    bool has_all;
};

/* Each returns whether it moved anything. */
bool sender_move(struct sender *sender, struct link *link);
bool receiver_move(struct receiver *receiver, struct link *link);

/* FRAME_ACK for the one, FRAME_DATA or FRAME_CLOSE for the other. False if it breaks the rules. */
MUST_USE bool sender_take(struct sender *sender, struct frame *frame);
MUST_USE bool receiver_take(struct receiver *receiver, const struct frame *frame);
