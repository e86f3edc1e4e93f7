/* Lint under a policy. Runners do not call this, and so do not link the front ends. */
#pragma once

#include "contract/lint/lint.h"
#include "contract/seal/authority.h"

/* For code that holds `capabilities`. Fails on one that the policy does not define. */
MUST_USE bool lint_terms_derive(struct pool *pool, const struct policy *policy,
                                const struct strings *capabilities, struct lint_terms *out,
                                struct error *err);

/* Takes a complete request. Findings are no failure. */
MUST_USE bool request_lint(struct pool *pool, const struct policy *policy,
                           const struct request *request, struct lint_report *out,
                           struct error *err);
