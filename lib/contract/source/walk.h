/* Walks a directory, and reads what the filter lets through. */
#pragma once

#include "contract/source/path_filter.h"

/* Ignored entries count too. */
enum { WALK_ENTRIES_MAX = 1000000 };

struct walk {
    const char *host_dir; /* as the user wrote it, for messages */
    const char *prefix;
    int root_fd;
    struct path_filter *filter;
    struct pool *pool; /* for the files */
    struct tree_tally *tally;
    struct files files;
    size_t entries;
    struct error *err;
};

MUST_USE bool walk_root(struct walk *walk);
