/* Characters beyond ASCII, in names and in escapes. */
#pragma once

#include "core/base/buf.h"

/* Appends the name as Python compares it, as far as that can make it ASCII: NFKC turns a
 * full-width "eval" into the plain one. Returns how many bytes of `name` are valid in a name. */
size_t py_fold_name(struct buf *out, struct bytes name);

void py_add_utf8(struct buf *out, uint32_t code_point);
