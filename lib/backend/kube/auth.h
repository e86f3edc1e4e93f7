/* The client's current authentication, shared by all threads and renewed by one: from a token file,
 * or from a credential plugin, which is a program that prints an ExecCredential. */
#pragma once

#include <pthread.h>

#include "backend/kube/config.h"

struct kube_auth_cache {
    pthread_mutex_t lock;
    const struct kube_config *config;
    struct pool pool; /* of `current` */
    struct kube_auth current;
};

/* Copies it into the pool. `refused` is the serial of one that the server turned down, or 0. */
MUST_USE bool auth_cache_get(struct kube_auth_cache *cache, const struct kube_wait *wait,
                             unsigned refused, struct pool *pool, struct kube_auth *out,
                             struct error *err);

MUST_USE bool kube_plugin_parse(struct pool *pool, const char *api_version, struct bytes output,
                                struct kube_auth *out, struct error *err);
