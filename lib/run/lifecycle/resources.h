/* What a program is given beyond its contract. The lifecycle gathers it, once for every back end.
 */
#pragma once

#include "core/base/list.h"
#include "sandbox/workspace/files.h"

struct provisions {
    int64_t began_ms;  /* when gathering started the clock; 0 if there was nothing to gather */
    bool is_installer; /* it has no placeholders, and its output is not for a model */
    struct pairs env;
    struct pairs
        env_prefixes;         /* each ends in its separator, and goes before the variable's value */
    struct files home_files;  /* with paths relative to HOME */
    struct bytes stdin_file;  /* if there is any, stdin is a file that holds this, and no pipe */
    bool merges_output;       /* stdout and stderr are one pipe */
    struct strings secrets;   /* never for the sandbox: only to be kept out of what it returns */
    struct strings delivered; /* those of them that the program is given all the same */
    const char *required_runtime; /* if set, a pod starts only if its result would name this one */
    struct proxy *proxy;          /* NULL: no network */
};
