/* What a namespace's NetworkPolicies say of one pod. They only add: a policy that denies
 * everything cannot take back what another allows. */
#pragma once

#include "core/json/json.h"

/* The first of `policies`, an array, that selects a pod with `labels` and allows it any traffic;
 * or NULL. */
const json_t *network_policy_opening(const json_t *policies, const json_t *labels);

/* Whether `policy` lets anyone reach a pod with `labels`, at any port. */
bool network_policy_admits_all(const json_t *policy, const json_t *labels);
