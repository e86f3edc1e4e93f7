/* The proxy's events, on their way into a result's `egress` and `denials` and the audit log. */
#pragma once

#include "helper/egress/protocol.h"
#include "run/job/job.h"

/* The bound is for allowed and denied requests each, so that a flood of one cannot hide the other.
 * Of the rest, the allowed ones still reach the audit log, and the denied are only counted. */
enum { EGRESS_KEPT_MAX = 1000, EGRESS_AUDITED_MAX = 100000, EGRESS_DENIALS_MAX = 20 };

/* Fails if the audit log cannot take them, or has had its share of this run's. */
MUST_USE bool egress_log_add(const struct job *job, const struct egress_event events[],
                             size_t count, struct error *err);
