/* Seals the contract of sbx-exec, and runs it. */
#pragma once

#include "cli/exec/settings.h"

/* Returns the exit code. */
int exec_run(struct pool *pool, struct exec_settings *settings);
