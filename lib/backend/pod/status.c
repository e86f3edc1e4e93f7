#include "backend/pod/status.h"

#include <string.h>

#include "backend/kube/resource.h"
#include "backend/pod/prospect.h"
#include "backend/pod/spec.h"
#include "core/base/text.h"

static bool has_text(const json_t *object, const char *path, const char *wanted)
{
    return is_same_text(kube_text(object, path), wanted);
}

/* By name, since admission may have added others. */
static const json_t *container_of(const json_t *pod)
{
    return kube_find(kube_field(pod, "status.containerStatuses"), "name", POD_CONTAINER);
}

static const json_t *condition_of(const json_t *pod, const char *type, const char *status)
{
    const json_t *condition = kube_find(kube_field(pod, "status.conditions"), "type", type);
    return has_text(condition, "status", status) ? condition : NULL;
}

/* `source` has a reason and a message, or one of them. Returns true. */
static bool explain(struct error *why, enum reason reason, const char *what, const json_t *source)
{
    const char *name = doc_text(source, "reason");
    const char *message = doc_text(source, "message");
    error_set(why, reason, "%s (%.60s)%s%.600s", what, name ? name : "no reason given",
              message ? ": " : "", message ? message : "");
    return true;
}

const char *status_image_id(const json_t *pod)
{
    const char *id = doc_text(container_of(pod), "imageID");
    const char *scheme = id ? strstr(id, "://") : NULL;
    return scheme ? scheme + strlen("://") : id && *id ? id : NULL;
}

bool status_is_unschedulable(const json_t *pod, struct error *why)
{
    const json_t *condition = condition_of(pod, "PodScheduled", "False");
    return has_text(condition, "reason", "Unschedulable") &&
           explain(why, REASON_UNSCHEDULABLE, "no node fits the pod", condition);
}

static bool is_removed(const json_t *pod, bool is_gone, struct error *why)
{
    static const char *const evictions[] = {"Evicted", "Preempting", "Terminated", "NodeShutdown"};
    const json_t *status = json_object_get(pod, "status");
    const char *reason = doc_text(status, "reason");
    const json_t *eviction = reason && name_index(evictions, LEN(evictions), reason) >= 0
                                 ? status
                                 : condition_of(pod, "DisruptionTarget", "True");
    if (eviction)
        return explain(why, REASON_EVICTED, "the pod was evicted", eviction);
    if (!is_gone && !kube_metadata(pod, "deletionTimestamp"))
        return false;
    error_set(why, REASON_DELETED, "the pod was deleted, and not by this runner");
    return true;
}

#define NO_IMAGE "the node cannot get the image"

static bool is_between_pulls(const json_t *waiting)
{
    return has_text(waiting, "reason", "ErrImagePull") ||
           has_text(waiting, "reason", "ImagePullBackOff") ||
           has_text(waiting, "reason", "RegistryUnavailable");
}

bool status_has_failed_pull(const json_t *pod, struct error *why)
{
    const json_t *waiting = kube_field(container_of(pod), "state.waiting");
    return is_between_pulls(waiting) && explain(why, REASON_IMAGE_PULL, NO_IMAGE, waiting);
}

static bool is_stuck(const json_t *waiting, struct error *why)
{
    static const char *const pulls[] = {"InvalidImageName", "ErrImageNeverPull",
                                        "ImageInspectError", "SignatureValidationFailed"};
    const char *reason = doc_text(waiting, "reason");
    if ((reason && name_index(pulls, LEN(pulls), reason) >= 0) ||
        (is_between_pulls(waiting) && pull_is_hopeless(doc_text(waiting, "message"))))
        return explain(why, REASON_IMAGE_PULL, NO_IMAGE, waiting);
    return reason && ends_with(reason, "Error") &&
           explain(why, REASON_ISOLATION, "the node cannot start the container", waiting);
}

bool status_is_fatal(const json_t *pod, bool is_gone, struct error *why)
{
    const json_t *status = json_object_get(pod, "status");
    const json_t *ended = kube_field(container_of(pod), "state.terminated");
    if (is_removed(pod, is_gone, why) ||
        is_stuck(kube_field(container_of(pod), "state.waiting"), why))
        return true;
    if (has_text(ended, "reason", "OOMKilled"))
        return explain(why, REASON_MEMORY, "the pod ran out of memory", ended);
    if (has_text(status, "reason", "DeadlineExceeded"))
        return explain(why, REASON_WALL_CLOCK, "the pod passed its deadline", status);
    if (has_text(status, "phase", "Failed") && doc_text(status, "reason"))
        return explain(why, REASON_UNSCHEDULABLE, "the node turned the pod away", status);
    return ended && explain(why, REASON_RUNNER_LOST, "the pod's agent has ended", ended);
}
