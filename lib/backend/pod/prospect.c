#include "backend/pod/prospect.h"

#include <string.h>

#include "backend/kube/resource.h"
#include "backend/pod/status.h"
#include "core/base/text.h"

static bool says_any(const char *message, struct names phrases)
{
    for (size_t i = 0; message && i < phrases.count; i++)
        if (strcasestr(message, phrases.items[i]))
            return true;
    return false;
}

static bool has_reason(const json_t *event, const char *reason)
{
    return is_same_text(doc_text(event, "reason"), reason);
}

/* The first of each pair is the cluster autoscaler's, and the second Karpenter's. */
static bool promises_node(const json_t *event)
{
    return has_reason(event, "TriggeredScaleUp") || has_reason(event, "Nominated");
}

static bool declines_node(const json_t *event)
{
    return has_reason(event, "NotTriggerScaleUp") ||
           (has_reason(event, "FailedScheduling") &&
            (is_same_text(kube_text(event, "source.component"), "karpenter") ||
             is_same_text(doc_text(event, "reportingComponent"), "karpenter")));
}

/* A promise outweighs a refusal, which may be another autoscaler's, or be of a second node. */
enum prospect prospect_of_node(const json_t *pod, const json_t *events, bool has_autoscaler)
{
    /* The scheduler's words for nodes that would do, but are full or still starting. */
    static const char *const shortages[] = {"Insufficient ", "Too many pods", "no nodes available",
                                            "node.kubernetes.io/not-ready",
                                            "node.cloudprovider.kubernetes.io/uninitialized"};
    bool is_declined = false;
    for (size_t i = 0; i < json_array_size(events); i++) {
        if (promises_node(json_array_get(events, i)))
            return PROSPECT_PASSING;
        is_declined |= declines_node(json_array_get(events, i));
    }
    if (kube_text(pod, "status.nominatedNodeName")) /* other pods are being preempted for it */
        return PROSPECT_PASSING;
    if (is_declined)
        return PROSPECT_NONE;
    if (has_autoscaler)
        return PROSPECT_PASSING;
    struct error why;
    return status_is_unschedulable(pod, &why) && says_any(why.message, NAMES(shortages))
               ? PROSPECT_UNKNOWN
               : PROSPECT_NONE;
}

/* Each phrase in these two has a space, so that none can be part of an image's name. */
static const char *const passing_pulls[] = {
    "QPS exceeded",     "Too Many Requests", "toomanyrequests: ",   "Internal Server Error",
    "Bad Gateway",      "Gateway Time",      "Service Unavailable", "i/o timeout",
    "timeout awaiting", "handshake timeout", "deadline exceeded",   "context canceled",
    "connection reset", "unexpected EOF",    "server misbehaving"};

static const char *const hopeless_pulls[] = {
    " not found",   "manifest unknown",        "name unknown",          "access denied",
    " denied: ",    " unauthorized",           "403 Forbidden",         "authorization failed",
    "x509: ",       "authentication required", "no match for platform", "no basic auth",
    "tcp: lookup ", "no matching manifest",    "HTTP response to HTTPS"};

bool pull_is_hopeless(const char *message)
{
    return !says_any(message, NAMES(passing_pulls)) && says_any(message, NAMES(hopeless_pulls));
}

/* A failure that says nothing of its prospect is given one more try. */
enum prospect prospect_of_pull(const char **message, const json_t *events)
{
    int64_t failures = 0;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        const char *said = doc_text(event, "message");
        if (!said || !starts_with(said, "Failed to pull image"))
            continue;
        *message = said;
        if (!says_any(said, NAMES(passing_pulls)))
            failures += MIN(MAX(json_integer_value(json_object_get(event, "count")), 1), 2);
    }
    return pull_is_hopeless(*message) || failures > 1 ? PROSPECT_NONE : PROSPECT_PASSING;
}

/* A new node's kubelet has no certificate until that is approved, and no tunnel from the API server
 * until a Konnectivity agent runs. */
enum prospect prospect_of_exec(const char *message)
{
    static const char *const new_nodes[] = {"remote error: tls: internal error",
                                            "No agent available"};
    return says_any(message, NAMES(new_nodes)) ? PROSPECT_PASSING : PROSPECT_NONE;
}
