/* What a live sandbox, which holds a session's stored files, needs in order to hold a merge. */
#pragma once

#include "run/session/merge.h"

struct difference {
    struct strings removals; /* each with all that is beneath it */
    struct files files;
    struct files inputs;
};

/* `kept` is in the order of an archive. If it `is_behind` the sandbox, a file that the contract
 * gives is sent although `kept` has the same. */
struct difference session_difference(struct pool *pool, const struct files *kept,
                                     const struct merge *merge, bool is_behind);
