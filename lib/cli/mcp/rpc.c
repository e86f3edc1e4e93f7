#include "cli/mcp/rpc.h"

#include <string.h>

#include "core/base/text.h"

#define META_PREFIX "io.modelcontextprotocol/"
enum { ID_BYTES_MAX = 512 };

static json_t *envelope(json_t *id)
{
    json_t *doc = json_object();
    put_text(doc, "jsonrpc", "2.0");
    if (id) /* where JSON-RPC has null, MCP has no id */
        put(doc, "id", json_incref(id));
    return doc;
}

static json_t *put_error(json_t *doc, enum rpc_code code, const char *message)
{
    json_t *error = put_object(doc, "error");
    put_integer(error, "code", code);
    put_text(error, "message", message);
    return error;
}

void rpc_add_error(struct buf *out, const struct rpc_sender *to, enum rpc_code code,
                   const char *message)
{
    json_auto_t *doc = envelope(to->id);
    put_error(doc, code, message);
    doc_add_line(out, doc);
}

void rpc_put_server_info(json_t *object, const char *key)
{
    json_t *info = put_object(object, key);
    put_text(info, "name", "sbx-mcp");
    put_text(info, "version", SBX_VERSION);
}

void rpc_put_lifetime(json_t *result, const struct rpc_sender *to, int64_t ttl_ms)
{
    if (!to->is_stateless)
        return;
    put_integer(result, "ttlMs", ttl_ms);
    put_text(result, "cacheScope", "private");
}

void rpc_add_result(struct buf *out, const struct rpc_sender *to, json_t *result)
{
    if (to->is_stateless) {
        put_text(result, "resultType", "complete");
        rpc_put_server_info(json_object_get(result, "_meta") ?: put_object(result, "_meta"),
                            META_PREFIX "serverInfo");
    }
    json_auto_t *doc = envelope(to->id);
    put(doc, "result", json_incref(result));
    doc_add_line(out, doc);
}

void rpc_add_progress(struct buf *out, const struct rpc_sender *to, int64_t progress,
                      const char *message)
{
    json_auto_t *doc = envelope(NULL);
    put_text(doc, "method", "notifications/progress");
    json_t *params = put_object(doc, "params");
    put(params, "progressToken", json_incref(to->progress_token));
    put_integer(params, "progress", progress);
    put_text(params, "message", message);
    doc_add_line(out, doc);
}

struct rpc_sender rpc_sender_keep(struct pool *pool, struct rpc_sender sender)
{
    doc_keep(pool, json_incref(sender.id));
    if (sender.progress_token)
        doc_keep(pool, json_incref(sender.progress_token));
    return sender;
}

static json_t *as_identifier(json_t *value)
{
    return json_is_integer(value) ||
                   (json_is_string(value) && json_string_length(value) <= ID_BYTES_MAX)
               ? value
               : NULL;
}

/* NULL unless it is a string that C can carry whole. */
static const char *whole_text(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

static const char *envelope_fault(const json_t *doc, const struct rpc_message *message)
{
    if (!is_same_text(whole_text(doc, "jsonrpc"), "2.0"))
        return "jsonrpc: expected \"2.0\"";
    if (json_object_get(doc, "id") && !message->sender.id)
        return "id: expected an integer, or a string of up to 512 bytes";
    if (!message->method)
        return "method: expected a string";
    return message->params && !json_is_object(message->params) ? "params: expected an object"
                                                               : NULL;
}

static void refuse_version(struct buf *out, const struct rpc_sender *to, const char *requested)
{
    AUTO_POOL struct pool pool = {0};
    json_auto_t *doc = envelope(to->id);
    json_t *data =
        put_object(put_error(doc, RPC_UNSUPPORTED_VERSION, "Unsupported protocol version"), "data");
    json_array_append_new(put_array(data, "supported"), json_string(MCP_STATELESS_VERSION));
    put_text(data, "requested", pool_printf(&pool, "%.100s", requested));
    doc_add_line(out, doc);
}

static bool read_meta(const json_t *meta, struct rpc_sender *sender, struct buf *out)
{
    sender->progress_token = as_identifier(json_object_get(meta, "progressToken"));
    sender->is_stateless = json_object_get(meta, META_PREFIX "protocolVersion") != NULL;
    if (!sender->is_stateless)
        return true;
    const char *version = whole_text(meta, META_PREFIX "protocolVersion");
    if (!version)
        rpc_add_error(out, sender, RPC_INVALID_PARAMS,
                      "_meta: expected a string as " META_PREFIX "protocolVersion");
    else if (strcmp(version, MCP_STATELESS_VERSION) != 0)
        refuse_version(out, sender, version);
    else if (!json_is_object(json_object_get(meta, META_PREFIX "clientCapabilities")))
        rpc_add_error(out, sender, RPC_INVALID_PARAMS,
                      "_meta: expected an object as " META_PREFIX "clientCapabilities");
    else
        return true;
    return false;
}

bool rpc_read(const struct mcp_line *line, struct rpc_message *message, struct buf *out)
{
    const json_t *doc = line->doc;
    json_t *params = json_object_get(doc, "params");
    *message = (struct rpc_message){{as_identifier(json_object_get(doc, "id"))},
                                    whole_text(doc, "method"),
                                    json_is_null(params) ? NULL : params};
    struct rpc_sender *sender = &message->sender;
    if (line->verdict != LINE_GOOD) {
        rpc_add_error(out, sender,
                      line->verdict == LINE_NOT_JSON ? RPC_PARSE_ERROR : RPC_INVALID_REQUEST,
                      line->err.message);
        return false;
    }
    /* This server asks nothing, and to answer a response could go on for ever. */
    if (!json_object_get(doc, "method") &&
        (json_object_get(doc, "result") || json_object_get(doc, "error")))
        return false;
    const char *fault = envelope_fault(doc, message);
    if (fault)
        rpc_add_error(out, sender, RPC_INVALID_REQUEST, fault);
    return !fault && (!sender->id || read_meta(json_object_get(params, "_meta"), sender, out));
}
