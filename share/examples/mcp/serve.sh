#!/usr/bin/env bash
# The command to give an MCP client. The server gets a copy of this directory, and no network.
# A contract runs once, so each start seals a new one. As an argument, it leaves stdin to the server.
# A command is not linted. As an entrypoint, the SDK would need --waive dynamic-code.
exec sbx-run --raw <(sbx-contract --timeout 8h --dir "$(dirname "$0")" --include /node_modules \
    -- node server.mjs)
