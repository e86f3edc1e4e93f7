/* Private to this directory: whether a path or a host lies within the terms. */
#pragma once

#include "contract/lint/checker.h"
#include "contract/lint/terms.h"

enum target_status {
    TARGET_ALLOWED,
    TARGET_UNKNOWN,
    TARGET_NOT_WRITABLE,
    TARGET_READ_ONLY_INPUT,
    TARGET_HOST_NOT_GRANTED,
    TARGET_METHOD_NOT_GRANTED,
    TARGET_PATH_NOT_GRANTED,
    TARGET_NOT_HTTP,
    TARGET_AMBIGUOUS,
    TARGET_STATUS_COUNT,
};

/* Each leaves in `name` the part of the target that decided: the path, the host or the method. */
enum target_status judge_write(const struct lint_terms *terms, struct known_text path,
                               struct buf *name);
enum target_status judge_request(const struct lint_terms *terms, struct known_text text,
                                 const char *method, struct buf *name);
enum target_status judge_http_host(const struct lint_terms *terms, struct known_text host, int port,
                                   struct buf *name);
enum target_status judge_connect(struct known_text host, struct buf *name);

/* Appends the components of `path` to the directory in `out` ("" is the root), each after a slash,
 * with "." and ".." resolved. A last component that may go on is appended as it is. */
void path_add_resolved(struct buf *out, struct known_text path);
