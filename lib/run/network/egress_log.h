/* What the proxy reports of each request, on its way into the result and the audit log. */
#pragma once

#include "helper/egress/protocol.h"
#include "run/job/job.h"

/* Fails if the audit log cannot take them, or has had its share of this run's. */
MUST_USE bool egress_log_add(const struct job *job, const struct egress_event events[],
                             size_t count, struct error *err);
