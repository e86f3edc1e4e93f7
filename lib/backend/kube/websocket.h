/* A connection that libcurl makes and we then speak on: the opening handshake of RFC 6455, and the
 * bytes after it. libcurl before 8.11 has no WebSockets. */
#pragma once

#include "backend/kube/channels.h"
#include "backend/kube/request.h"

struct websocket {
    struct kube_call call; /* set its cluster, wait and path before opening */
    int fd;                /* only to poll */
    bool can_end_stdin;
    bool has_ended;
    int64_t heard_ms;
    struct buf input;
    /* TLS wants a write that could not finish repeated as it was, so add only when it is empty. */
    struct buf output;
};

/* What arrived after the handshake is left in `input`. On failure `outcome` says what became of the
 * command. */
MUST_USE bool websocket_open(struct websocket *socket, struct kube_exec_outcome *outcome);
void websocket_close(struct websocket *socket);

/* Sends as much of `output` as can go now. Once the peer is gone it drops it, since what the peer
 * said last may still be there to read. */
void websocket_send(struct websocket *socket);
/* Adds what has arrived to `input`, up to a bound. Returns whether anything had, or the end. */
bool websocket_receive(struct websocket *socket);

enum handshake_state { HANDSHAKE_FAILED, HANDSHAKE_NEEDS_MORE, HANDSHAKE_ANSWERED };

/* Takes the answer from the front of `input`, once all of it is there. `accept` is the
 * Sec-WebSocket-Accept to expect. The call's response has a body unless its status is
 * HTTP_SWITCHING. */
enum handshake_state websocket_take_answer(struct websocket *socket, const char *accept,
                                           struct error *err);
