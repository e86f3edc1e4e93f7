#include "contract/source/visit.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "contract/source/load.h"
#include "contract/source/path_filter.h"
#include "contract/source/refuse.h"
#include "core/base/path.h"
#include "core/os/fd.h"

struct tour {
    const char *host_dir; /* as the user wrote it */
    const struct visitor *visitor;
    struct path_filter filter;
};

static bool visit_dir(struct tour *tour, const char *name);

static bool report_errno(const struct visitor *visitor, const char *path)
{
    struct error err;
    (void)refuse_errno(&err, path, "cannot read it");
    return visitor->trouble(visitor->context, &err);
}

static const char *shown_path(struct pool *pool, const struct tour *tour, const char *name)
{
    return *name && strcmp(tour->host_dir, ".") == 0 ? name : path_join(pool, tour->host_dir, name);
}

static bool visit_entry(struct tour *tour, const struct dir *parent, const char *name)
{
    AUTO_POOL struct pool pool = {0};
    const char *real = path_join(&pool, tour->filter.root->path, name);
    const char *shown = shown_path(&pool, tour, name);
    struct stat status;
    if (lstat(real, &status) < 0)
        return errno == ENOENT || report_errno(tour->visitor, shown);
    const bool is_dir = S_ISDIR(status.st_mode);
    if (filter_excludes(&tour->filter, name, is_dir))
        return true;
    enum filter_verdict verdict = filter_judge(&tour->filter, parent, real, is_dir);
    if (verdict != FILTER_TAKE && verdict != FILTER_SEARCH)
        return true;
    if (is_dir)
        return visit_dir(tour, name);
    bool is_file =
        (!S_ISLNK(status.st_mode) || stat(real, &status) == 0) && S_ISREG(status.st_mode);
    return !is_file || tour->visitor->file(tour->visitor->context, shown);
}

static bool list_names(struct pool *pool, const char *real, struct strings *out)
{
    AUTO_DIR DIR *dir = dir_open_at(AT_FDCWD, real);
    for (const char *name; dir && (name = dir_next(dir));)
        strings_add(pool, out, pool_strdup(pool, name));
    return dir && errno == 0;
}

/* `name` starts at the root. */
static bool visit_dir(struct tour *tour, const char *name)
{
    AUTO_POOL struct pool pool = {0};
    const struct visitor *visitor = tour->visitor;
    const char *real = path_join(&pool, tour->filter.root->path, name);
    struct error err;
    if (!load_check_path(name, &err)) {
        error_prefix_path(&err, shown_path(&pool, tour, name));
        return visitor->trouble(visitor->context, &err);
    }
    struct strings names = {0};
    if (!list_names(&pool, real, &names))
        return report_errno(visitor, shown_path(&pool, tour, name));
    const struct dir *dir = filter_dir(&tour->filter, real, &err);
    if (!dir)
        return visitor->trouble(visitor->context, &err);
    strings_sort(&names);
    for (size_t i = 0; i < names.count; i++)
        if (!visit_entry(tour, dir, path_join(&pool, name, names.items[i])))
            return false;
    return true;
}

bool tree_visit(const char *host_dir, const struct tree_filter *filter,
                const struct visitor *visitor)
{
    AUTO_POOL struct pool pool = {0};
    const char *root = path_resolve(&pool, host_dir);
    if (!root)
        return report_errno(visitor, host_dir);
    struct tour tour = {host_dir, visitor};
    struct error err;
    bool goes_on = filter_open(&pool, root, filter, &tour.filter, &err)
                       ? visit_dir(&tour, "")
                       : visitor->trouble(visitor->context, &err);
    filter_close(&tour.filter);
    return goes_on;
}
