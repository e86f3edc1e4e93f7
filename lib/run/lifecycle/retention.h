/* Keeps a run's output in the state directory, if the policy's retain_output asks for that. */
#pragma once

#include "contract/result/result.h"
#include "state/state.h"

MUST_USE bool retention_keep(const struct state *state, const struct policy *policy,
                             const struct result *result, struct error *err);
