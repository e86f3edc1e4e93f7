/* A step's result, as the result of a tool that a model reads. Each function returns a new one. */
#pragma once

#include "cli/mcp/call.h"

json_t *mcp_report_text(const char *text, bool is_error);

/* `notice` is what else the model must know of its session, or NULL. */
json_t *mcp_report(const struct mcp_settings *settings, const struct mcp_call *call,
                   const json_t *result, const char *notice);

bool mcp_has_succeeded(const json_t *result);
/* The string under `key`, with any NUL in it. Empty if there is none. */
struct bytes mcp_member(const json_t *object, const char *key);
