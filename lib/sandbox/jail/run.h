/* What a jail that was created gets, to start its program. */
#pragma once

#include "core/base/list.h"
#include "sandbox/jail/endpoint.h"
#include "sandbox/workspace/files.h"

struct jail_run {
    struct strings argv; /* the first is looked up in the PATH of `env`, inside */
    struct strings env;
    int stdio[3];

    struct files files;
    struct files inputs;
    struct files root_files; /* plain, with absolute paths; in /etc and /usr they may cover one */
    struct endpoints endpoints; /* that lead to the proxy, if it has one */

    /* init ends the program by itself, should the runner be stopped. */
    int64_t deadline_ms; /* on the steady clock */
    int64_t run_ms;      /* from the program's start */
    int64_t keep_ms;     /* how long init may stay after the program; see attach.h */
};
