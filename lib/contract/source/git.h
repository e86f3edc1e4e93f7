/* What `git ls-files --cached --others --exclude-standard` would list, without running git: a
 * foreign .git can make it run anything. Paths here are absolute and free of links. */
#pragma once

#include "contract/source/git_repo.h"
#include "contract/source/ignore.h"

/* What git knows inside one directory. Zeroed, it lists everything. */
struct git_scope {
    const struct ignore_rules *rules;
    struct git_index index;
    size_t top_len;    /* how much of a path names the top of the repository */
    bool is_ignored;   /* then only what is tracked is listed */
    bool defers_index; /* `index` stays empty, for the caller to read if it needs it */
    const struct ignore_rules *inherited; /* `rules`, less the directory's own .gitignore */
    struct git_repo repo;
    struct git_config config;
};

/* The scope of a directory that the user named, which therefore is never ignored itself. */
MUST_USE bool git_scope_open(struct git_reader *reader, const char *dir, struct git_scope *out);

/* The same with `defers_index`. */
MUST_USE bool git_scope_open_rules(struct git_reader *reader, const char *dir,
                                   struct git_scope *out);

/* Turns the scope of the parent of `dir` into that of `dir`. */
MUST_USE bool git_scope_enter(struct git_reader *reader, const char *dir, struct git_scope *scope);

/* Whether git lists `path`, an entry of the scope's directory, or may list something beneath it. */
bool git_lists(const struct git_scope *scope, const char *path, bool is_dir);
