/* Decides which paths of a directory are taken. It goes by where a file really is, so that no link
 * changes the answer. Paths here are absolute and free of links, unless said otherwise. */
#pragma once

#include "contract/source/git.h"
#include "contract/source/tree.h"

struct filtered_dir {
    const char *path;
    struct git_scope git;
    bool is_included;
    bool is_git_data; /* it is a .git, or lies in one */
};

struct path_filter {
    const char *root;
    struct git_reader reader;
    bool follows_git;
    struct ignore_rules include;
    struct ignore_rules git_include; /* those that spell ".git", which no wildcard takes */
    struct ignore_rules exclude;
    struct ignore_rules credentials;
    struct ignore_rules likely_credentials;
    struct filtered_dir top;
    void *dirs; /* a tsearch(3) tree, so that each ignore file is read once */
};

enum filter_verdict {
    FILTER_TAKE,
    FILTER_SEARCH, /* an ignored directory, in which something may be included */
    FILTER_IGNORED,
    FILTER_EXCLUDED, /* by --exclude, or it is in a .git or outside the root */
    FILTER_CREDENTIAL,
};

/* Later failures are in `err` too. */
MUST_USE bool filter_open(struct pool *pool, const char *root, const struct tree_filter *filter,
                          struct path_filter *out, struct error *err);
void filter_close(struct path_filter *filter);

/* `path` is an entry of `parent`. */
enum filter_verdict filter_judge(const struct path_filter *filter,
                                 const struct filtered_dir *parent, const char *path, bool is_dir);

/* Judges any path, by way of each directory that leads to it. */
MUST_USE bool filter_judge_target(struct path_filter *filter, const char *path, bool is_dir,
                                  enum filter_verdict *out);

/* The root, or a directory beneath it. NULL on failure. */
const struct filtered_dir *filter_dir(struct path_filter *filter, const char *path);
