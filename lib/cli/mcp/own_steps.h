/* The two steps that the server runs by itself. Both are ordinary contracts, and bind no name. */
#pragma once

#include "cli/mcp/settings.h"

/* What is installed in the sandbox. It holds only names from our own tables, and digits, so nothing
 * in a sandbox can put words into a tool's description. */
struct mcp_inventory {
    bool is_known;
    char python_version[16];
    uint64_t modules;  /* a bit for each of mcp_notable_modules */
    uint64_t programs; /* and of mcp_notable_programs */
};

extern const struct names mcp_notable_modules;
extern const struct names mcp_notable_programs;

bool mcp_has_program(const struct mcp_inventory *inventory, const char *name);

/* A session's first step: it brings the operator's inputs and packages, and takes the inventory. */
struct request mcp_set_up_request(struct pool *pool, const struct mcp_settings *settings,
                                  const char *session);
/* From what that step printed. */
struct mcp_inventory mcp_inventory_read(struct bytes output);

/* None, if there is nothing to import ahead. */
struct strings mcp_preload_modules(struct pool *pool, const struct mcp_settings *settings,
                                   const struct mcp_inventory *inventory);
/* The step prints a line for each module that it could not import. */
struct request mcp_preload_request(struct pool *pool, const struct mcp_settings *settings,
                                   const struct strings *modules, const char *session);
