/* The path of a URL: the one spelling that is checked and sent, and how else it may be read. */
#pragma once

#include "core/base/buf.h"

enum { URL_PATH_LEN_MAX = 8192 };

/* Resolves dot segments, decodes the escapes of unreserved characters, and writes all other escapes
 * in capitals. Returns NULL for a bad escape, a backslash, a NUL, or a dot segment that only some
 * servers would see, as in /a/..%2Fb. */
const char *url_path_normalize(struct pool *pool, struct bytes path);

/* As the most forgiving server reads it: decoded again and again, with backslashes as slashes, and
 * without ;parameters and empty segments. NULL if it holds a NUL or an escaped slash in a
 * parameter, or is escaped without end. */
const char *url_path_loosen(struct pool *pool, const char *path);

/* Appends `text` with one round of escapes undone. */
void percent_decode(struct bytes text, struct buf *out);
