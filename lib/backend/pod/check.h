/* sbx-pod --check: tries each promise on a cluster, with real pods and only against its own. */
#pragma once

#include "backend/kube/rest.h"
#include "backend/pod/pod.h"
#include "run/check/check.h"

/* Appends the report to `out`, and returns whether contracts can run there. */
bool check_cluster(struct backend *base, const char *state_path, enum format format,
                   struct buf *out);

/* The rest is private to the check's files. */

enum { CHECK_CALL_MS = 15000 };

/* Whether the account may do all that a runner does, in every namespace of the policy. */
MUST_USE bool check_permissions(struct self_check *checker, const struct pod_backend *backend);
/* `spec` is of a pod that the cluster admits. */
void check_admission(struct self_check *checker, const struct pod_backend *backend,
                     const struct pod_spec *spec);
/* The checker's runtime must be Python. */
void check_network(struct self_check *checker, const struct pod_backend *backend,
                   const struct pod_spec *spec);

/* Whether Sandboxes get their pods, in every namespace where the policy has them. */
MUST_USE bool check_controller(struct self_check *checker, const struct pod_backend *backend);

struct kube_deletions {
    struct kube_deletion *items;
    size_t count;
};

/* Whether the cluster admits `pod`, when it is made as the spec's would be. It never runs. */
MUST_USE bool check_submit(struct kube *kube, const struct pod_spec *spec, const json_t *pod,
                           struct error *err);
/* Puts a Sandbox around `pod`, and waits for its controller. Adds what exists to `made`. */
MUST_USE bool check_make_sandbox(struct pool *pool, struct kube *kube, const struct pod_spec *spec,
                                 const json_t *pod, struct kube_deletions *made, struct error *err);
/* The last first. */
MUST_USE bool check_remove(struct kube *kube, const struct kube_deletions *made, struct error *err);

/* The objects of an empty program, as the checker now stands. */
MUST_USE bool check_spec(const struct self_check *checker, const struct pod_backend *backend,
                         struct pod_spec *out, struct error *err);
const char *fix_by_manifests(struct pool *pool, const struct pod_backend *backend);
