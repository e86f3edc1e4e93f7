/* Who is at the other end of a Unix socket in the state directory. */
#pragma once

#include <stdbool.h>

/* A sandbox that was shown that directory could connect too, with an ordinary runner's uid. But it
 * has a user namespace of its own. A peer that cannot be looked at counts as one. */
bool peer_is_in_sandbox(int socket);
