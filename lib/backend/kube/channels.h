/* Kubernetes' exec protocol: WebSocket messages whose first byte names a channel. wslay does the
 * framing, from and into buffers. */
#pragma once

#include <wslay/wslay.h>

#include "backend/kube/exec.h"
#include "backend/kube/response.h"

#define CHANNELS_V5 "v5.channel.k8s.io"
#define CHANNELS_V4 "v4.channel.k8s.io" /* cannot end stdin */

#define EXEC_ENDED_EARLY "the connection ended before the command did"

enum channel { CHANNEL_STDIN, CHANNEL_STDOUT, CHANNEL_STDERR, CHANNEL_STATUS, CHANNEL_CLOSE = 255 };

struct exec_channels {
    wslay_event_context_ptr framing;
    struct bytes unread; /* during channels_receive */
    struct buf *output;
    bool is_in_data_frame;
    int channel; /* of the message that is arriving; -1 before its first byte */
    const char *fault;

    struct buf stdout_bytes; /* for the caller to take */
    struct buf stderr_start;
    struct buf status;
    bool has_seen_output;
};

/* Frames to send will be appended to `output`. */
void channels_init(struct exec_channels *channels, struct buf *output);
void channels_free(struct exec_channels *channels);

/* Takes any piece of the connection's bytes. Fails at the server's close frame too. */
MUST_USE bool channels_receive(struct exec_channels *channels, struct bytes piece,
                               struct error *err);
/* Appends a message to `output`, after any answers to the server's pings. */
void channels_send(struct exec_channels *channels, enum wslay_opcode opcode, struct bytes message);
/* Appends those answers alone. */
void channels_flush(struct exec_channels *channels);

/* Once the connection has ended. `out->error` already says how, and stays if no status came. */
void channels_conclude(const struct exec_channels *channels, struct kube_exec_outcome *out);

/* For a server that answered the opening request with something other than a WebSocket. */
void exec_explain_refusal(const struct kube_response *response, struct kube_exec_outcome *out);
