/* sbx-run --check: tries each promise on this host, with real sandboxes. */
#pragma once

#include "backend/local/local.h"
#include "core/base/format.h"

/* Appends the report to `out`, and returns whether contracts can run here. */
bool check_host(struct backend *backend, const char *state_path, enum format format,
                struct buf *out);
/* The same, and then the probes again on forked and on warm starts. */
bool check_warm_host(struct backend *backend, const char *state_path, enum format format,
                     struct buf *out);
