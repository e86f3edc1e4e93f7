/* A Kubernetes cluster, as one kubeconfig context reaches it. Any number of threads may share it.
 *
 * A failure has one of these reasons:
 *   bad_input            the kubeconfig, or a name that cannot be part of a path
 *   forbidden            no credentials could be had, or the server or RBAC refuses them
 *   quota                a ResourceQuota has no room
 *   admission            the server refuses the object, or its namespace is missing
 *   cluster_unreachable  no answer, or none that makes sense
 *   cancelled            see struct kube_wait */
#pragma once

#include "core/base/error.h"

struct kube_options {
    const char *kubeconfig; /* NULL: $KUBECONFIG, else ~/.kube/config, else the pod's own account */
    const char *context;    /* NULL: current-context */
    const char *namespace;  /* NULL: the context's */
    int64_t silence_ms;     /* a connection that says nothing for so long is dead; 0: 15 s */
};

/* How long one call may take, its retries included. */
struct kube_wait {
    int64_t deadline_ms;  /* on the steady clock */
    bool outlasts_cancel; /* for cleaning up; otherwise core/os/cancel.h ends the call */
    const int *stop_fd;   /* NULL, or ends the call once it is readable */
};

struct kube_wait kube_within(int64_t timeout_ms);
struct kube_wait kube_despite_cancel(int64_t timeout_ms);

struct kube;

/* Reads the configuration, and sends nothing. Call it before any thread starts, in a process that
 * ignores SIGPIPE. NULL on failure. */
struct kube *kube_open(const struct kube_options *options, struct error *err);
/* After its watches and execs are closed. */
void kube_close(struct kube **kube);
#define AUTO_KUBE CLEANUP(kube_close)

/* The server's URL. */
const char *kube_server(const struct kube *kube);
/* From the options, the context or the pod's own account. NULL if none of them names one. */
const char *kube_namespace(const struct kube *kube);
