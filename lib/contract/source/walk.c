#include "contract/source/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "contract/source/refuse.h"
#include "core/base/path.h"
#include "core/os/fd.h"

bool walk_fail_on(struct tree_walk *walk, const struct walk_entry *entry)
{
    AUTO_POOL struct pool pool = {0};
    struct error *err = walk->err;
    if (*entry->name)
        error_set(err, err->reason, "%s, or leave it out with --exclude", err->message);
    return fail_at_path(err, path_join(&pool, walk->host_dir, entry->name));
}

bool walk_fail_to_read(struct tree_walk *walk, const struct walk_entry *entry)
{
    error_set(walk->err, REASON_BAD_INPUT, "cannot read it: %s; make it readable", strerror(errno));
    return walk_fail_on(walk, entry);
}

bool walk_check_path(const char *path, struct error *err)
{
    size_t depth = 1;
    for (const char *c = path; *c; c++)
        depth += *c == '/';
    if (strlen(path) > FILES_PATH_MAX)
        return fail(err, REASON_BAD_INPUT,
                    "the path is longer than the limit of %d bytes; shorten it", FILES_PATH_MAX);
    if (depth > FILES_DEPTH_MAX)
        return fail(err, REASON_BAD_INPUT,
                    "the path is deeper than the limit of %d levels; move it up", FILES_DEPTH_MAX);
    return true;
}

static bool visit_child(struct tree_walk *walk, const struct walk_entry *dir,
                        struct walk_entry child)
{
    AUTO_POOL struct pool pool = {0};
    child.real = path_join(&pool, dir->real, child.base);
    child.name = path_join(&pool, dir->name, child.base);
    if (fstatat(child.parent_fd, child.base, &child.status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT || walk_fail_to_read(walk, &child); /* gone since it was listed */
    child.verdict =
        filter_judge(&walk->filter, child.parent, child.real, S_ISDIR(child.status.st_mode));
    return walk->visit(walk, &child);
}

bool walk_into(struct tree_walk *walk, const struct walk_entry *dir)
{
    if (!walk_check_path(dir->name, walk->err))
        return walk_fail_on(walk, dir);
    const struct filtered_dir *filtered = filter_dir(&walk->filter, dir->real);
    if (!filtered)
        return false;

    AUTO_POOL struct pool pool = {0};
    AUTO_DIR DIR *listing = dir_open_at(dir->parent_fd, dir->base);
    struct strings names = {0};
    for (const char *name; listing && (name = dir_next(listing));) {
        if (++walk->entries > walk->entries_max) {
            error_set(walk->err, REASON_BAD_INPUT,
                      "the walk exceeds the limit of %zu entries here; name a smaller directory",
                      walk->entries_max);
            return walk_fail_on(walk, dir);
        }
        strings_add(&pool, &names, pool_strdup(&pool, name));
    }
    if (!listing || errno != 0)
        return walk_fail_to_read(walk, dir);
    strings_sort(&names); /* so that the same directory always gives the same error */
    for (size_t i = 0; i < names.count; i++)
        if (!visit_child(walk, dir,
                         (struct walk_entry){dirfd(listing), names.items[i], .parent = filtered}))
            return false;
    return true;
}

bool walk_root(struct tree_walk *walk, const struct tree_filter *filter)
{
    AUTO_POOL struct pool pool = {0};
    const char *real = path_resolve(&pool, walk->host_dir);
    AUTO_FD int fd = real ? open(real, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    struct walk_entry root = {fd, ".", real, "", .verdict = FILTER_TAKE};
    if (fd < 0 || fstat(fd, &root.status) < 0)
        return refuse_errno(walk->err, walk->host_dir, "cannot read it as a directory");
    const bool ok =
        filter_open(&pool, real, filter, &walk->filter, walk->err) && walk->visit(walk, &root);
    filter_close(&walk->filter);
    return ok;
}
