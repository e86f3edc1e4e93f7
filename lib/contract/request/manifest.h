/* The `files` and `inputs` of a request or a contract. */
#pragma once

#include "core/json/node.h"
#include "sandbox/workspace/files.h"

enum request_form { FORM_REQUEST, FORM_CONTRACT };

/* Appends to `out`. A contract's files carry a size and a hash, which must fit their content. */
MUST_USE bool manifest_read(struct pool *pool, const struct node *node, enum request_form form,
                            struct files *out, struct error *err);
void manifest_put(json_t *doc, const char *key, const struct files *files, enum request_form form);
/* All of one entry but its content, size and hash. */
MUST_USE bool manifest_read_attributes(const struct node *node, struct file *file,
                                       struct error *err);
void manifest_put_attributes(json_t *entry, const struct file *file);

/* Drops "." and doubled slashes. Refuses what would leave the workspace or pass a limit. */
MUST_USE bool workspace_path_clean(struct pool *pool, const char **path, struct error *err);

/* Whether all of these fit in one workspace: within the limits, and no two in one place. */
MUST_USE bool manifest_check(const struct files *files, const struct files *inputs,
                             size_t other_bytes, struct error *err);

/* The plain file that `path` names, perhaps through symlinks. NULL if there is none, or no path. */
const struct file *manifest_find(const struct files *files, const char *path);
/* Takes out the files whose paths are among `others`. */
void manifest_remove(struct pool *pool, struct files *files, const struct files *others);
/* Adds `more`, each replacing a file of the same path. */
void manifest_merge(struct pool *pool, struct files *files, const struct files *more);
void manifest_hash(struct files *files);
/* Of what `sha256sum --zero` prints for the files in order of path, and then of `command`.
 * A symlink has @ for the second space. Times and directories are no part of it. */
struct sha256 manifest_code_sha256(const struct files *files, const struct strings *command);
