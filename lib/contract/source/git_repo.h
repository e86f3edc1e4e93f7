/* Where a repository keeps its files: gitrepository-layout(5). */
#pragma once

#include "contract/source/git_file.h"

struct git_repo {
    const char *top;        /* of the working tree; NULL: there is no repository */
    const char *own_dir;    /* holds the index */
    const char *common_dir; /* holds what linked worktrees share: config and info/exclude */
};

/* The repository whose top is `dir`. As for git, a .git that leads nowhere makes none. */
MUST_USE bool git_repo_at(struct git_reader *reader, const char *dir, struct git_repo *out,
                          struct error *err);

/* The nearest repository at or above the real path `dir`, on the same file system. */
MUST_USE bool git_repo_around(struct git_reader *reader, const char *dir, struct git_repo *out,
                              struct error *err);

/* `path` if it is absolute, else `path` in `base`. NULL if either is. */
const char *git_path_from(struct pool *pool, const char *base, const char *path);
