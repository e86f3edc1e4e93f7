/* What a process gives up before it meets hostile input. Failures are false with errno set, and
 * nothing here allocates. */
#pragma once

#include <sys/resource.h>

#include "core/base/macros.h"

enum { NOBODY_ID = 65534 };

/* Lowers both the soft and the hard limit, and never raises the hard one. */
MUST_USE bool privilege_lower_limit(int resource, rlim_t most);
/* Whatever number a user namespace gives it. */
bool privilege_is_host_root(void);
/* Fails if root cannot become nobody. Only a uid 0 that stands for an ordinary user of the host,
 * in a user namespace that has no nobody, stays that user. */
MUST_USE bool privilege_leave_root(void);
/* Every capability, and the means to gain one. */
MUST_USE bool privilege_drop(void);
