/* What an MCP client sends, in pieces, and what sbx-mcp makes of a runner's result. */
#include "cli/mcp/protocol.h"
#include "cli/mcp/report.h"
#include "contract/seal/contract.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "fuzzer.h"

#define SESSION "own"

static const struct mcp_settings *sample_settings(void)
{
    static struct pool pool;
    static struct mcp_settings settings;
    struct error err;
    if (!settings.policy.doc) {
        require(policy_parse(&pool, bytes_of("{}"), "/", &settings.policy, &err), err.message);
        settings.flags.request.limits.of[LIMIT_OUTPUT] = 64; /* so that short files have pages */
        require(mcp_settings_settle(&pool, &settings, &err), err.message);
    }
    return &settings;
}

static void check_output(struct bytes rest)
{
    require(rest.len == 0 || rest.data[rest.len - 1] == '\n', "each message is a whole line");
    while (rest.len > 0) {
        const struct bytes line = bytes_take_line(&rest);
        json_auto_t *doc = json_loadb(line.data, line.len, JSON_ALLOW_NUL, NULL);
        require(is_same_text(doc_text(doc, "jsonrpc"), "2.0"), "each line is JSON-RPC");
        require(!json_object_get(doc, "result") || json_object_get(doc, "id"),
                "a result has an id");
    }
}

/* Whatever a call says, its contract has the operator's authority and no more. */
static void check_call(const struct mcp_call *call)
{
    AUTO_POOL struct pool pool = {0};
    const struct mcp_settings *settings = sample_settings();
    const struct request *sample = &settings->sample;
    struct request request = mcp_call_request(&pool, settings, call, SESSION, "sh");
    struct lint_report lint;
    struct error err;
    if (!contract_seal(&pool, &settings->policy, &request, &(struct seal_terms){0}, &lint, &err))
        return;
    require(memcmp(&request.limits, &sample->limits, sizeof request.limits) == 0, "same limits");
    require(request.capabilities.count == 1 && ends_with(request.capabilities.items[0], ".execute"),
            "it holds only its language");
    require(request.risk == sample->risk && request.network == NETWORK_DENY &&
                request.waive.count == sample->waive.count && request.env.count == 0 &&
                request.inputs.count + request.install.count == 0,
            "same authority");
    require(request.is_live && is_same_text(request.session, SESSION), "it is in its own session");
    require(call->tool != TOOL_READ_FILE ||
                path_matches(request.artifacts.paths.items[0], call->path),
            "a file's glob matches it");
}

static void try_client(struct pool *pool, struct bytes rest)
{
    (void)pool;
    CLEANUP(mcp_protocol_free) struct mcp_protocol protocol = {sample_settings()};
    for (const size_t piece = rest.len % 2 ? rest.len : 1 + rest.len % 7; rest.len > 0;) {
        const size_t len = MIN(piece, rest.len);
        mcp_protocol_feed(&protocol, (struct bytes){rest.data, len});
        rest = (struct bytes){rest.data + len, rest.len - len};
        if (protocol.first && !protocol.first->lists_tools)
            protocol.first->has_started = true;
    }
    mcp_protocol_feed(&protocol, bytes_of("\n"));
    (void)mcp_protocol_tick(&protocol, INT64_MAX / 2);
    while (protocol.first) {
        struct mcp_pending *pending = protocol.first;
        require(!pending->lists_tools, "a list of tools does not wait for ever");
        if (!pending->fault && pending->call.tool != TOOL_RESET)
            check_call(&pending->call);
        mcp_protocol_answer(&protocol, pending, mcp_report_text(pending->fault ?: "", false));
    }
    require(protocol.pending_count + protocol.pending_bytes == 0, "the queue is accounted for");
    check_output(buf_bytes(&protocol.output));
}

static void try_result(struct pool *pool, struct bytes input)
{
    json_t *result = doc_parse(input, 1, &(struct error){0});
    if (!result)
        return;
    doc_keep(pool, result);
    const struct mcp_inventory inventory = mcp_inventory_read(mcp_member(result, "stdout"));
    require(!inventory.python_version[strspn(inventory.python_version, "0123456789.")],
            "the inventory holds no word of the sandbox's");
    for (enum mcp_tool tool = 0; tool < TOOL_RESET; tool++) {
        const struct mcp_call call = {tool, .path = "a", .offset = (int64_t)input.len % 3};
        AUTO_BUF struct buf line = {0};
        json_auto_t *answer = mcp_report(sample_settings(), &call, result, NULL);
        require(mcp_has_succeeded(result) || json_is_true(json_object_get(answer, "isError")),
                "a failure is an error");
        rpc_add_result(&line, &(struct rpc_sender){doc_keep(pool, json_integer(1))}, answer);
        check_output(buf_bytes(&line));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    static const struct target targets[] = {{'c', try_client}, {'r', try_result}};
    return try_target(targets, LEN(targets), data, len);
}
