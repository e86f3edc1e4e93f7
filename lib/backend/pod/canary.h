/* Whether a cluster enforces NetworkPolicies: one pod calls another, each behind its own, and
 * neither has the agent or its filter. The only target is that canary, at the address that the
 * API server gives for it. */
#pragma once

#include "backend/pod/pod.h"

/* The two specs are for an image that has `python`, and are changed. */
MUST_USE bool canary_try(struct kube *kube, const struct pod_spec specs[2],
                         const struct strings *python, bool *is_blocked, struct error *err);
