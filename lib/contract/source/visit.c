#include "contract/source/visit.h"

#include <string.h>

#include "contract/source/walk.h"
#include "core/base/path.h"

/* The walk's error stays REASON_NONE where it was the visitor that ended it. */
static bool report_trouble(struct tree_walk *walk)
{
    const struct tree_visitor *visitor = walk->context;
    const struct error err = *walk->err;
    walk->err->reason = REASON_NONE;
    return err.reason != REASON_NONE && visitor->trouble(visitor->context, &err);
}

static bool visit(struct tree_walk *walk, const struct walk_entry *entry)
{
    const struct tree_visitor *visitor = walk->context;
    struct stat status = entry->status;
    if (entry->verdict != FILTER_TAKE && entry->verdict != FILTER_SEARCH)
        return true;
    if (S_ISDIR(status.st_mode))
        return walk_into(walk, entry) || report_trouble(walk);
    if ((S_ISLNK(status.st_mode) && stat(entry->real, &status) < 0) || !S_ISREG(status.st_mode))
        return true;
    AUTO_POOL struct pool pool = {0};
    const char *dir = strcmp(walk->host_dir, ".") == 0 ? "" : walk->host_dir;
    return visitor->file(visitor->context, path_join(&pool, dir, entry->name));
}

bool tree_visit(const char *host_dir, const struct tree_filter *filter,
                const struct tree_visitor *visitor)
{
    struct tree_visitor context = *visitor;
    struct tree_walk walk = {host_dir, visit, &context, &(struct error){0}, SIZE_MAX};
    return walk_root(&walk, filter) || report_trouble(&walk);
}
