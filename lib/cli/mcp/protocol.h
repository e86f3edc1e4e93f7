/* The server's side of the protocol, as bytes in and bytes out. It answers at once what needs no
 * sandbox, and puts the rest in a queue. */
#pragma once

#include "cli/mcp/call.h"
#include "cli/mcp/own_steps.h"
#include "cli/mcp/rpc.h"

/* A request that waits for its answer. */
struct mcp_pending {
    struct mcp_pending *next;
    struct pool pool;
    struct rpc_sender sender;
    size_t size;
    int64_t received_ms;
    int64_t seconds_reported;

    bool lists_tools; /* or else it calls one */
    struct mcp_call call;
    const char *fault; /* in the arguments, which is answered in its turn; or NULL */

    bool has_started; /* its owner sets this, and it then stays in the queue if it is cancelled */
    bool is_cancelled;
};

/* Set the first member, and zero the rest. */
struct mcp_protocol {
    const struct mcp_settings *settings;
    struct buf output;
    struct mcp_pending *first;
    struct mcp_inventory inventory;
    bool has_tried_inventory; /* so tools/list need not wait for it */

    struct mcp_lines lines;
    bool is_initialized;
    size_t pending_count;
    size_t pending_bytes;
};

void mcp_protocol_free(struct mcp_protocol *protocol);

void mcp_protocol_feed(struct mcp_protocol *protocol, struct bytes input);
/* Whether to stop reading until some requests have been answered. */
bool mcp_protocol_is_full(const struct mcp_protocol *protocol);

/* Sends the progress that is due, and each list of tools that need wait no longer. Returns when to
 * call again, or INT64_MAX. */
int64_t mcp_protocol_tick(struct mcp_protocol *protocol, int64_t now_ms);

/* Takes over `result`, sends it unless the request was cancelled, and frees the request. */
void mcp_protocol_answer(struct mcp_protocol *protocol, struct mcp_pending *pending,
                         json_t *result);
