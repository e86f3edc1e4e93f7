/* The proxy holds credentials and reads what hostile code sends, so it keeps only what its job
 * needs: its sockets, threads, and the files for names, authorities and libraries. */
#pragma once

#include "core/base/error.h"

/* Before any secret arrives: no core, no tracing, no stray descriptor. */
MUST_USE bool lockdown_hide(struct error *err);

/* Before the first thread and the first connection. */
MUST_USE bool lockdown_confine(struct error *err);
