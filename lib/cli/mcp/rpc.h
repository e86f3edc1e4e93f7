/* JSON-RPC, as both generations of the Model Context Protocol use it. In the older one a client
 * opens with `initialize`. In the stateless one each request names its version. */
#pragma once

#include "cli/mcp/lines.h"

#define MCP_STATELESS_VERSION "2026-07-28"

enum rpc_code {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_UNSUPPORTED_VERSION = -32022,
};

/* What an answer needs of its request. */
struct rpc_sender {
    json_t *id; /* NULL: a notification */
    json_t *progress_token;
    bool is_stateless;
};

/* It borrows from its line. */
struct rpc_message {
    struct rpc_sender sender;
    const char *method;
    json_t *params; /* an object, or NULL */
};

/* False if there is nothing more to do. Then `out` has the error, if one is due. */
bool rpc_read(const struct mcp_line *line, struct rpc_message *message, struct buf *out);
/* A copy that lasts as long as the pool. */
struct rpc_sender rpc_sender_keep(struct pool *pool, struct rpc_sender sender);

/* Each appends one line. */
void rpc_add_result(struct buf *out, const struct rpc_sender *to, json_t *result);
void rpc_add_error(struct buf *out, const struct rpc_sender *to, enum rpc_code code,
                   const char *message);
void rpc_add_progress(struct buf *out, const struct rpc_sender *to, int64_t progress,
                      const char *message);

void rpc_put_server_info(json_t *object, const char *key);
/* Where the protocol is stateless: for how long a client may keep this result. */
void rpc_put_lifetime(json_t *result, const struct rpc_sender *to, int64_t ttl_ms);
