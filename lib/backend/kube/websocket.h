/* The client's side of RFC 6455, as bytes. libcurl before 8.11 has none. */
#pragma once

#include "backend/kube/response.h"

enum progress { PROGRESS_FAILED, PROGRESS_NEEDS_MORE, PROGRESS_DONE };

struct websocket_key {
    char text[25];
};

MUST_USE bool websocket_key_make(struct websocket_key *key, struct error *err);

struct upgrade_reply {
    struct kube_response response; /* whole, unless its status is HTTP_SWITCHING */
    char protocol[64];
};

/* Takes the answer to the opening request from the front of `input`, once all of it is there.
 * `has_ended`: no more will come. */
enum progress websocket_take_upgrade(struct buf *input, bool has_ended,
                                     const struct websocket_key *key, struct upgrade_reply *out,
                                     struct error *err);

enum opcode {
    OPCODE_CONTINUATION = 0,
    OPCODE_TEXT = 1,
    OPCODE_BINARY = 2,
    OPCODE_CLOSE = 8,
    OPCODE_PING = 9,
    OPCODE_PONG = 10,
};

#define WEBSOCKET_FRAME_MAX (4 * MIB)

struct websocket_frame {
    enum opcode opcode;
    bool is_final;
    struct bytes payload;
};

/* Takes one frame from the front of `input`, into which its payload points. */
enum progress websocket_take_frame(struct bytes *input, struct websocket_frame *out,
                                   struct error *err);
/* Appends one whole message, masked. */
void websocket_add_frame(struct buf *out, enum opcode opcode, struct bytes payload);
