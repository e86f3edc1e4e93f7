/* What a helper gives up before it reads hostile bytes. Failures are false with errno set. */
#pragma once

#include <sys/resource.h>

#include "base/macros.h"

MUST_USE bool privilege_lower_limit(int resource, rlim_t most);
/* Root stays root only where it may be no one else, as in a user namespace that maps one id. */
MUST_USE bool privilege_leave_root(void);
/* Every capability, and the means to gain one. */
MUST_USE bool privilege_drop(void);
