/* What an installer writes: one line of JSON, and then the content of each file, end to end.
 *
 *   {"packages": [{"name", "version", "hash"}], "files": [{"path", "size", "executable"}]}
 *
 * A package's build hook may have written it, so none of it is trusted. */
#pragma once

#include "contract/result/result.h"

#define BUNDLE_HEAD_BYTES_MAX (16 * MIB)

/* Appends to `files`, which borrow from `bundle`, and to `installed`. */
MUST_USE bool bundle_open(struct pool *pool, struct bytes bundle, const struct mirror *mirror,
                          struct files *files, struct installed_list *installed, struct error *err);
