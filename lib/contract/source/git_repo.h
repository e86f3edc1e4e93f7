/* Finds and reads the files of gitrepository-layout(5). They may be anything, since a repository
 * can come from a stranger. */
#pragma once

#include "core/base/buf.h"
#include "core/base/error.h"
#include "core/base/list.h"

#define GIT_TEXT_BYTES_MAX (4 * MIB) /* an ignore file, or a configuration */
#define GIT_INDEX_BYTES_MAX (256 * MIB)
#define GIT_TOTAL_BYTES_MAX (512 * MIB) /* all of them, and what is made of them */

struct git_reader {
    struct pool *pool;
    struct error *err;
    size_t spent; /* against GIT_TOTAL_BYTES_MAX */
};

MUST_USE bool git_spend(struct git_reader *reader, size_t bytes, const char *path);

enum git_links { FOLLOW_LINK, SKIP_LINK };

/* Leaves `out` empty if there is no regular file at `path`, which may be NULL. */
MUST_USE bool git_file_read(struct git_reader *reader, const char *path, enum git_links links,
                            int64_t max, struct buf *out);

struct git_repo {
    const char *top;        /* of the working tree; NULL: there is no repository */
    const char *own_dir;    /* holds the index */
    const char *common_dir; /* holds what linked worktrees share: config and info/exclude */
};

/* The repository whose top is `dir`. As for git, a .git that leads nowhere makes none. */
MUST_USE bool git_repo_at(struct git_reader *reader, const char *dir, struct git_repo *out);

/* The nearest repository at or above the real path `dir`, on the same file system. */
MUST_USE bool git_repo_around(struct git_reader *reader, const char *dir, struct git_repo *out);

/* `path` if it is absolute, else `path` in `base`. NULL if either is. */
const char *git_path_from(struct pool *pool, const char *base, const char *path);

/* The settings of git-config(1) that bear on which files git lists, or runs. */
struct git_config {
    const char *excludes_file; /* NULL or empty for none; a relative one starts at the top */
    bool uses_sha256;
    const char *hooks_path; /* as `excludes_file` */
    const char *work_tree;  /* or NULL; a relative one starts at git's directory */
    struct strings files;   /* that git may take settings from, whether they exist or not */

    /* The caller may set these. */
    const char *git_dir; /* then [includeIf "gitdir:..."] is followed too */
    void (*on_setting)(void *context, const char *key, const char *value);
    void *context;
};

/* Adds the system's settings and the user's. */
MUST_USE bool git_config_read_users(struct git_reader *reader, struct git_config *config);

/* Lets the file at `path` override `config`. Follows [include]. */
MUST_USE bool git_config_read(struct git_reader *reader, const char *path,
                              struct git_config *config);

struct git_entry {
    const char *path; /* from the top of the repository */
    bool is_submodule;
};

/* The paths that a repository tracks. */
struct git_index {
    struct git_entry *items; /* in order of path */
    size_t count;
};

/* Keeps only the entries beneath `dir` ("" for all). A missing index tracks nothing. */
MUST_USE bool git_index_read(struct git_reader *reader, const char *path, bool uses_sha256,
                             const char *dir, struct git_index *out);

struct git_index_visitor {
    void (*visit)(void *context, const char *path, struct bytes object_id, uint8_t flags[2]);
    void *context;
};

/* Reads the index into `data`, where the flags of each entry may be changed. */
MUST_USE bool git_index_visit(struct git_reader *reader, const char *path, bool uses_sha256,
                              struct git_index_visitor visitor, struct buf *data);

const struct git_entry *git_index_find(const struct git_index *index, const char *path);
bool git_index_has_beneath(const struct git_index *index, const char *dir);
