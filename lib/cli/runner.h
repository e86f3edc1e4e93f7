/* The command line and the set-up that every runner has. */
#pragma once

#include "cli/change_flags.h"
#include "cli/options.h"
#include "cli/workers.h"
#include "run/live/holder_message.h"

struct runner {
    struct stream_options stream;
    bool is_raw;
    bool forwards;
    int64_t drain_ms; /* 0: SIGTERM cancels at once */
    int64_t keep_ms;  /* for a failed run's sandbox */
    const char *result_path;
    const char *policy_path;
    const char *state_path;
    struct artifact_options artifacts;
    struct change_flags changes;
    struct strings holder_options; /* those that choose the back end, with their values */
    struct strings preload;
    bool asks_for_warm;       /* on the command line, and not only in the policy */
    const char *held_session; /* set only in a holder, which reads no contracts */
    struct holder_message holder_setup;

    struct policy_watch *watch;
    const struct policy *policy; /* as it was at the start */
    struct backend *backend;     /* while it answers contracts */
};

/* Call first. Starts the tool, with the options of every runner and then its own. */
void runner_start(const char *name, struct cli *cli, struct runner *runner,
                  const struct cli_option own[], size_t own_count);

/* Parses the command line and loads the policy. If it returns false, exit with `exit_code`. */
MUST_USE bool runner_set_up(struct cli *cli, struct runner *runner, int argc, char *const argv[],
                            int *exit_code);

/* Answers every document of the operands, and returns the exit code. */
int runner_run(struct cli *cli, struct runner *runner, struct backend *backend);

/* Appends its report to `out`, and returns whether contracts can run. */
typedef bool backend_check(struct backend *backend, const char *state_path, enum format format,
                           struct buf *out);
/* Prints the report, and returns the exit code. */
int runner_check(const struct runner *runner, struct backend *backend, backend_check *check);
