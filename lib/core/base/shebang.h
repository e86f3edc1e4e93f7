/* The #! line of a script. */
#pragma once

#include "core/base/buf.h"
#include "core/base/lint_class.h"
#include "core/base/list.h"

enum { SHEBANG_MAX = 256 }; /* as many bytes as Linux reads */

struct shebang {
    struct strings command; /* the interpreter and its arguments, without env; empty: no line */
    struct pairs env;       /* what `env -S NAME=VALUE` sets */
};

/* Takes any bytes. Words are split as by `env -S`. */
struct shebang shebang_read(struct pool *pool, struct bytes source);

/* The language of a well-known interpreter, whatever its directory and version. */
enum lint_language interpreter_language(const char *path);
