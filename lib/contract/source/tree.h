/* Reads the files and directories that a command line names into memory. */
#pragma once

#include "core/base/error.h"
#include "core/base/list.h"
#include "sandbox/workspace/files.h"

/* Patterns are written as in gitignore(5), relative to the directory. */
struct tree_filter {
    bool follows_git;       /* leave out .git and what git ignores; otherwise, credentials */
    struct strings include; /* take these although git ignores them */
    struct strings exclude; /* leave these out, whatever else says */
};

/* What has been read so far, against FILES_COUNT_MAX and FILES_BYTES_MAX. Start it zeroed. */
struct tree_tally {
    size_t count;
    size_t dirs;
    size_t bytes;
    /* What the user should hear of, each by its name in the workspace and its path on the host. */
    struct pairs credentials;    /* left out */
    struct pairs dangling_links; /* taken, but what they lead to is not */
};

/* Appends the file or pipe at `host_path` to `out`, under the name `path`. */
MUST_USE bool tree_read_file(struct pool *pool, const char *host_path, const char *path,
                             struct tree_tally *tally, struct files *out, struct error *err);

/* Appends the files, directories and symlinks beneath `host_dir` to `out` in order of name, each
 * with `prefix` ("" for none) as its directory. A link that leads outside is refused. */
MUST_USE bool tree_read_dir(struct pool *pool, const char *host_dir, const char *prefix,
                            const struct tree_filter *filter, struct tree_tally *tally,
                            struct files *out, struct error *err);
