#include "contract/source/path_filter.h"

#include <search.h>
#include <string.h>

#include "core/base/path.h"

static int compare_folders(const void *a, const void *b)
{
    return strcmp(((const struct folder *)a)->path, ((const struct folder *)b)->path);
}

static void leave_to_pool(void *folder)
{
    (void)folder;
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
static bool do_without_git(const struct sieve *sieve, struct git_scope *scope)
{
    *scope = (struct git_scope){.is_ignored = true};
    return !sieve->follows_git;
}

bool sieve_open(struct pool *pool, const char *root, const struct tree_filter *filter,
                struct sieve *out, struct error *err)
{
    *out = (struct sieve){.reader.pool = pool, .follows_git = filter->follows_git};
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

void sieve_close(struct sieve *sieve)
{
    tdestroy(sieve->folders, leave_to_pool);
    sieve->folders = NULL;
}

bool sieve_excludes(const struct sieve *sieve, const char *name, bool is_folder)
{
    return ignore_match(&sieve->exclude, name, is_folder) == MATCH_PLAIN;
}

static bool is_git_data(const struct folder *parent, const char *name)
{
    return parent->is_git_data || strcmp(path_basename(name), ".git") == 0;
}

static bool is_included(const struct sieve *sieve, const struct folder *parent, const char *name,
                        bool is_folder)
{
    const bool is_git = is_git_data(parent, name);
    const enum ignore_match match =
        ignore_match(is_git ? &sieve->git_include : &sieve->include, name, is_folder);
    return match == MATCH_NONE ? parent->is_included && is_git == parent->is_git_data
                               : match == MATCH_PLAIN;
}

static bool is_credential(const struct sieve *sieve, const struct folder *parent, const char *path,
                          bool is_folder)
{
    const char *name = path_beneath(path, sieve->root->path);
    return ignore_match(&sieve->credentials.certain, name, is_folder) == MATCH_PLAIN ||
           (ignore_match(&sieve->credentials.likely, name, is_folder) == MATCH_PLAIN &&
            !git_lists(&parent->git, path, is_folder));
}

enum sieve_verdict sieve_judge(const struct sieve *sieve, const struct folder *parent,
                               const char *path, bool is_folder)
{
    const char *name = path_beneath(path, sieve->root->path);
    if (sieve_excludes(sieve, name, is_folder))
        return SIEVE_EXCLUDED;
    if (!sieve->follows_git)
        return is_credential(sieve, parent, path, is_folder) ? SIEVE_CREDENTIAL : SIEVE_TAKE;
    const bool is_git = is_git_data(parent, name);
    if (is_included(sieve, parent, name, is_folder) ||
        (!is_git && git_lists(&parent->git, path, is_folder)))
        return SIEVE_TAKE;
    if (is_folder && ignore_may_match_beneath(is_git ? &sieve->git_include : &sieve->include, name))
        return SIEVE_SEARCH;
    return is_git ? SIEVE_GIT_DATA : SIEVE_IGNORED;
}

static struct folder *add_folder(struct sieve *sieve, const char *path, struct error *err)
{
    AUTO_POOL struct pool scratch = {0};
    const struct folder *parent = sieve_folder(sieve, path_dirname(&scratch, path), err);
    if (!parent)
        return NULL;
    struct folder *folder = pool_alloc(sieve->reader.pool, 1, sizeof *folder);
    folder->path = pool_strdup(sieve->reader.pool, path);
    folder->git = parent->git;
    folder->is_included = is_included(sieve, parent, path_beneath(path, sieve->root->path), true);
    folder->is_git_data = is_git_data(parent, path);
    if (!folder->is_git_data && !git_scope_enter(&sieve->reader, folder->path, &folder->git, err) &&
        !do_without_git(sieve, &folder->git))
        return NULL;
    if (!tsearch(folder, &sieve->folders, compare_folders)) {
        error_set(err, REASON_STATE, "out of memory");
        return NULL;
    }
    return folder;
}

struct folder *sieve_folder(struct sieve *sieve, const char *path, struct error *err)
{
    if (strcmp(path, sieve->root->path) == 0)
        return sieve->root;
    struct folder **known = tfind(&(struct folder){.path = path}, &sieve->folders, compare_folders);
    return known ? *known : add_folder(sieve, path, err);
}

bool sieve_judge_target(struct sieve *sieve, const char *path, bool is_folder,
                        enum sieve_verdict *out, struct error *err)
{
    const char *name = path_beneath(path, sieve->root->path);
    if (!name || *name == '\0') {
        *out = name ? SIEVE_TAKE : SIEVE_OUTSIDE;
        return true;
    }
    AUTO_POOL struct pool scratch = {0};
    const char *parent_path = path_dirname(&scratch, path);
    if (!sieve_judge_target(sieve, parent_path, true, out, err))
        return false;
    if (*out != SIEVE_TAKE && *out != SIEVE_SEARCH)
        return true;
    const struct folder *parent = sieve_folder(sieve, parent_path, err);
    if (!parent)
        return false;
    *out = sieve_judge(sieve, parent, path, is_folder);
    return true;
}
