/* Which of the files that may be hidden git tracks. git would take a hidden one for deleted, so the
 * program gets a copy of the index in which it is assumed unchanged. */
#pragma once

#include "backend/local/workdir/search.h"

struct suspect {
    const char *path; /* in the first overlay */
    bool is_certain;  /* if not, it is shown where git has the same content anyway */
    bool is_tracked;  /* for a directory: anything in it is */
    bool is_shown;
};

struct suspects {
    struct suspect *items;
    size_t count;
};

/* Sets the last two of each, and adds each index that needs a copy to the mask. */
void tracked_look_up(struct pool *pool, const struct workdir *workdir, struct suspects *suspects,
                     struct mask_outcome *out);
