/* Looks a few paths up in an index, and marks them as `git update-index --assume-unchanged` does.
 */
#pragma once

#include "contract/source/git_repo.h"

struct git_lookup {
    const char *path; /* of a file or a directory */
    const char *file; /* NULL: it is marked in any case; else only if this has other content */
    bool is_tracked;  /* it, or something beneath it */
    bool is_marked;
};

struct git_lookups {
    struct git_lookup *items;
    size_t count;
};

/* If it marks any, `marked` gets the whole new index. The file does not change. */
MUST_USE bool git_index_look_up(struct git_reader *reader, const char *path, bool uses_sha256,
                                struct git_lookups *lookups, struct buf *marked);
