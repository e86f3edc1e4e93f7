/* sbx-lint --scan: each file on its own, and one in memory at a time. */
#pragma once

#include "cli/intake.h"
#include "contract/lint/print.h"

/* `paths` are files, directories, or "-" for standard input. */
void scan_paths(struct intake *intake, struct printer *printer, const struct strings *paths);
