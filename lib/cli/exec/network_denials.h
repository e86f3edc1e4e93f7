/* Prints each denial of the network once, with the option that would allow it. That is when it
 * happens, unless stderr is a terminal: the program may be drawing there, so they wait for the end.
 */
#pragma once

#include "contract/policy/policy.h"

struct network_denials {
    const struct policy *policy;
    struct pool pool;
    struct strings keys; /* what makes each line a different denial */
    struct strings lines;
    size_t printed;
    bool waits;
};

void network_denials_begin(struct network_denials *denials, const struct policy *policy);
/* Prints those that are left. */
void network_denials_end(struct network_denials *denials);
