#include "contract/source/path_filter.h"

#include <search.h>
#include <string.h>

#include "core/base/path.h"

static int compare_dirs(const void *a, const void *b)
{
    return strcmp(((const struct dir *)a)->path, ((const struct dir *)b)->path);
}

static void leave_to_pool(void *dir)
{
    (void)dir;
}

static struct strings patterns_for_git(struct pool *pool, const struct strings *patterns)
{
    struct strings chosen = {0};
    for (size_t i = 0; i < patterns->count; i++)
        if (*patterns->items[i] == '!' ||
            strstr(pool_printf(pool, "/%s/", patterns->items[i]), "/.git/"))
            strings_add(pool, &chosen, patterns->items[i]);
    return chosen;
}

/* Data does not depend on git's files. If they cannot be read, all of it counts as ignored. */
static bool do_without_git(const struct path_filter *filter, struct git_scope *scope)
{
    *scope = (struct git_scope){.is_ignored = true};
    return !filter->follows_git;
}

bool filter_open(struct pool *pool, const char *root, const struct tree_filter *filter,
                 struct path_filter *out, struct error *err)
{
    *out = (struct path_filter){.reader.pool = pool, .follows_git = filter->follows_git};
    const struct strings for_git = patterns_for_git(pool, &filter->include);
    ignore_add_arguments(pool, &out->include, &filter->include);
    ignore_add_arguments(pool, &out->git_include, &for_git);
    ignore_add_arguments(pool, &out->exclude, &filter->exclude);
    if (!out->follows_git)
        out->credentials = credential_rules_new(pool);
    out->root = pool_alloc(pool, 1, sizeof *out->root);
    out->root->path = root;
    return git_scope_open(&out->reader, root, &out->root->git, err) ||
           do_without_git(out, &out->root->git);
}

void filter_close(struct path_filter *filter)
{
    tdestroy(filter->dirs, leave_to_pool);
    filter->dirs = NULL;
}

bool filter_excludes(const struct path_filter *filter, const char *name, bool is_dir)
{
    return ignore_match(&filter->exclude, name, is_dir) == MATCH_PLAIN;
}

static bool is_git_data(const struct dir *parent, const char *name)
{
    return parent->is_git_data || strcmp(path_basename(name), ".git") == 0;
}

static bool is_included(const struct path_filter *filter, const struct dir *parent,
                        const char *name, bool is_dir)
{
    const bool is_git = is_git_data(parent, name);
    const enum ignore_match match =
        ignore_match(is_git ? &filter->git_include : &filter->include, name, is_dir);
    return match == MATCH_NONE ? parent->is_included && is_git == parent->is_git_data
                               : match == MATCH_PLAIN;
}

static bool is_credential(const struct path_filter *filter, const struct dir *parent,
                          const char *path, bool is_dir)
{
    const char *name = path_beneath(path, filter->root->path);
    return ignore_match(&filter->credentials.certain, name, is_dir) == MATCH_PLAIN ||
           (ignore_match(&filter->credentials.likely, name, is_dir) == MATCH_PLAIN &&
            !git_lists(&parent->git, path, is_dir));
}

enum filter_verdict filter_judge(const struct path_filter *filter, const struct dir *parent,
                                 const char *path, bool is_dir)
{
    const char *name = path_beneath(path, filter->root->path);
    if (filter_excludes(filter, name, is_dir))
        return FILTER_EXCLUDED;
    if (!filter->follows_git)
        return is_credential(filter, parent, path, is_dir) ? FILTER_CREDENTIAL : FILTER_TAKE;
    const bool is_git = is_git_data(parent, name);
    if (is_included(filter, parent, name, is_dir) ||
        (!is_git && git_lists(&parent->git, path, is_dir)))
        return FILTER_TAKE;
    if (is_dir && ignore_may_match_beneath(is_git ? &filter->git_include : &filter->include, name))
        return FILTER_SEARCH;
    return is_git ? FILTER_GIT_DATA : FILTER_IGNORED;
}

static struct dir *add_dir(struct path_filter *filter, const char *path, struct error *err)
{
    AUTO_POOL struct pool scratch = {0};
    const struct dir *parent = filter_dir(filter, path_dirname(&scratch, path), err);
    if (!parent)
        return NULL;
    struct dir *dir = pool_alloc(filter->reader.pool, 1, sizeof *dir);
    dir->path = pool_strdup(filter->reader.pool, path);
    dir->git = parent->git;
    dir->is_included = is_included(filter, parent, path_beneath(path, filter->root->path), true);
    dir->is_git_data = is_git_data(parent, path);
    if (!dir->is_git_data && !git_scope_enter(&filter->reader, dir->path, &dir->git, err) &&
        !do_without_git(filter, &dir->git))
        return NULL;
    if (!tsearch(dir, &filter->dirs, compare_dirs)) {
        error_set(err, REASON_STATE, "out of memory");
        return NULL;
    }
    return dir;
}

struct dir *filter_dir(struct path_filter *filter, const char *path, struct error *err)
{
    if (strcmp(path, filter->root->path) == 0)
        return filter->root;
    struct dir **known = tfind(&(struct dir){.path = path}, &filter->dirs, compare_dirs);
    return known ? *known : add_dir(filter, path, err);
}

bool filter_judge_target(struct path_filter *filter, const char *path, bool is_dir,
                         enum filter_verdict *out, struct error *err)
{
    const char *name = path_beneath(path, filter->root->path);
    if (!name || *name == '\0') {
        *out = name ? FILTER_TAKE : FILTER_OUTSIDE;
        return true;
    }
    AUTO_POOL struct pool scratch = {0};
    const char *parent_path = path_dirname(&scratch, path);
    if (!filter_judge_target(filter, parent_path, true, out, err))
        return false;
    if (*out != FILTER_TAKE && *out != FILTER_SEARCH)
        return true;
    const struct dir *parent = filter_dir(filter, parent_path, err);
    if (!parent)
        return false;
    *out = filter_judge(filter, parent, path, is_dir);
    return true;
}
