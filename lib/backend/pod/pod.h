/* The back end of sbx-pod. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "backend/kube/client.h"
#include "backend/pod/spec.h"

struct pod_options {
    struct kube_options kube;
    bool is_dry_run;
    void (*tell)(const char *format, ...) PRINTF_LIKE(1, 2); /* of progress; may be NULL */
};

/* What the runs of one runner share. */
struct pod_backend {
    struct backend base;
    struct pod_options options;
    struct kube *kube; /* NULL, for the reason in `kube_err` */
    struct error kube_err;
    struct pod_terms terms;

    atomic_int placed_count;       /* pods that hold room in the cluster, and will give it back */
    atomic_bool has_python_failed; /* to wait in a warm pod, though it had nothing to import */
    pthread_mutex_t queue_lock;
    struct pod_sandbox *queue; /* of those that wait for a quota, oldest first */
};

/* Reads the kubeconfig and the agents, which lie in libexec beside the tool's own directory. It
 * contacts nothing, and what is missing fails only the runs that need it. */
void pod_open(struct pod_backend *backend, struct pool *pool, const struct policy *policy,
              const struct pod_options *options);
void pod_close(struct pod_backend *backend);
