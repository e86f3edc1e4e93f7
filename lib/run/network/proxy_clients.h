/* The variables and files that lead unmodified HTTP clients to the proxy, and make them trust it.
 */
#pragma once

#include "run/job/job.h"

#define SYSTEM_CA_FILE "/etc/ssl/certs/ca-certificates.crt"
#define SYSTEM_JAVA_FILE "/etc/ssl/certs/java/cacerts"

void provide_for_clients(struct job *job, const char *ca_certificate, bool is_local);

/* For a back end that makes the sandbox's /etc: what to show in place of the host's trust stores,
 * by absolute path. Empty for a job that has no proxy. */
struct files proxy_trust_stores(const struct job *job);
