/* Paths as text. */
#pragma once

#include "core/base/pool.h"

const char *path_basename(const char *path);
const char *path_dirname(struct pool *pool, const char *path);
const char *path_join(struct pool *pool, const char *dir, const char *name);

/* What follows `dir` in `path`: "" for the same path, NULL if it is not beneath. */
const char *path_beneath(const char *path, const char *dir);

/* realpath(3), kept in the pool. NULL with errno set. */
const char *path_resolve(struct pool *pool, const char *path);

/* The value of an environment variable that holds an absolute path, else NULL. */
const char *path_from_env(const char *variable);

/* `name` in an XDG base directory: $variable, else $HOME/home_default. NULL if neither is set. */
const char *path_xdg(struct pool *pool, const char *variable, const char *home_default,
                     const char *name);

/* One of sbx's private programs, found from where the tool itself really is. NULL if absent. */
const char *path_of_helper(struct pool *pool, const char *name);

/* Matches as gitignore(5) does: * ? and [] within a component, and ** for any number of them. */
bool path_matches(const char *pattern, const char *path);
