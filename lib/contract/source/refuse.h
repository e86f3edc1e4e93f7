/* Errors about a path that someone else may have named. */
#pragma once

#include "core/base/error.h"

/* Puts `path` before the message, escaped, and short enough to leave room for the fix. */
void error_prefix_path(struct error *err, const char *path);

#define fail_at_path(err, path) (error_prefix_path(err, path), false)
#define refuse(err, path, ...) \
    (error_set(err, REASON_BAD_INPUT, __VA_ARGS__), fail_at_path(err, path))
#define refuse_errno(err, path, ...) \
    (error_set_errno(err, REASON_BAD_INPUT, __VA_ARGS__), fail_at_path(err, path))
