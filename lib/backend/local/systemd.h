/* Asking systemd for a scope. libsystemd is loaded only then, so other starts do not pay for it. */
#pragma once

#include "core/base/error.h"

/* Moves this process into a new scope whose cgroup is delegated to it, and which goes with its last
 * process. `socket` is a manager's own, so no session bus is needed. `slice` may be NULL. */
MUST_USE bool systemd_enter_scope(const char *socket, const char *name, const char *slice,
                                  struct error *err);
