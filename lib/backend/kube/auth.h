/* The credentials of the moment, shared by all threads and renewed by one. */
#pragma once

#include "backend/kube/plugin.h"

struct kube_auth_cache {
    pthread_mutex_t lock;
    const struct kube_config *config;
    struct pool pool; /* of the lease */
    struct kube_lease lease;
    unsigned serial; /* of the lease; 0 before the first */
};

struct kube_credential {
    struct kube_auth auth;
    unsigned serial;
};

void credentials_init(struct kube_auth_cache *credentials, const struct kube_config *config);
void auth_cache_free(struct kube_auth_cache *credentials);

bool auth_can_renew(const struct kube_auth_cache *credentials);

/* Copies them into the pool. `refused` is the serial of some that the server turned down, or 0. */
MUST_USE bool auth_cache_get(struct kube_auth_cache *credentials, const struct wait_limit *wait,
                             unsigned refused, struct pool *pool, struct kube_credential *out,
                             struct error *err);
