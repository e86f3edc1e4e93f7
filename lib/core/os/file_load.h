/* Reads a file that the user named. */
#pragma once

#include "core/base/buf.h"
#include "core/base/error.h"

/* As file_read, with a message that starts "cannot read `what` `path`". errno says why too. */
MUST_USE bool file_load(const char *what, const char *path, int64_t max, struct buf *out,
                        struct error *err);

/* From here on no terminal is read, since /dev/tty is another user's than the one who names files.
 */
void file_load_withhold_terminal(void);
