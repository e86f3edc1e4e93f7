/* The credentials of the moment, shared by all threads and renewed by one. */
#pragma once

#include "backend/kube/plugin.h"

struct credential_cache {
    pthread_mutex_t lock;
    const struct kube_config *config;
    struct pool pool; /* of the lease */
    struct kube_lease lease;
    unsigned serial; /* of the lease; 0 before the first */
};

struct kube_credential {
    struct kube_proof proof;
    unsigned serial;
};

void credentials_init(struct credential_cache *credentials, const struct kube_config *config);
void credentials_free(struct credential_cache *credentials);

bool credentials_can_renew(const struct credential_cache *credentials);

/* Copies them into the pool. `refused` is the serial of some that the server turned down, or 0. */
MUST_USE bool credentials_get(struct credential_cache *credentials, const struct wait_limit *wait,
                              unsigned refused, struct pool *pool, struct kube_credential *out,
                              struct error *err);
