/* A call of a tool: its arguments, read strictly, and the request that it becomes. */
#pragma once

#include "cli/mcp/settings.h"

enum mcp_tool {
    TOOL_RUN_CODE,
    TOOL_RUN_COMMAND,
    TOOL_WRITE_FILE,
    TOOL_READ_FILE,
    TOOL_RESET,
    TOOL_COUNT
};

extern const char *const mcp_tool_names[TOOL_COUNT];

/* All that a model can say. */
struct mcp_call {
    enum mcp_tool tool;
    const char *handle; /* of a session; NULL: the default one */
    enum mcp_language language;
    struct bytes text; /* the code, the command, or the file's content */
    struct bytes standard_input;
    const char *path; /* within the workspace */
    int64_t offset;
    bool opens_session;
};

bool mcp_tool_is_offered(const struct mcp_settings *settings, enum mcp_tool tool);

/* `arguments` may be NULL. `out` borrows nothing from it. */
MUST_USE bool mcp_call_read(struct pool *pool, const struct mcp_settings *settings,
                            enum mcp_tool tool, json_t *arguments, struct mcp_call *out,
                            struct error *err);

/* For any tool but reset. `shell` runs a command line. */
struct request mcp_call_request(struct pool *pool, const struct mcp_settings *settings,
                                const struct mcp_call *call, const char *session,
                                const char *shell);
