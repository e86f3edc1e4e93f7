/* What sbx-exec says on stderr after a run, beyond what `sbx-run --raw` does. */
#pragma once

#include "cli/exec/settings.h"

/* Returns the exit code, which may be another than `exit_code`. */
int exec_report(const struct exec_settings *settings, const json_t *result, int exit_code);
