/* What git ignores in a working directory, before the run and after it. The index is read only once
 * a pattern matches, since it is as large as the repository. Paths are absolute. */
#pragma once

#include "contract/source/git.h"

/* A larger one is not heeded, since each name is matched against all of it. */
#define PROGRAM_GITIGNORE_BYTES_MAX (256 * KIB)

struct known_index {
    const char *top;
    struct git_index index;
    bool is_unreadable;
};

struct ignore_reader {
    struct git_reader git;
    struct error trouble; /* with the last file that could not be read, and so ignores nothing */
    struct {
        struct known_index *items;
        size_t count;
    } indexes;
};

struct ignore_scope {
    struct git_scope before;
    const struct ignore_rules *rules_after;
    bool is_ignored_after;
};

/* After each of these two, give the scope the .gitignore that the directory has now. */
struct ignore_scope ignore_scope_open(struct ignore_reader *reader, struct pool *pool,
                                      const char *dir);
struct ignore_scope ignore_scope_enter(struct ignore_reader *reader,
                                       const struct ignore_scope *parent, const char *dir,
                                       bool is_on_host);

/* As git_lists. */
bool git_lists_before(struct ignore_reader *reader, const struct ignore_scope *scope,
                      const char *path, bool is_dir);
bool git_lists_after(struct ignore_reader *reader, const struct ignore_scope *scope,
                     const char *path, bool is_dir);
