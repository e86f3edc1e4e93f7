/* Where a sandbox listens for its proxy: at the proxy's own port, as a resolver, and wherever a
 * client that knows no proxy would look for a granted host. */
#pragma once

#include "run/job/job.h"
#include "sandbox/jail/endpoint.h"

/* What a sandbox is able to do. */
struct listening_rights {
    bool may_add_addresses;
    bool may_use_low_ports;
};

struct listening_plan {
    struct endpoints endpoints;
    const char *missed_host; /* the first that only a client which knows the proxy can reach */
    const char *why_missed;
};

struct listening_plan listening_plan_make(const struct job *job, struct listening_rights rights);

/* For a back end. NULL for a job that has no proxy. Says in the result if a host is missed. */
const struct endpoints *proxy_endpoints(const struct job *job, struct listening_rights rights);
