/* Data-loss checks on the head of a request, and keeping secrets out of its record. */
#pragma once

#include "helper/egress/request.h"

/* Notes the method, host and path, with whatever the table finds in them masked. */
void event_describe(const struct secret_table *table, const struct http_request *request,
                    struct egress_event *event);

/* Reports, masks or denies, as the policy says. What cannot be masked without changing where the
 * request goes, or cannot be read at all, is denied under `redact` too. */
MUST_USE bool data_loss_check_head(struct pool *pool, const struct data_loss_policy *policy,
                                   struct http_request *request, struct egress_event *event);
/* The same, and nothing in them is masked. */
MUST_USE bool data_loss_check_trailers(const struct data_loss_policy *policy, const char *lines,
                                       struct egress_event *event);

void data_loss_note(struct egress_event *event, const char *kind);
/* Always false. */
bool data_loss_deny(struct egress_event *event, const char *kind);
