/* A connection that libcurl makes and we then speak on: the opening of a WebSocket, and its bytes.
 */
#pragma once

#include "backend/kube/channels.h"
#include "backend/kube/transfer.h"

struct upgrade {
    struct kube_transfer transfer;
    int fd; /* only to poll */
    bool can_end_stdin;
    bool has_ended;
    int64_t heard_ms;

    /* TLS wants a write that could not finish repeated as it was, so add only when it is empty. */
    struct buf output;
    size_t sent;
};

void upgrade_close(struct upgrade *upgrade);

/* What arrived after the opening is left in `input`. On failure `outcome` says what became of the
 * command. */
MUST_USE bool upgrade_open(struct upgrade *upgrade, struct kube *kube, const struct kube_wait *wait,
                           const char *path, struct buf *input, struct kube_exec_outcome *outcome);

/* Sends as much of `output` as can go now. Once the peer is gone it drops it, since what the peer
 * said last may still be there to read. */
void upgrade_send(struct upgrade *upgrade);
/* Appends what has arrived, up to a bound. Returns whether anything had, or the end. */
bool upgrade_receive(struct upgrade *upgrade, struct buf *input);
