/* The server's one loop, on standard input and output. */
#pragma once

#include "cli/mcp/settings.h"

/* Until the input has ended and all of it is answered, the output is closed, or a signal comes. */
enum exit_code mcp_serve(struct mcp_settings *settings);
