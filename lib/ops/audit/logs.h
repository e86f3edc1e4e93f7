/* The logs that sbx-audit is asked about: state directories of any user, and their archives. */
#pragma once

#include "core/base/list.h"
#include "state/state.h"

/* Each directory once, with the logs that an archive holds in place of the archive. With none
 * `named` it is the one that the environment names; a NULL path is the user's default. */
struct strings logs_list(struct pool *pool, const struct strings *named);

struct log {
    struct state state;
    const char *real_path; /* absolute, and through no link */
    bool is_own;           /* if not, it is shared or an archive, and has only records to read */
    bool is_archive;
};

/* Root becomes the directory's owner for good, so each log needs a process of its own. */
MUST_USE bool log_open(struct pool *pool, const char *path, struct log *out, struct error *err);
