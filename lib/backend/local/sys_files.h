/* A sandbox's /sys, where libraries look up the CPUs and how much memory there is. */
#pragma once

#include "backend/local/view.h"

/* The files that hold the limit lead here, since it differs from run to run. */
#define MEMORY_LIMIT_FILE LIMITS_DIRECTORY "/memory.max"

/* Adds files and links to `out`, with absolute paths. */
void sys_files_collect(struct pool *pool, int64_t cpu_count, struct files *out);
