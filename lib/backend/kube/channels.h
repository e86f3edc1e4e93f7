/* Kubernetes' exec protocol: WebSocket messages whose first byte names a channel. */
#pragma once

#include "backend/kube/exec.h"
#include "backend/kube/websocket.h"

#define CHANNELS_V5 "v5.channel.k8s.io"
#define CHANNELS_V4 "v4.channel.k8s.io" /* cannot end stdin */

enum channel { CHANNEL_STDIN, CHANNEL_STDOUT, CHANNEL_STDERR, CHANNEL_STATUS, CHANNEL_CLOSE = 255 };

struct exec_channels {
    struct buf input; /* from the connection, and not yet a whole frame */
    bool is_in_message;
    bool knows_channel;
    uint8_t channel;

    struct buf stdout_bytes; /* for the caller to take */
    struct buf stderr_start;
    struct buf status;
    struct buf pong; /* a frame for the caller to send */
    bool has_seen_output;
    bool is_closed;
};

void channels_free(struct exec_channels *channels);
#define AUTO_CHANNELS CLEANUP(channels_free)

/* Sorts the whole frames in `input`. */
MUST_USE bool channels_receive(struct exec_channels *channels, struct error *err);
/* Once the connection has ended. `out->error` already says how, and stays if no status came. */
void channels_conclude(const struct exec_channels *channels, struct kube_exec_outcome *out);

/* For a server that answered the opening request with something other than a WebSocket. */
void exec_explain_refusal(const struct kube_response *response, struct kube_exec_outcome *out);
