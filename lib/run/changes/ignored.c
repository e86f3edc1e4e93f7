#include "run/changes/ignored.h"

#include "core/base/text.h"

static const struct known_index *index_of(struct ignore_reader *reader,
                                          const struct git_scope *scope)
{
    for (size_t i = 0; i < reader->indexes.count; i++)
        if (is_same_text(reader->indexes.items[i].top, scope->repo.top))
            return &reader->indexes.items[i];
    struct pool *pool = reader->git.pool;
    struct known_index known = {scope->repo.top};
    if (!git_index_read(&reader->git, git_path_from(pool, scope->repo.own_dir, "index"),
                        scope->config.uses_sha256, "", &known.index))
        known = (struct known_index){known.top, .is_unreadable = true};
    POOL_PUSH(pool, &reader->indexes, known);
    return &reader->indexes.items[reader->indexes.count - 1];
}

static bool lists(struct ignore_reader *reader, struct git_scope scope, const char *path,
                  bool is_dir, bool may_be_tracked)
{
    const bool answer = git_lists(&scope, path, is_dir);
    if (answer || !scope.repo.own_dir)
        return answer;
    const struct known_index *known = index_of(reader, &scope);
    scope.index = known->index;
    return known->is_unreadable ? may_be_tracked : git_lists(&scope, path, is_dir);
}

bool git_lists_before(struct ignore_reader *reader, const struct ignore_scope *scope,
                      const char *path, bool is_dir)
{
    return lists(reader, scope->before, path, is_dir, true);
}

bool git_lists_after(struct ignore_reader *reader, const struct ignore_scope *scope,
                     const char *path, bool is_dir)
{
    struct git_scope after = scope->before;
    after.rules = scope->rules_after;
    after.is_ignored = scope->is_ignored_after;
    return lists(reader, after, path, is_dir, false);
}

struct ignore_scope ignore_scope_open(struct ignore_reader *reader, struct pool *pool,
                                      const char *dir)
{
    *reader = (struct ignore_reader){{pool, &reader->trouble}};
    struct ignore_scope scope = {0};
    (void)!git_scope_open_rules(&reader->git, dir, &scope.before);
    scope.rules_after = scope.before.inherited;
    return scope;
}

struct ignore_scope ignore_scope_enter(struct ignore_reader *reader,
                                       const struct ignore_scope *parent, const char *dir,
                                       bool is_on_host)
{
    struct ignore_scope scope = *parent;
    struct git_scope *before = &scope.before;
    scope.is_ignored_after |= ignore_match(scope.rules_after, dir, true) == MATCH_PLAIN;
    if (!is_on_host)
        return scope;
    /* A submodule is entered even if a pattern matches it. */
    if (before->repo.own_dir && !git_lists(before, dir, true))
        before->index = index_of(reader, before)->index;
    (void)!git_scope_enter(&reader->git, pool_strdup(reader->git.pool, dir), before);
    if (before->top_len != parent->before.top_len)
        scope = (struct ignore_scope){*before, before->inherited};
    return scope;
}
