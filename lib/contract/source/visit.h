/* Names the files beneath a directory without reading them or stopping at a bad one. */
#pragma once

#include "contract/source/tree.h"

struct tree_visitor {
    void *context;
    /* Each returns whether to go on. */
    bool (*file)(void *context, const char *path);
    bool (*trouble)(void *context, const struct error *err);
};

/* In order of name. Visits regular files and links to them, and follows no link to a directory.
 * Returns false if the visitor did. */
bool tree_visit(const char *host_dir, const struct tree_filter *filter,
                const struct tree_visitor *visitor);
