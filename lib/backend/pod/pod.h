/* The back end of sbx-pod. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "backend/kube/client.h"
#include "backend/pod/spec.h"

/* What the runs of one runner share. */
struct site {
    struct pool *pool; /* only for before the first run */
    struct kube *kube; /* NULL, for the reason in `kube_err` */
    struct error kube_err;
    struct pod_terms terms; /* but for the state's id, which comes with each job */
    void (*tell)(const char *pod, const char *progress); /* may be NULL */

    int64_t warm_count;
    void (*warn)(const char *what, const char *why); /* of trouble with those pods */
    struct warm *warm;                               /* NULL unless they are being kept */

    atomic_int placed_count; /* pods that hold room in the cluster, and will give it back */
    pthread_mutex_t queue_lock;
    struct sandbox *queue; /* of those that wait for a quota, oldest first */
};

/* Reads the kubeconfig and the agents, which lie in libexec beside the tool's own directory. It
 * contacts nothing, and what is missing fails only the runs that need it. */
struct backend pod_open(struct pool *pool, const struct policy *policy,
                        const struct kube_options *options);
void pod_close(struct backend *backend);
