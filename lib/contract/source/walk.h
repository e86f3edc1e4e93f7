/* Goes through a directory in order of name, and decides which entries are taken. That goes by
 * where a file really is, so no link changes it. A `path` or a `root` here is absolute and free of
 * links. */
#pragma once

#include <sys/stat.h>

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

/* Open it through its parent's descriptor and never through a link, so that a swap during the walk
 * cannot lead outside. */
struct walk_entry {
    int parent_fd;
    const char *base; /* its name there */
    const char *real; /* where it is: absolute, and free of links */
    const char *name; /* from the root */
    const struct filtered_dir *parent;
    enum filter_verdict verdict;
    struct stat status;
};

struct tree_walk {
    const char *host_dir; /* as the user wrote it, for messages */
    bool (*visit)(struct tree_walk *walk, const struct walk_entry *entry); /* false ends the walk */
    void *context;
    struct error *err;
    size_t entries_max; /* ignored ones count too */

    size_t entries;
    struct path_filter filter;
};

/* Visits the root. To go deeper, `visit` calls walk_into. */
MUST_USE bool walk_root(struct tree_walk *walk, const struct tree_filter *filter);
MUST_USE bool walk_into(struct tree_walk *walk, const struct walk_entry *dir);

/* Judges any path, by way of each directory that leads to it. A failure is in the walk's error. */
MUST_USE bool filter_judge_target(struct path_filter *filter, const char *path, bool is_dir,
                                  enum filter_verdict *out);

/* Completes the error in `walk` with the entry's name and the fix that all of them have. */
bool walk_fail_on(struct tree_walk *walk, const struct walk_entry *entry);
#define walk_refuse(walk, entry, ...) \
    (error_set((walk)->err, REASON_BAD_INPUT, __VA_ARGS__), walk_fail_on(walk, entry))
/* With errno as the cause. */
bool walk_fail_to_read(struct tree_walk *walk, const struct walk_entry *entry);

/* Whether `name` can be that of a file in a workspace. The error does not name it. */
MUST_USE bool walk_check_path(const char *name, struct error *err);
