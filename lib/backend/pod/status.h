/* What a pod's status says, in sbx's terms. Each takes NULL for a pod that is not known yet. */
#pragma once

#include "core/json/json.h"

/* The digest of the image that the container runs. NULL until the kubelet reports it. */
const char *status_image_id(const json_t *pod);

/* Whether the scheduler has found no node so far, and why. */
bool status_is_unschedulable(const json_t *pod, struct error *why);

/* Whether the last pull has failed, and why. The kubelet will try again. */
bool status_has_failed_pull(const json_t *pod, struct error *why);

/* Whether the pod has ended or never will start, and why. A container that was killed for memory
 * gives REASON_MEMORY, and one that ended otherwise REASON_RUNNER_LOST. */
bool status_is_fatal(const json_t *pod, bool is_gone, struct error *why);
