/* One tree of the package cache: a directory with the packages' files as a sandbox sees them, and
 * tree.json, which describes them. It never changes once it has that file. Until then staged.json
 * holds its room. Whoever writes or uses it has a shared lock on the directory, whose time is that
 * of the last use. */
#pragma once

#include "run/install/bundle.h"
#include "sandbox/jail/jail.h"

#define TREE_RECORD "tree.json"
#define STAGED_RECORD "staged.json"
#define TREE_BLOCK_BYTES (4 * KIB)

/* Build tools write to these directories of node_modules, so each is a link into this one. */
#define NPM_SCRATCH_DIR JAIL_HOME "/.cache/node_modules"
extern const char *const npm_scratch_names[4];

struct package_tree {
    const char *name;
    int fd;
    const char *tenant_id;
    enum ecosystem ecosystem;
    struct installed_list installed;
    int64_t file_count; /* these two leave out bytecode */
    int64_t file_bytes;
    int64_t disk_bytes;
    int64_t ttl_ms;
};

/* Sets what follows from the files. */
void tree_measure(struct package_tree *tree, const struct bundle *bundle);

/* Each of the rest works on `fd`, and fails with errno. */
MUST_USE bool tree_stage(const struct package_tree *tree);
/* ETIME if the deadline or a cancellation comes first. */
MUST_USE bool tree_write(const struct package_tree *tree, const struct files *files,
                         int64_t deadline_ms);
/* From one of its two records. */
MUST_USE bool tree_describe(struct pool *pool, struct package_tree *tree, const char *record);
/* Fails unless all that was written is there. */
MUST_USE bool tree_read(struct pool *pool, const struct package_tree *tree, bool with_bytecode,
                        struct files *out);
