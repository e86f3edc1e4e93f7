/* sbx-mcp: a live session as the tools of a Model Context Protocol server. */
#include <unistd.h>

#include "cli/mcp/server.h"

static const char usage[] =
    "Usage: sbx-mcp [OPTION]...\n"
    "Give an MCP client a sandboxed code interpreter, over standard input and output.\n";

static const char examples[] = "  sbx-mcp\n"
                               "  sbx-mcp --timeout 2m --memory 2Gi --input sales.csv\n"
                               "  sbx-mcp --session q1 --capability http.read:weather\n";

int main(int argc, char *argv[])
{
    static struct pool pool;
    static struct mcp_settings settings;
    struct cli cli = {&pool, usage, examples};
    tool_start("sbx-mcp");
    doc_init();
    mcp_settings_add_options(&cli, &settings);
    const enum cli_outcome outcome = cli_parse(&cli, argc, argv);
    if (outcome != CLI_PROCEED)
        return outcome == CLI_ANSWERED ? EXIT_WELL : EXIT_USAGE;
    if (cli.operands.count + cli.after_dashes.count > 0) {
        tool_say("no operand is taken; to give the sandbox a file, use --input FILE");
        return EXIT_USAGE;
    }

    struct error err;
    if (!mcp_settings_load_policy(&pool, &settings, &err) ||
        !mcp_settings_settle(&pool, &settings, &err)) {
        tool_say("%s", err.message);
        return (int)status_exit_code(reason_status(err.reason), err.reason);
    }
    if (isatty(STDIN_FILENO))
        tool_say("waiting for an MCP client's messages; man sbx-mcp shows how to configure one");
    return (int)mcp_serve(&settings);
}
