/* What a model is told of the tools, and of the sandbox behind them. */
#pragma once

#include "cli/mcp/own_steps.h"

extern const char mcp_instructions[];

/* The result of tools/list. `with_handles` is for the stateless protocol, in which one server may
 * have several conversations. */
json_t *mcp_describe_tools(const struct mcp_settings *settings,
                           const struct mcp_inventory *inventory, bool with_handles);
