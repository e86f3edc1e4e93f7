#include "contract/source/git.h"

#include <string.h>

#include "contract/source/refuse.h"
#include "core/base/path.h"
#include "core/base/text.h"

enum { RULE_COST = 160 }; /* memory for one rule, beside its text */

static size_t len_with_slash(const char *dir)
{
    return strlen(dir) + !ends_with(dir, "/");
}

/* Puts the rules in the file at `path`, which apply in `dir`, before those of the scope. */
static bool push_rules(struct git_reader *reader, const char *path, enum git_links links,
                       const char *dir, struct git_scope *scope)
{
    AUTO_BUF struct buf text = {0};
    if (!git_file_read(reader, path, links, GIT_TEXT_BYTES_MAX, &text))
        return false;
    if (text.len == 0)
        return true;
    const char *flaw = ignore_file_flaw(buf_bytes(&text));
    if (flaw)
        return refuse(reader->err, path, "cannot tell what it ignores: %s", flaw);
    scope->rules =
        ignore_rules_push(reader->pool, scope->rules, len_with_slash(dir), buf_bytes(&text));
    return git_spend(reader, scope->rules->count * RULE_COST, path);
}

static bool push_gitignore(struct git_reader *reader, const char *dir, struct git_scope *scope)
{
    AUTO_POOL struct pool pool = {0};
    scope->inherited = scope->rules;
    return push_rules(reader, path_join(&pool, dir, ".gitignore"), SKIP_LINK, dir, scope);
}

/* The scope at the top of `repo`, which knows of the tracked paths beneath `wanted`. Without a
 * directory of git's, it is the scope just after `git init`. */
static bool open_repo(struct git_reader *reader, const struct git_repo *repo, const char *wanted,
                      struct git_scope *scope)
{
    AUTO_POOL struct pool pool = {0};
    const char *shared_config = git_path_from(&pool, repo->common_dir, "config");
    const char *own_config = git_path_from(&pool, repo->own_dir, "config.worktree");
    const char *exclude = git_path_from(&pool, repo->common_dir, "info/exclude");
    const char *index = git_path_from(&pool, repo->own_dir, "index");
    struct git_config *config = &scope->config;
    *scope = (struct git_scope){
        .top_len = len_with_slash(repo->top), .defers_index = scope->defers_index, .repo = *repo};
    return git_config_read_users(reader, config) &&
           git_config_read(reader, shared_config, config) &&
           git_config_read(reader, own_config, config) &&
           push_rules(reader, git_path_from(&pool, repo->top, config->excludes_file), FOLLOW_LINK,
                      repo->top, scope) &&
           push_rules(reader, exclude, FOLLOW_LINK, repo->top, scope) &&
           push_gitignore(reader, repo->top, scope) &&
           (scope->defers_index ||
            git_index_read(reader, index, config->uses_sha256, wanted, &scope->index));
}

static bool is_ignored(const struct git_scope *scope, const char *path, bool is_dir)
{
    return scope->is_ignored || ignore_match(scope->rules, path, is_dir) == MATCH_PLAIN;
}

static bool is_submodule(const struct git_scope *scope, const char *path)
{
    const struct git_entry *entry = git_index_find(&scope->index, path + scope->top_len);
    return entry && entry->is_submodule;
}

bool git_scope_enter(struct git_reader *reader, const char *dir, struct git_scope *scope)
{
    scope->is_ignored = is_ignored(scope, dir, true) && !is_submodule(scope, dir);
    if (scope->is_ignored)
        return true;
    /* A directory with tracked files belongs to their repository, even if it has a .git too. */
    struct git_repo repo = {0};
    if (!git_index_has_beneath(&scope->index, dir + scope->top_len) &&
        !git_repo_at(reader, dir, &repo))
        return false;
    return repo.top ? open_repo(reader, &repo, "", scope) : push_gitignore(reader, dir, scope);
}

static bool open_scope(struct git_reader *reader, const char *dir, struct git_scope *out)
{
    struct git_repo repo;
    if (!git_repo_around(reader, dir, &repo))
        return false;
    if (!repo.top)
        repo.top = dir;
    if (!open_repo(reader, &repo, path_beneath(dir, repo.top), out))
        return false;
    for (size_t len = out->top_len; len < strlen(dir); len++) {
        len += strcspn(dir + len, "/");
        if (!git_scope_enter(reader, pool_strndup(reader->pool, dir, len), out))
            return false;
    }
    if (!out->is_ignored)
        return true;
    out->is_ignored = false;
    out->rules = NULL;
    return push_gitignore(reader, dir, out);
}

bool git_scope_open(struct git_reader *reader, const char *dir, struct git_scope *out)
{
    *out = (struct git_scope){0};
    return open_scope(reader, dir, out);
}

bool git_scope_open_rules(struct git_reader *reader, const char *dir, struct git_scope *out)
{
    *out = (struct git_scope){.defers_index = true};
    return open_scope(reader, dir, out);
}

bool git_lists(const struct git_scope *scope, const char *path, bool is_dir)
{
    if (!is_ignored(scope, path, is_dir))
        return true;
    const char *tracked = path + scope->top_len;
    return is_dir ? is_submodule(scope, path) || git_index_has_beneath(&scope->index, tracked)
                  : git_index_find(&scope->index, tracked) != NULL;
}
