/* What leads unmodified HTTP clients to the proxy and makes them trust it: variables, files, and
 * the places where a sandbox listens. */
#pragma once

#include "run/job/job.h"
#include "sandbox/jail/endpoint.h"

#define SYSTEM_CA_FILE "/etc/ssl/certs/ca-certificates.crt"
#define SYSTEM_JAVA_FILE "/etc/ssl/certs/java/cacerts"

void provide_for_clients(struct job *job, const char *ca_certificate, bool is_local);
/* The part of that which names no proxy. A live step without a network gets it too, so that its
 * interpreter trusts the proxies of later steps. A second call for a job changes nothing. */
void provide_trust(struct job *job, const char *ca_certificate, bool is_local);

/* For a back end that makes the sandbox's /etc: what to show in place of the host's trust stores,
 * by absolute path. Empty for a job that was given no CA. */
struct files proxy_trust_stores(const struct job *job);

/* What a sandbox is able to do. */
struct listening_rights {
    bool may_add_addresses;
    bool may_use_low_ports;
};

/* For a back end: the proxy's own port, a resolver's, and wherever a client that knows no proxy
 * would look for a granted host. NULL for a job that has no proxy. Warns if a host is missed. */
const struct endpoints *proxy_endpoints(const struct job *job, struct listening_rights rights);
