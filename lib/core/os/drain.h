/* A graceful stop. The first SIGTERM begins the drain, in which nothing new starts. A second one,
 * or the end of its time, cancels as SIGTERM otherwise does. */
#pragma once

#include "core/base/error.h"

/* Call after cancel_install, and before there are threads. */
MUST_USE bool drain_install(int64_t duration_ms, struct error *err);

bool drain_has_begun(void);
/* Readable once it has begun. -1 without drain_install. */
int drain_fd(void);
