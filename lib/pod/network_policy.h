/* What a namespace's NetworkPolicies say of one pod. They only add: a policy that denies
 * everything cannot take back what another allows. */
#pragma once

#include "doc/json.h"

/* The first of `policies`, an array, that selects a pod with `labels` and allows it any traffic;
 * or NULL. */
const json_t *network_policy_opening(const json_t *policies, const json_t *labels);
