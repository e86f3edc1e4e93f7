/* Goes through a directory in order of name, and asks the filter about each entry. */
#pragma once

#include <sys/stat.h>

#include "contract/source/path_filter.h"

/* Open it through its parent's descriptor and never through a link, so that a swap during the walk
 * cannot lead outside. */
struct walk_entry {
    int parent_fd;
    const char *base; /* its name there */
    const char *real; /* where it is: absolute, and free of links */
    const char *name; /* from the root */
    const struct filtered_dir *parent;
    enum filter_verdict verdict;
    struct stat status;
};

struct tree_walk {
    const char *host_dir; /* as the user wrote it, for messages */
    bool (*visit)(struct tree_walk *walk, const struct walk_entry *entry); /* false ends the walk */
    void *context;
    struct error *err;
    size_t entries_max; /* ignored ones count too */

    size_t entries;
    struct path_filter filter;
};

/* Visits the root. To go deeper, `visit` calls walk_into. */
MUST_USE bool walk_root(struct tree_walk *walk, const struct tree_filter *filter);
MUST_USE bool walk_into(struct tree_walk *walk, const struct walk_entry *dir);

/* Completes the error in `walk` with the entry's name and the fix that all of them have. */
bool walk_fail_on(struct tree_walk *walk, const struct walk_entry *entry);
/* The same, for errno. */
bool walk_fail_to_read(struct tree_walk *walk, const struct walk_entry *entry);

/* Whether `path` can name a file in a workspace. The error does not name it. */
MUST_USE bool walk_check_path(const char *path, struct error *err);
