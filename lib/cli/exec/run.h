/* Seals the contract of sbx-exec, and runs it. */
#pragma once

#include "cli/exec/settings.h"

/* Returns the exit code. `was_interrupted` tells whether SIGINT ended the program. */
int exec_run(struct pool *pool, struct exec_settings *settings, bool *was_interrupted);
