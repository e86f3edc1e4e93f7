/* What a program changed in its directory, from the end of its run to a patch, and back to the
 * host. sbx-changes(7) describes it. */
#pragma once

#include "run/changes/diff_file.h"
#include "run/job/backend.h"

struct change_options {
    struct diff_file *diff; /* or NULL */
    bool applies;           /* only for a working directory */
};

struct changes;

/* While the sandbox is dead but still there, or live and frozen. NULL if none are wanted. */
struct changes *changes_gather(struct sandbox *sandbox, const struct job *job,
                               const struct change_options *options);
/* Once it is gone and the artifacts are delivered: judges, saves and applies them, and tells the
 * result. Takes NULL. */
void changes_deliver(struct changes *changes, const struct job *job);
