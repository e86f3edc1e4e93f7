#include "cli/mcp/protocol.h"

#include <stdlib.h>
#include <string.h>

#include "cli/mcp/describe.h"
#include "core/base/clock.h"
#include "core/base/text.h"

enum { PENDING_COUNT_MAX = 1024, PROGRESS_MS = 1000, DESCRIPTION_TTL_MS = 3600 * 1000 };
/* Some clients give a server ten seconds to list its tools, and a first pod can take longer. */
enum { INVENTORY_WAIT_MS = 8000 };

/* Those with `initialize`, the latest first. */
static const char *const versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};

static struct mcp_pending *enqueue(struct mcp_protocol *protocol, const struct rpc_message *message,
                                   size_t size)
{
    struct mcp_pending *pending = must_malloc(sizeof *pending);
    *pending = (struct mcp_pending){.size = size, .received_ms = steady_ms()};
    pending->sender = rpc_sender_keep(&pending->pool, message->sender);
    struct mcp_pending **link = &protocol->first;
    while (*link)
        link = &(*link)->next;
    protocol->pending_count++;
    protocol->pending_bytes += size;
    return *link = pending;
}

static void dequeue(struct mcp_protocol *protocol, struct mcp_pending *pending)
{
    struct mcp_pending **link = &protocol->first;
    while (*link != pending)
        link = &(*link)->next;
    *link = pending->next;
    protocol->pending_count--;
    protocol->pending_bytes -= pending->size;
    pool_free(&pending->pool);
    free(pending);
}

void mcp_protocol_free(struct mcp_protocol *protocol)
{
    while (protocol->first)
        dequeue(protocol, protocol->first);
    mcp_lines_free(&protocol->lines);
    buf_free(&protocol->output);
}

bool mcp_protocol_is_full(const struct mcp_protocol *protocol)
{
    return protocol->pending_count >= PENDING_COUNT_MAX ||
           protocol->pending_bytes >= (size_t)(2 * MCP_MESSAGE_BYTES_MAX);
}

void mcp_protocol_answer(struct mcp_protocol *protocol, struct mcp_pending *pending, json_t *result)
{
    if (!pending->is_cancelled)
        rpc_add_result(&protocol->output, &pending->sender, result);
    json_decref(result);
    dequeue(protocol, pending);
}

static json_t *introduction(void)
{
    json_t *result = json_object();
    put_object(put_object(result, "capabilities"), "tools");
    put_text(result, "instructions", mcp_instructions);
    return result;
}

static void initialize(struct mcp_protocol *protocol, const struct rpc_message *message)
{
    const char *asked = doc_text(message->params, "protocolVersion");
    if (!asked) {
        rpc_add_error(&protocol->output, &message->sender, RPC_INVALID_PARAMS,
                      "protocolVersion: expected a string");
        return;
    }
    json_auto_t *result = introduction();
    const int position = name_index(versions, LEN(versions), asked);
    put_text(result, "protocolVersion", versions[MAX(position, 0)]);
    rpc_put_server_info(result, "serverInfo");
    rpc_add_result(&protocol->output, &message->sender, result);
    protocol->is_initialized = true;
}

static void discover(struct mcp_protocol *protocol, const struct rpc_message *message)
{
    json_auto_t *result = introduction();
    json_array_append_new(put_array(result, "supportedVersions"),
                          json_string(MCP_STATELESS_VERSION));
    rpc_put_lifetime(result, &message->sender, DESCRIPTION_TTL_MS);
    rpc_add_result(&protocol->output, &message->sender, result);
}

static void call_tool(struct mcp_protocol *protocol, const struct rpc_message *message, size_t size)
{
    AUTO_POOL struct pool pool = {0};
    const char *name = doc_text(message->params, "name") ?: "";
    const int tool = name_index(mcp_tool_names, TOOL_COUNT, name);
    json_t *arguments = json_object_get(message->params, "arguments");
    arguments = json_is_null(arguments) ? NULL : arguments;
    const char *fault = NULL;
    if (tool < 0 || !mcp_tool_is_offered(protocol->settings, (enum mcp_tool)tool))
        fault = pool_printf(&pool, "name: there is no tool \"%.80s\"; see tools/list", name);
    else if (arguments && !json_is_object(arguments))
        fault = "arguments: expected an object";
    if (fault) {
        rpc_add_error(&protocol->output, &message->sender, RPC_INVALID_PARAMS, fault);
        return;
    }
    struct mcp_pending *pending = enqueue(protocol, message, size);
    struct error err;
    if (!mcp_call_read(&pending->pool, protocol->settings, (enum mcp_tool)tool, arguments,
                       &pending->call, &err))
        pending->fault = pool_printf(&pending->pool, "[error] %s", err.message);
}

static void cancel(struct mcp_protocol *protocol, const json_t *id)
{
    struct mcp_pending *pending = protocol->first;
    while (pending && !json_equal(pending->sender.id, id))
        pending = pending->next;
    if (pending && pending->has_started)
        pending->is_cancelled = true;
    else if (pending)
        dequeue(protocol, pending);
}

static void dispatch(struct mcp_protocol *protocol, const struct rpc_message *message, size_t size)
{
    AUTO_POOL struct pool pool = {0};
    const struct rpc_sender *sender = &message->sender;
    const char *method = message->method;
    struct buf *out = &protocol->output;
    const bool discovers = strcmp(method, "server/discover") == 0;
    if (!sender->id) {
        if (strcmp(method, "notifications/cancelled") == 0)
            cancel(protocol, json_object_get(message->params, "requestId"));
    } else if (strcmp(method, "ping") == 0) {
        rpc_add_result(out, sender, doc_keep(&pool, json_object()));
    } else if (!sender->is_stateless && strcmp(method, "initialize") == 0) {
        initialize(protocol, message);
    } else if (!sender->is_stateless && (discovers || !protocol->is_initialized)) {
        rpc_add_error(out, sender, RPC_INVALID_PARAMS,
                      discovers ? "_meta: it lacks io.modelcontextprotocol/protocolVersion"
                                : "_meta: it lacks io.modelcontextprotocol/protocolVersion, and "
                                  "there was no initialize");
    } else if (discovers) {
        discover(protocol, message);
    } else if (strcmp(method, "tools/list") == 0) {
        enqueue(protocol, message, size)->lists_tools = true;
    } else if (strcmp(method, "tools/call") == 0) {
        call_tool(protocol, message, size);
    } else {
        rpc_add_error(out, sender, RPC_METHOD_NOT_FOUND,
                      pool_printf(&pool, "method: this server has no \"%.80s\"", method));
    }
}

void mcp_protocol_feed(struct mcp_protocol *protocol, struct bytes input)
{
    while (input.len > 0) {
        AUTO_POOL struct pool pool = {0};
        struct mcp_line line;
        struct rpc_message message;
        if (mcp_lines_next(&protocol->lines, &input, &pool, &line) &&
            rpc_read(&line, &message, &protocol->output))
            dispatch(protocol, &message, line.size);
    }
}

static void list_tools(struct mcp_protocol *protocol, struct mcp_pending *pending)
{
    json_t *result =
        mcp_describe_tools(protocol->settings, &protocol->inventory, pending->sender.is_stateless);
    rpc_put_lifetime(result, &pending->sender,
                     protocol->inventory.is_known ? DESCRIPTION_TTL_MS : 0);
    mcp_protocol_answer(protocol, pending, result);
}

/* A call that only waits has progress too, which keeps its client from giving up on it. */
static int64_t report_progress(struct mcp_protocol *protocol, struct mcp_pending *pending,
                               int64_t now_ms)
{
    const int64_t seconds = (now_ms - pending->received_ms) / PROGRESS_MS;
    if (seconds > pending->seconds_reported && protocol->output.len < (size_t)MIB)
        rpc_add_progress(&protocol->output, &pending->sender, seconds,
                         pending->has_started ? "Running" : "Waiting for its turn");
    pending->seconds_reported = seconds;
    return pending->received_ms + (seconds + 1) * PROGRESS_MS;
}

int64_t mcp_protocol_tick(struct mcp_protocol *protocol, int64_t now_ms)
{
    int64_t next_ms = INT64_MAX;
    for (struct mcp_pending *pending = protocol->first, *next; pending; pending = next) {
        next = pending->next;
        int64_t due_ms = INT64_MAX;
        const int64_t deadline_ms = pending->received_ms + INVENTORY_WAIT_MS;
        if (pending->lists_tools && (protocol->has_tried_inventory || now_ms >= deadline_ms))
            list_tools(protocol, pending);
        else if (pending->lists_tools)
            due_ms = deadline_ms;
        else if (pending->sender.progress_token && !pending->is_cancelled)
            due_ms = report_progress(protocol, pending, now_ms);
        next_ms = MIN(next_ms, due_ms);
    }
    return next_ms;
}
