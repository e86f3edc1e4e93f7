/* A credential plugin as a process. Unlike a command of the policy (core/os/command.h), it may talk
 * to someone at the terminal, and what it says on stderr is the best explanation of its failure. */
#pragma once

#include "backend/kube/config.h"
#include "backend/kube/wait.h"

/* Appends what it printed, if it ends with code 0. */
MUST_USE bool plugin_process_run(const struct kube_plugin *plugin, const struct strings *env,
                                 bool is_interactive, const struct wait_limit *wait,
                                 struct buf *output, struct error *err);
