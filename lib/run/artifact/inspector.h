/* The runner's side of helper/inspect/protocol.h. One process serves a run's files, and is started
 * anew after a file that ends or stalls it. */
#pragma once

#include <sys/types.h>

#include "contract/policy/policy.h"
#include "helper/inspect/protocol.h"

struct inspector {
    const struct policy *policy;
    const struct strings *credentials;
    int64_t deadline_ms; /* for all files */
    pid_t pid;           /* 0: none */
    int socket;
    struct error broken; /* why it cannot start, after which it is not tried again */
};

struct inspector inspector_new(const struct policy *policy, const struct strings *credentials);
void inspector_stop(struct inspector *inspector);
#define AUTO_INSPECTOR CLEANUP(inspector_stop)

/* `fd` must be open for reading only. Every text in the verdict is printable ASCII. */
MUST_USE bool inspector_ask(struct inspector *inspector, int fd, const char *name,
                            struct file_verdict *out, struct error *err);
