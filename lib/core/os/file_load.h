/* Reads a file that the user named. */
#pragma once

#include "core/base/buf.h"
#include "core/base/error.h"

/* As file_read, with a message that starts "cannot read `what` `path`". errno says why too. */
MUST_USE bool file_load(const char *what, const char *path, int64_t max, struct buf *out,
                        struct error *err);
