/* Decides which paths of a folder are taken. It goes by where a file really is, so that no link
 * changes the answer. Paths here are absolute and free of links, unless said otherwise. */
#pragma once

#include "contract/source/credentials.h"
#include "contract/source/git.h"
#include "contract/source/tree.h"

struct folder {
    const char *path;
    struct git_scope git;
    bool is_included;
    bool is_git_data; /* it is a .git, or lies in one */
};

struct sieve {
    struct git_reader reader;
    bool follows_git;
    struct ignore_rules include;
    struct ignore_rules git_include; /* those that spell ".git", which no wildcard takes */
    struct ignore_rules exclude;
    struct credential_rules credentials;
    struct folder *root;
    void *folders; /* a tsearch(3) tree, so that each ignore file is read once */
};

enum sieve_verdict {
    SIEVE_TAKE,
    SIEVE_SEARCH, /* an ignored folder, in which something may be included */
    SIEVE_IGNORED,
    SIEVE_EXCLUDED,
    SIEVE_GIT_DATA,
    SIEVE_CREDENTIAL,
    SIEVE_OUTSIDE,
};

MUST_USE bool sieve_open(struct pool *pool, const char *root, const struct tree_filter *filter,
                         struct sieve *out, struct error *err);
void sieve_close(struct sieve *sieve);

/* `path` is an entry of `parent`. */
enum sieve_verdict sieve_judge(const struct sieve *sieve, const struct folder *parent,
                               const char *path, bool is_folder);

/* Judges any path, by way of each folder that leads to it. */
MUST_USE bool sieve_judge_target(struct sieve *sieve, const char *path, bool is_folder,
                                 enum sieve_verdict *out, struct error *err);

/* Whether --exclude matches `name`, which starts at the root. */
bool sieve_excludes(const struct sieve *sieve, const char *name, bool is_folder);

/* The root, or a folder beneath it. NULL on failure. */
struct folder *sieve_folder(struct sieve *sieve, const char *path, struct error *err);
