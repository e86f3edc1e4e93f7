#include "cli/mcp/describe.h"

#include "cli/mcp/call.h"
#include "core/base/text.h"

enum { NAMED_MAX = 20 };

const char mcp_instructions[] =
    "A sandboxed code interpreter. Variables, files and background processes last from call to "
    "call. The sandbox has a file system of its own, with the working directory /workspace, and "
    "cannot see the user's files. The description of run_code says what is installed and allowed.";

struct subject {
    const struct mcp_settings *settings;
    const struct mcp_inventory *inventory;
    bool with_handles;
};

static bool has_language(const struct subject *subject, enum mcp_language language)
{
    static const char *const interpreters[MCP_COMMAND] = {NULL, "node", "bash"};
    const struct mcp_settings *settings = subject->settings;
    return settings->allows[language] &&
           (!interpreters[language] || !subject->inventory->is_known ||
            policy_runtime(&settings->policy, mcp_language_names[language])->has_own_command ||
            mcp_has_program(subject->inventory, interpreters[language]));
}

static void add_names(struct buf *out, const char *before, const struct strings *names)
{
    if (names->count == 0)
        return;
    buf_add_text(out, before);
    for (size_t i = 0; i < MIN(names->count, NAMED_MAX); i++)
        buf_printf(out, "%s%s", i ? ", " : "", names->items[i]);
    if (names->count > NAMED_MAX)
        buf_printf(out, " and %zu more", names->count - NAMED_MAX);
}

static void add_found(struct buf *out, const char *before, struct names names, uint64_t found)
{
    for (size_t i = 0; i < names.count; i++) {
        if (found & UINT64_C(1) << i) {
            buf_printf(out, "%s%s", before, names.items[i]);
            before = ", ";
        }
    }
    buf_add_text(out, found ? "." : "");
}

static void add_packages(struct buf *out, const struct subject *subject)
{
    const struct mcp_inventory *inventory = subject->inventory;
    const struct strings *installed = &subject->settings->flags.request.install;
    if (inventory->is_known)
        buf_printf(out, "\nPython is %s, with its standard library%s", inventory->python_version,
                   inventory->modules ? "" : " and none of the usual data packages.");
    add_found(out, " and these modules, among others: ", mcp_notable_modules, inventory->modules);
    add_names(out, " Also installed: ", installed);
    buf_printf(out, "%s You cannot install more.", installed->count > 0 ? "." : "");
}

static void add_files(struct buf *out, const struct subject *subject)
{
    AUTO_POOL struct pool pool = {0};
    const struct request *flags = &subject->settings->flags.request;
    struct strings inputs = {0};
    for (size_t i = 0; i < flags->inputs.count; i++)
        if (flags->inputs.items[i].kind != FILE_DIR)
            strings_add(&pool, &inputs, flags->inputs.items[i].path);
    buf_add_text(out, "\nThe working directory is /workspace. ");
    if (flags->artifacts.paths.count > 0)
        add_names(out, "Only files that match these are passed on: ", &flags->artifacts.paths);
    else
        buf_add_text(out, "Save files for the user in out/ there");
    buf_add_text(out, ". New files are listed in the result, and new PNG, JPEG, GIF and WebP "
                      "images are shown to you, as is a figure after plt.show()");
    add_names(out, ". These read-only inputs are there: ", &inputs);
    buf_add_char(out, '.');
}

static void add_limits(struct buf *out, const struct limits *limits)
{
    buf_printf(out,
               "\nA call is interrupted after %s, and its variables stay. Output past %sB is cut "
               "in the middle. The sandbox has %sB of memory, which files also use, and a call "
               "may add %sB of files.",
               limit_format(limits, LIMIT_WALL_CLOCK).text, limit_format(limits, LIMIT_OUTPUT).text,
               limit_format(limits, LIMIT_MEMORY).text,
               limit_format(limits, LIMIT_WORKSPACE_BYTES).text);
}

static bool has_network(const struct mcp_settings *settings)
{
    return settings->sample.network == NETWORK_CAPABILITIES;
}

static void add_http(struct buf *out, const struct policy *policy, const struct http_rules *http)
{
    add_names(out, "\n- ", &http->hosts);
    add_names(out, ", with the methods ", &http->methods);
    add_names(out, ", on the paths ", &http->paths);
    if (http->allows_websocket)
        buf_add_text(out, ", also over WebSocket");
    const struct credential *credential =
        http->credential ? policy_credential(policy, http->credential) : NULL;
    if (credential && credential->env)
        buf_printf(out, "; the environment variable %s stands for its credential during one call",
                   credential->env);
}

static void add_grants(struct buf *out, const struct mcp_settings *settings)
{
    const struct authority *authority = &settings->authority;
    buf_add_text(out,
                 has_network(settings) ? "\nThe network reaches only:" : "\nThere is no network.");
    for (size_t i = 0; i < authority->grants.count; i++) {
        const struct capability *grant = &authority->grants.items[i];
        if (grant->kind == CAPABILITY_HTTP)
            add_http(out, &settings->policy, &grant->http);
        if (grant->kind == CAPABILITY_CIDR)
            add_names(out, "\n- ", &grant->cidr.cidrs);
    }
    for (size_t i = 0; i < authority->grants.count; i++)
        if (authority->grants.items[i].kind == CAPABILITY_DATA)
            buf_printf(out, "\nRead-only data is at %s.", authority->grants.items[i].data.path);
}

static void add_lint(struct buf *out, const struct mcp_settings *settings)
{
    const struct strings *waived = &settings->sample.waive;
    const enum severity *severities = settings->policy.lint.severities;
    static const struct {
        enum lint_class class;
        const char *advice;
    } rules[] = {{CLASS_SHELL_ESCAPE, "Code that starts other programs is refused."},
                 {CLASS_DYNAMIC_CODE, "Code that uses eval or exec is refused."}};
    for (size_t i = 0; i < LEN(rules); i++)
        if (!strings_have(waived, class_names[rules[i].class]) &&
            severities[rules[i].class] != SEVERITY_WARN)
            buf_printf(out, "\n%s", rules[i].advice);
}

static void add_sandbox(struct buf *out, const struct subject *subject)
{
    add_packages(out, subject);
    add_files(out, subject);
    add_limits(out, &subject->settings->sample.limits);
    add_grants(out, subject->settings);
}

static json_t *add_argument(json_t *schema, const char *name, const char *type, const char *help)
{
    json_t *argument = put_object(json_object_get(schema, "properties"), name);
    put_text(argument, "type", type);
    put_text(argument, "description", help);
    return argument;
}

static void add_required(json_t *schema, const char *name, const char *help)
{
    add_argument(schema, name, "string", help);
    json_array_append_new(json_object_get(schema, "required") ?: put_array(schema, "required"),
                          json_string(name));
}

static void describe_run_code(const struct subject *subject, struct buf *text, json_t *schema)
{
    AUTO_POOL struct pool pool = {0};
    struct strings languages = {0};
    for (enum mcp_language language = 0; language < MCP_COMMAND; language++)
        if (has_language(subject, language))
            strings_add(&pool, &languages, mcp_language_names[language]);
    buf_add_text(text, "Run code in a sandbox, as in a notebook: ");
    text_add_choices(text, languages.items, languages.count);
    buf_add_text(text, ". Variables, imports, files and background processes last from call to "
                       "call, though nothing runs between calls. You get what the code prints, "
                       "and the value of its last expression. Top-level await works.");
    add_sandbox(text, subject);
    add_lint(text, subject->settings);

    add_required(schema, "code", "The code to run.");
    const bool has_default = subject->settings->allows[MCP_PYTHON];
    const char *help = has_default ? "The default is python." : "The code's language.";
    if (!has_default)
        add_required(schema, "language", help);
    put_strings(add_argument(schema, "language", "string", help), "enum", &languages);
    add_argument(schema, "stdin", "string", "What the code reads as its standard input.");
}

static void describe_run_command(const struct subject *subject, struct buf *text, json_t *schema)
{
    buf_add_text(text, "Run a command line in the sandbox, and get its output and exit code. Each "
                       "call has a new shell that starts in /workspace.");
    if (mcp_tool_is_offered(subject->settings, TOOL_RUN_CODE))
        buf_add_text(text, " The files, the limits and the network are those of run_code.");
    else
        add_sandbox(text, subject);
    add_found(text, " These programs are among those installed: ", mcp_notable_programs,
              subject->inventory->programs);
    add_required(schema, "command", "Such as: ls -l | head");
    add_argument(schema, "stdin", "string", "What the command reads as its standard input.");
}

static void describe_write_file(struct buf *text, json_t *schema)
{
    buf_add_text(text, "Create or replace a file in the sandbox's /workspace, with the directories "
                       "that lead to it. Give content, or content_base64 for a binary file.");
    add_required(schema, "path", "Relative to /workspace, such as data/sales.csv.");
    add_argument(schema, "content", "string", "The file's text.");
    add_argument(schema, "content_base64", "string", "The file's bytes, in base64.");
}

static void describe_read_file(const struct subject *subject, struct buf *text, json_t *schema)
{
    buf_printf(text,
               "Read a text file in the sandbox's /workspace, %sB at a time, or look at a PNG, "
               "JPEG, GIF or WebP image there. The file is inspected first, and is withheld if it "
               "holds a secret or could run code. For any other kind of file, use code.",
               quantity_format(mcp_settings_text_max(subject->settings), UNIT_BYTES).text);
    add_required(schema, "path", "Relative to /workspace, such as out/report.md.");
    put_integer(add_argument(schema, "offset", "integer", "The byte to start at, in a long text."),
                "minimum", 0);
}

static void describe_reset(const struct subject *subject, struct buf *text, json_t *schema)
{
    buf_add_text(text, "Start again with a new sandbox. This deletes all variables, background "
                       "processes and files, and cannot be undone.");
    if (!subject->with_handles)
        return;
    const struct session_policy *policy = &subject->settings->policy.sessions;
    buf_printf(text,
               "\nCalls that name no session share the default one. With new_session, this tool "
               "deletes nothing, and returns the handle of a separate, empty session. A handle "
               "is valid until you reset its session or the server ends. Without calls, a session "
               "keeps its variables for %s and its files for %s.",
               quantity_format(policy->idle_timeout_ms, UNIT_MILLISECONDS).text,
               quantity_format(policy->ttl_ms, UNIT_MILLISECONDS).text);
    add_argument(schema, "new_session", "boolean", "Open a separate session instead.");
}

static void put_hints(json_t *hints, const struct subject *subject, enum mcp_tool tool)
{
    const bool runs_program = tool == TOOL_RUN_CODE || tool == TOOL_RUN_COMMAND;
    put(hints, "readOnlyHint", json_boolean(tool == TOOL_READ_FILE));
    put(hints, "idempotentHint", json_boolean(tool == TOOL_READ_FILE || tool == TOOL_WRITE_FILE));
    put(hints, "openWorldHint", json_boolean(runs_program && has_network(subject->settings)));
}

static void describe(const struct subject *subject, enum mcp_tool tool, json_t *entry)
{
    static const char *const titles[TOOL_COUNT] = {"Run code", "Run a command", "Write a file",
                                                   "Read a file", "Reset the sandbox"};
    AUTO_BUF struct buf text = {0};
    json_t *schema = json_object();
    put_text(schema, "type", "object");
    put_object(schema, "properties");
    if (tool == TOOL_RUN_CODE)
        describe_run_code(subject, &text, schema);
    else if (tool == TOOL_RUN_COMMAND)
        describe_run_command(subject, &text, schema);
    else if (tool == TOOL_WRITE_FILE)
        describe_write_file(&text, schema);
    else if (tool == TOOL_READ_FILE)
        describe_read_file(subject, &text, schema);
    else
        describe_reset(subject, &text, schema);
    if (subject->with_handles)
        add_argument(schema, "session", "string",
                     "A handle from reset. Leave it out to use the default session.");
    put(schema, "additionalProperties", json_false());

    put_text(entry, "name", mcp_tool_names[tool]);
    put_text(entry, "title", titles[tool]);
    put_text(entry, "description", buf_text(&text));
    put(entry, "inputSchema", schema);
    put_hints(put_object(entry, "annotations"), subject, tool);
}

json_t *mcp_describe_tools(const struct mcp_settings *settings,
                           const struct mcp_inventory *inventory, bool with_handles)
{
    const struct subject subject = {settings, inventory,
                                    with_handles && settings->max_sessions > 1};
    json_t *result = json_object();
    json_t *tools = put_array(result, "tools");
    for (enum mcp_tool tool = 0; tool < TOOL_COUNT; tool++)
        if (mcp_tool_is_offered(settings, tool))
            describe(&subject, tool, append_object(tools));
    return result;
}
