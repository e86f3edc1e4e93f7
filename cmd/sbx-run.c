/* sbx-run: contracts in, results out, from a sandbox on this host. */
#include <stdlib.h>

#include "backend/local/check.h"
#include "cli/runner.h"

static const char usage[] = "Usage: sbx-run [OPTION]... [CONTRACT]...\n"
                            "       sbx-run --check\n"
                            "Run each contract once in a local sandbox, and report how it ended.\n";

static const char examples[] = "  sbx-contract main.py | sbx-run | jq -r .stdout\n"
                               "  sbx-contract < requests.jsonl | sbx-run -j 4 --keep-order\n"
                               "  sbx-contract < requests.jsonl | sbx-run --preload pandas\n"
                               "  sbx-contract --dir . -- make test | sbx-run --raw\n"
                               "  sbx-run --raw <(sbx-contract --timeout 8h server.py)\n";

int main(int argc, char *argv[])
{
    static struct pool pool;
    static struct runner runner;
    struct cli cli = {&pool, usage, examples};
    bool checks = false;
    const char *cgroup = getenv("SBX_CGROUP");
    const struct cli_option options[] = {
        {"forward", NULL, "pass on contracts for a pod, do not refuse them",
         .flag = &runner.forwards},
        {"cgroup", "DIR", "make cgroups there; default: $SBX_CGROUP", .text = &cgroup},
        {"check", NULL, "try every promise on this host", .flag = &checks},
    };
    runner_start("sbx-run", &cli, &runner, options, LEN(options));

    int exit_code;
    if (!runner_set_up(&cli, &runner, argc, argv, &exit_code))
        return exit_code;
    if (checks && (cli.operands.count > 0 || runner.is_raw || runner.result_path)) {
        tool_say("--check runs no contract, so it takes no operand, --raw or --result");
        return EXIT_USAGE;
    }
    if (cgroup && *cgroup)
        strings_add(&pool, &runner.holder_options, pool_printf(&pool, "--cgroup=%s", cgroup));
    CLEANUP(local_close)
    struct local_backend backend;
    (runner.held_session ? local_open_in_holder : local_open)(&backend, &pool, runner.policy,
                                                              cgroup && *cgroup ? cgroup : NULL);
    return checks ? runner_check(&runner, &backend.base,
                                 runner.stream.warm_count ? check_warm_host : check_host)
                  : runner_run(&cli, &runner, &backend.base);
}
