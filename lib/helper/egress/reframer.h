/* One direction of a WebSocket. Its frames are read strictly, and written anew from what a check
 * lets through, so neither side gets to see the other's own framing. */
#pragma once

#include <wslay/wslay.h>

#include "core/base/buf.h"

/* A message up to this long goes on in one frame, and a longer one in fragments. */
#define REFRAMER_HELD_MAX MIB

/* The next bytes of a message, or a whole control frame, which may come between them. */
struct message_part {
    struct bytes data;
    bool is_control;
    bool is_first;
    bool is_last;
};

/* Set the members down to `context`, and leave the rest zero. */
struct reframer {
    bool is_from_client;
    /* Appends what may go on. By a message's last part, that is as much as it was given. */
    bool (*check)(void *context, struct message_part part, struct buf *out);
    void *context;

    wslay_frame_context_ptr framing;
    struct bytes unread;
    uint64_t frame_at;
    bool is_in_message;
    uint8_t opcode; /* for the next data frame that is written */
    struct buf message;
    struct buf control;
    struct buf output; /* whole frames */
};

void reframer_free(struct reframer *reframer);

enum reframing { REFRAMING_GOES_ON, REFRAMING_REFUSED, REFRAMING_MALFORMED };

/* Adds to `output`. Do not call it again after anything but REFRAMING_GOES_ON. */
MUST_USE enum reframing reframer_feed(struct reframer *reframer, struct bytes data);
/* Adds a close frame of the proxy's own. `reason` is ASCII, and is cut to fit. */
void reframer_add_close(struct reframer *reframer, enum wslay_status_code code, const char *reason);
