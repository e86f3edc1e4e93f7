#include "cli/mcp/call.h"

#include <string.h>

#include "contract/policy/fields.h"
#include "core/base/path.h"
#include "core/base/text.h"

#define WORKSPACE "/workspace"

const char *const mcp_tool_names[TOOL_COUNT] = {"run_code", "run_command", "write_file",
                                                "read_file", "reset"};

bool mcp_tool_is_offered(const struct mcp_settings *settings, enum mcp_tool tool)
{
    const bool *allows = settings->allows;
    if (tool == TOOL_RUN_CODE)
        return allows[MCP_PYTHON] || allows[MCP_JAVASCRIPT] || allows[MCP_SHELL];
    return tool != TOOL_RUN_COMMAND || allows[MCP_COMMAND];
}

static bool read_path(struct pool *pool, const struct node *node, const char **path,
                      struct error *err)
{
    if (!read_required(node, err) || !read_text(node, path, err))
        return false;
    *path = path_beneath(*path, WORKSPACE) ?: *path;
    if (**path == '/')
        return fail_at(node, err, REASON_BAD_INPUT,
                       "\"%.200s\" is outside " WORKSPACE "; give a path that is relative to it",
                       *path);
    return workspace_path_clean(pool, path, err) || fail_in_node(node, err);
}

static bool read_run_code(const struct node *root, struct mcp_call *call, struct error *err)
{
    static const char *const names[] = {"code", "language", "stdin", "session"};
    unsigned language = MCP_PYTHON;
    const bool ok = read_object(root, NAMES(names), err) &&
                    read_required(FIELD(root, "code"), err) &&
                    read_bytes(FIELD(root, "code"), &call->text, err) &&
                    read_choice(FIELD(root, "language"),
                                (struct names){mcp_language_names, MCP_COMMAND}, &language, err);
    call->language = language;
    return ok;
}

static bool read_run_command(const struct node *root, struct mcp_call *call, struct error *err)
{
    static const char *const names[] = {"command", "stdin", "session"};
    const char *command = "";
    const bool ok = read_object(root, NAMES(names), err) &&
                    read_required(FIELD(root, "command"), err) &&
                    read_text(FIELD(root, "command"), &command, err);
    call->text = bytes_of(command);
    return ok;
}

static bool read_write_file(struct pool *pool, const struct node *root, struct mcp_call *call,
                            struct error *err)
{
    static const char *const names[] = {"path", "content", "content_base64", "session"};
    return read_object(root, NAMES(names), err) &&
           read_path(pool, FIELD(root, "path"), &call->path, err) &&
           read_content(root, "content", pool, &call->text, err) &&
           (node_is_set(FIELD(root, "content_base64")) ||
            read_required(FIELD(root, "content"), err));
}

static bool may_export(const struct mcp_settings *settings, const char *path)
{
    const struct strings *globs = &settings->sample.artifacts.paths;
    for (size_t i = 0; i < globs->count; i++)
        if (glob_selects(globs->items[i], path, ENTRY_FILE))
            return true;
    return false;
}

static bool read_read_file(struct pool *pool, const struct mcp_settings *settings,
                           const struct node *root, struct mcp_call *call, struct error *err)
{
    static const char *const names[] = {"path", "offset", "session"};
    static const struct range offset_range = {UNIT_COUNT, 0, DOC_INTEGER_MAX};
    if (!read_object(root, NAMES(names), err) ||
        !read_path(pool, FIELD(root, "path"), &call->path, err) ||
        !read_quantity(FIELD(root, "offset"), &offset_range, &call->offset, err))
        return false;
    if (may_export(settings, call->path))
        return true;
    AUTO_BUF struct buf globs = {0};
    text_add_names(&globs, &settings->sample.artifacts.paths, 10);
    return fail(err, REASON_POLICY, "path: the operator lets only these leave the sandbox: %s",
                buf_text(&globs));
}

static bool read_reset(const struct node *root, struct mcp_call *call, struct error *err)
{
    static const char *const names[] = {"session", "new_session"};
    return read_object(root, NAMES(names), err) &&
           read_bool(FIELD(root, "new_session"), &call->opens_session, err);
}

static bool read_own(struct pool *pool, const struct mcp_settings *settings,
                     const struct node *root, struct mcp_call *call, struct error *err)
{
    switch (call->tool) {
    case TOOL_RUN_CODE:
        return read_run_code(root, call, err);
    case TOOL_RUN_COMMAND:
        return read_run_command(root, call, err);
    case TOOL_WRITE_FILE:
        return read_write_file(pool, root, call, err);
    case TOOL_READ_FILE:
        return read_read_file(pool, settings, root, call, err);
    default:
        return read_reset(root, call, err);
    }
}

static struct bytes copy_of(struct pool *pool, struct bytes bytes)
{
    AUTO_BUF struct buf copy = {0};
    if (!bytes.data)
        return bytes;
    buf_add(&copy, bytes.data, bytes.len);
    return buf_keep(&copy, pool);
}

bool mcp_call_read(struct pool *pool, const struct mcp_settings *settings, enum mcp_tool tool,
                   json_t *arguments, struct mcp_call *out, struct error *err)
{
    json_auto_t *none = json_object();
    const struct node root = {.value = arguments ?: none};
    struct mcp_call call = {tool};
    if (!read_own(pool, settings, &root, &call, err) ||
        !read_text(FIELD(&root, "session"), &call.handle, err) ||
        !read_bytes(FIELD(&root, "stdin"), &call.standard_input, err))
        return false;
    /* Some models fill in every argument. */
    call.handle = call.handle && *call.handle ? pool_strdup(pool, call.handle) : NULL;
    if (call.handle && call.opens_session)
        return fail(err, REASON_BAD_INPUT, "give session or new_session, not both");
    call.path = pool_strdup(pool, call.path);
    call.text = copy_of(pool, call.text);
    call.standard_input = copy_of(pool, call.standard_input);
    *out = call;
    return true;
}

/* A plain name would also select all that is in a directory of that name. */
static const char *glob_for_file(struct pool *pool, const char *path)
{
    AUTO_BUF struct buf glob = {0};
    for (const char *at = path; *at; at++) {
        if (at == path_basename(path) || strchr("*?[\\", *at))
            buf_add_char(&glob, '\\');
        buf_add_char(&glob, *at);
    }
    return buf_keep(&glob, pool).data;
}

static void select_file(struct pool *pool, const struct mcp_settings *settings, const char *path,
                        struct artifact_rules *rules)
{
    rules->paths = (struct strings){0};
    strings_add(pool, &rules->paths, glob_for_file(pool, path));
    rules->select = SELECT_ALL;
    /* A larger file would be stored, and still not reach the result. */
    rules->max_bytes = MIN(settings->sample.artifacts.max_bytes,
                           MAX(settings->policy.artifacts.max_inline_bytes, 1));
}

struct request mcp_call_request(struct pool *pool, const struct mcp_settings *settings,
                                const struct mcp_call *call, const char *session, const char *shell)
{
    struct request request = mcp_settings_request(pool, settings, session);
    request.standard_input = call->standard_input;
    if (call->tool == TOOL_RUN_CODE) {
        request.language = mcp_language_names[call->language];
        request.code = call->text;
    } else if (call->tool == TOOL_RUN_COMMAND) {
        strings_add(pool, &request.command, shell);
        strings_add(pool, &request.command, "-c");
        strings_add(pool, &request.command, call->text.data);
    } else if (call->tool == TOOL_WRITE_FILE) {
        mcp_settings_add_no_op(pool, settings, &request);
        POOL_PUSH(pool, &request.files, (struct file){call->path, call->text});
        mcp_export_nothing(&request);
    } else {
        mcp_settings_add_no_op(pool, settings, &request);
        select_file(pool, settings, call->path, &request.artifacts);
    }
    return request;
}
