#include "contract/source/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <string.h>

#include "contract/source/credential_names.h"
#include "contract/source/refuse.h"
#include "core/base/path.h"
#include "core/os/fd.h"

/* Data does not depend on git's files. If they cannot be read, all of it counts as ignored. */
static bool do_without_git(const struct path_filter *filter, struct git_scope *scope)
{
    *scope = (struct git_scope){.is_ignored = true};
    return !filter->follows_git;
}

static bool filter_open(struct pool *pool, const char *root, const struct tree_filter *filter,
                        struct path_filter *out, struct error *err)
{
    *out = (struct path_filter){root, .reader = {pool, err}, .follows_git = filter->follows_git};
    for (size_t i = 0; i < filter->include.count; i++) {
        const char *pattern = filter->include.items[i];
        ignore_add_argument(pool, &out->include, pattern);
        if (*pattern == '!' || strstr(pool_printf(pool, "/%s/", pattern), "/.git/"))
            ignore_add_argument(pool, &out->git_include, pattern);
    }
    for (size_t i = 0; i < filter->exclude.count; i++)
        ignore_add_argument(pool, &out->exclude, filter->exclude.items[i]);
    if (!out->follows_git) {
        ignore_add_lines(pool, &out->credentials, bytes_of(version_control_names));
        ignore_add_lines(pool, &out->credentials, bytes_of(credential_names));
        ignore_add_lines(pool, &out->likely_credentials, bytes_of(likely_credential_names));
    }
    out->top = (struct filtered_dir){root};
    return git_scope_open(&out->reader, root, &out->top.git) || do_without_git(out, &out->top.git);
}

static bool is_git_data(const struct filtered_dir *parent, const char *name)
{
    return parent->is_git_data || strcmp(path_basename(name), ".git") == 0;
}

static bool is_included(const struct path_filter *filter, const struct filtered_dir *parent,
                        const char *name, bool is_dir)
{
    const bool is_git = is_git_data(parent, name);
    const enum ignore_match match =
        ignore_match(is_git ? &filter->git_include : &filter->include, name, is_dir);
    return match == MATCH_NONE ? parent->is_included && is_git == parent->is_git_data
                               : match == MATCH_PLAIN;
}

static bool is_credential(const struct path_filter *filter, const struct filtered_dir *parent,
                          const char *path, const char *name, bool is_dir)
{
    return ignore_match(&filter->credentials, name, is_dir) == MATCH_PLAIN ||
           (ignore_match(&filter->likely_credentials, name, is_dir) == MATCH_PLAIN &&
            !git_lists(&parent->git, path, is_dir));
}

/* `path` is an entry of `parent`. */
static enum filter_verdict filter_judge(const struct path_filter *filter,
                                        const struct filtered_dir *parent, const char *path,
                                        bool is_dir)
{
    const char *name = path_beneath(path, filter->root);
    if (ignore_match(&filter->exclude, name, is_dir) == MATCH_PLAIN)
        return FILTER_EXCLUDED;
    if (!filter->follows_git)
        return is_credential(filter, parent, path, name, is_dir) ? FILTER_CREDENTIAL : FILTER_TAKE;
    const bool is_git = is_git_data(parent, name);
    if (is_included(filter, parent, name, is_dir) ||
        (!is_git && git_lists(&parent->git, path, is_dir)))
        return FILTER_TAKE;
    if (is_dir && ignore_may_match_beneath(is_git ? &filter->git_include : &filter->include, name))
        return FILTER_SEARCH;
    return is_git ? FILTER_EXCLUDED : FILTER_IGNORED;
}

static int compare_dirs(const void *a, const void *b)
{
    return strcmp(((const struct filtered_dir *)a)->path, ((const struct filtered_dir *)b)->path);
}

/* The pool owns the directories, but not the tree's own nodes. */
static void leave_to_pool(void *dir)
{
    (void)dir;
}

/* The root, or a directory beneath it. NULL on failure. */
static const struct filtered_dir *filter_dir(struct path_filter *filter, const char *path)
{
    if (strcmp(path, filter->root) == 0)
        return &filter->top;
    struct filtered_dir **known = tfind(&(struct filtered_dir){path}, &filter->dirs, compare_dirs);
    if (known)
        return *known;

    struct pool *pool = filter->reader.pool;
    const struct filtered_dir *parent = filter_dir(filter, path_dirname(pool, path));
    if (!parent)
        return NULL;
    struct filtered_dir *dir = pool_alloc(pool, 1, sizeof *dir);
    dir->path = pool_strdup(pool, path);
    dir->git = parent->git;
    dir->is_included = is_included(filter, parent, path_beneath(path, filter->root), true);
    dir->is_git_data = is_git_data(parent, path);
    if (!dir->is_git_data && !git_scope_enter(&filter->reader, dir->path, &dir->git) &&
        !do_without_git(filter, &dir->git))
        return NULL;
    (void)tsearch(dir, &filter->dirs, compare_dirs); /* if this fails, it is only read again */
    return dir;
}

bool filter_judge_target(struct path_filter *filter, const char *path, bool is_dir,
                         enum filter_verdict *out)
{
    const char *name = path_beneath(path, filter->root);
    if (!name || *name == '\0') {
        *out = name ? FILTER_TAKE : FILTER_EXCLUDED;
        return true;
    }
    AUTO_POOL struct pool scratch = {0};
    const char *parent_path = path_dirname(&scratch, path);
    if (!filter_judge_target(filter, parent_path, true, out))
        return false;
    if (*out != FILTER_TAKE && *out != FILTER_SEARCH)
        return true;
    const struct filtered_dir *parent = filter_dir(filter, parent_path);
    if (!parent)
        return false;
    *out = filter_judge(filter, parent, path, is_dir);
    return true;
}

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
    return walk_refuse(walk, entry, "cannot read it: %s; make it readable", strerror(errno));
}

bool walk_check_path(const char *name, struct error *err)
{
    size_t depth = 1;
    for (const char *c = name; *c; c++)
        depth += *c == '/';
    if (strlen(name) > FILES_PATH_MAX)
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
        if (++walk->entries > walk->entries_max)
            return walk_refuse(
                walk, dir,
                "the walk exceeds the limit of %zu entries here; name a smaller directory",
                walk->entries_max);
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
    tdestroy(walk->filter.dirs, leave_to_pool);
    return ok;
}
