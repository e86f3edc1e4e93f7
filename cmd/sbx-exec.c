/* sbx-exec: runs one command in a sandbox on this host, as env(1) would run it outside. */
#include <signal.h>

#include "cli/exec/run.h"
#include "cli/raw.h"

static const char usage[] = "Usage: sbx-exec [OPTION]... [--] COMMAND [ARG]...\n"
                            "Run a command in a sandbox, with this terminal and its exit code.\n";

static const char examples[] =
    "  sbx-exec -- python3 tool.py\n"
    "  sbx-exec --workdir . -- make test\n"
    "  sbx-exec --workdir . --diff fix.patch -- python3 agent.py\n"
    "  sbx-exec --workdir . --apply --secret API_KEY@api.example.com -- my-agent\n";

int main(int argc, char *argv[])
{
    static struct pool pool;
    static struct exec_settings settings;
    struct cli cli = {&pool, usage, examples, .takes_command = true};
    tool_start("sbx-exec");
    doc_init();
    exec_settings_add_options(&cli, &settings);
    const enum cli_outcome outcome = cli_parse(&cli, argc, argv);
    if (outcome != CLI_PROCEED)
        return outcome == CLI_ANSWERED ? EXIT_WELL : RAW_EXIT_SBX;
    if (cli.after_dashes.count == 0) {
        tool_say("give a command, as in: sbx-exec --workdir . -- make test");
        return RAW_EXIT_SBX;
    }
    struct error err;
    if (!exec_settings_load(&pool, &settings, &cli.after_dashes, &err)) {
        tool_say("%s", err.message);
        return RAW_EXIT_SBX;
    }
    bool was_interrupted = false;
    const int exit_code = exec_run(&pool, &settings, &was_interrupted);
    /* A shell leaves its loop only if the command has died of Ctrl-C. */
    if (was_interrupted && exit_code == RAW_EXIT_SIGNAL + SIGINT &&
        signal(SIGINT, SIG_DFL) != SIG_ERR)
        (void)raise(SIGINT);
    return exit_code;
}
