/* What an installer writes: one line of JSON, and then the content of each file, end to end.
 *
 *   {"packages": [{"name", "version", "hash"}], "files": [{"path", "size", "executable"}]}
 *
 * A package's build hook may have written it, so none of it is trusted. */
#pragma once

#include "contract/result/result.h"

#define BUNDLE_HEAD_BYTES_MAX (16 * MIB)

struct bundle {
    struct installed_list installed;
    struct files files;  /* plain ones, sorted, with their paths in the workspace */
    bool may_be_partial; /* a download failed, and the installer went on */
};

/* The files borrow from `bundle`. */
MUST_USE bool bundle_open(struct pool *pool, struct bytes bundle, const struct mirror *mirror,
                          struct bundle *out, struct error *err);

/* Whether Python could make that file of the workspace again. */
bool is_bytecode(const char *path);
