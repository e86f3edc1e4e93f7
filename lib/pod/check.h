/* sbx-pod --check: tries each promise on a cluster, with real pods and only against its own. */
#pragma once

#include "exec/check.h"
#include "kube/client.h"
#include "pod/spec.h"

struct cluster {
    const struct backend *backend;
    struct kube *kube;
    const struct pod_terms *terms;
};

/* Appends the report to `out`, and returns whether contracts can run there. */
bool check_cluster(const struct cluster *cluster, const char *state_path, enum format format,
                   struct buf *out);

/* The rest is private to the check's files. */

enum { CHECK_CALL_MS = 15000 };

/* Whether the account may do all that a runner does, in every namespace of the policy. */
MUST_USE bool check_permissions(struct checker *checker, const struct cluster *cluster);
/* `spec` is of a pod that the cluster admits. */
void check_admission(struct checker *checker, const struct cluster *cluster,
                     const struct pod_spec *spec);
/* The checker's runtime must be Python. */
void check_network(struct checker *checker, const struct cluster *cluster,
                   const struct pod_spec *spec);

const char *cure_by_manifests(struct pool *pool, const struct cluster *cluster);
