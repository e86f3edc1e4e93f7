/* What sbx-lint and sbx-contract share: requests from flags and streams, and refusals. */
#pragma once

#include "cli/request_flags.h"
#include "contract/lint/report.h"
#include "contract/policy/watch.h"
#include "state/state.h"

/* One request on its way through a tool. */
struct submission {
    struct pool *pool;
    json_t *doc; /* NULL: the command line is all there is */
    struct request request;
    struct lint_report lint;
    struct error err;
};

struct intake {
    /* Prints the answer with intake_print, or fails, and then the request is refused. */
    bool (*answer)(struct intake *intake, struct submission *submission);
    void *context;
    bool reads_contracts; /* for another try, from the operands */
    bool hints_at_stdin;  /* where data is piped in, and nothing reads it */

    struct pool pool;
    struct request_flags flags;
    const char *policy_path;
    const char *state_path;
    enum format format;

    struct policy_watch *watch;
    const struct policy *policy; /* the top level of the version that judges the present request */
    struct pool policy_hold;
    struct state state;
    enum exit_code exit_code;
    bool is_unheard; /* the output cannot be written */
};

/* All but --format. */
void intake_add_options(struct cli *cli, struct intake *intake);
/* Parses the command line and loads the policy. On false, `exit_code` is what to exit with. */
MUST_USE bool intake_set_up(struct cli *cli, struct intake *intake, int argc, char *const argv[]);
/* Answers every request. */
void intake_run(const struct cli *cli, struct intake *intake);

/* Each raises the exit code to `code`, or to what it implies. */
void intake_print(struct intake *intake, const struct buf *text, enum exit_code code);
void intake_emit(struct intake *intake, json_t *doc, enum exit_code code);
void intake_complain(struct intake *intake, const char *message);
/* Records the refusal, and emits it. `lint` is read only if that is the reason. */
void intake_refuse(struct intake *intake, struct identity identity, const struct error *why,
                   const struct lint_report *lint);
