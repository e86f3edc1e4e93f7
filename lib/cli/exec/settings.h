/* The command line of sbx-exec, and the policy and the request that it amounts to. */
#pragma once

#include "cli/change_flags.h"
#include "cli/request_flags.h"
#include "contract/policy/additions.h"
#include "contract/policy/watch.h"
#include "run/lifecycle/artifacts.h"

struct exec_settings {
    struct request_flags flags;
    const char *workdir; /* absolute and without links, once it is loaded; or NULL */
    struct strings hide;
    struct strings show;
    struct strings reads;
    struct strings hosts;
    struct strings secrets;
    struct strings mirrors;

    const char *policy_path;
    const char *state_path;
    const char *result_path;
    const char *key_path;
    const char *cgroup;
    struct artifact_options artifacts;
    struct change_flags changes;

    struct policy_additions additions;
    struct policy_watch *watch;
    struct policy policy; /* the tenant's, with the additions and the defaults of sbx-exec */
};

void exec_settings_add_options(struct cli *cli, struct exec_settings *settings);
/* Sets the policy, and the request of `flags`. */
MUST_USE bool exec_settings_load(struct pool *pool, struct exec_settings *settings,
                                 const struct strings *command, struct error *err);

/* The word of `command` that names its script, or NULL. */
const char **exec_find_script(const struct strings *command);

/* Each turns some options into additions, and asks for their capabilities. */
MUST_USE bool exec_add_mounts(struct pool *pool, struct exec_settings *settings, struct error *err);
MUST_USE bool exec_add_mirrors(struct pool *pool, struct exec_settings *settings,
                               struct error *err);
MUST_USE bool exec_add_network(struct pool *pool, struct exec_settings *settings,
                               struct error *err);
/* Where the command is a Python, pip runs in that one, so that native code fits it. */
void exec_choose_installer(struct pool *pool, const struct exec_settings *settings,
                           struct policy *policy);
