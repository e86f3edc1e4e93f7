/* Whether what keeps a pod from starting will pass, by what the cluster says of it. `events` are
 * the pod's own, as a list's items, or NULL. */
#pragma once

#include "core/json/json.h"

enum prospect {
    PROSPECT_NONE,    /* nothing suggests that it will pass */
    PROSPECT_UNKNOWN, /* there has been no time for a sign of that yet */
    PROSPECT_PASSING,
};

/* Of a pod that the scheduler cannot place. */
enum prospect prospect_of_node(const json_t *pod, const json_t *events, bool has_autoscaler);

/* Whether a kubelet's message says that no later pull will do better. */
bool pull_is_hopeless(const char *message);
/* Of a pull that has failed with `*message`, which it replaces where an event says more. The
 * answer is never PROSPECT_UNKNOWN. */
enum prospect prospect_of_pull(const char **message, const json_t *events);

/* Of an exec that has failed with this message. */
enum prospect prospect_of_exec(const char *message);
