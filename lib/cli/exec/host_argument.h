/* A host as people type it after --allow-host, and whether that option may grant it. */
#pragma once

#include "core/base/error.h"
#include "core/base/list.h"

struct host_argument {
    struct strings patterns; /* as in a policy: its own, and then any other name of that place */
    bool is_private;         /* it names a loopback or private address in so many words */
};

/* Takes host, host:port, *.domain or a URL, whose path is dropped. */
MUST_USE bool host_argument_parse(struct pool *pool, const char *text, struct host_argument *out,
                                  struct error *err);
