/* Which objects in a cluster are sbx's, and which of those are over. share/kubernetes/pod.yaml says
 * how they are marked. */
#include <errno.h>
#include <string.h>

#include "contract/seal/contract.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "ops/reap/pass.h"
#include "state/audit_reader.h"

static const char *mark_of(const json_t *object, const char *group, const char *key)
{
    return doc_text(json_object_get(json_object_get(object, "metadata"), group), key);
}

static bool is_older(const struct sweep *sweep, const json_t *object, int64_t age_ms)
{
    const int64_t created_ms =
        record_time(json_object_get(object, "metadata"), "creationTimestamp");
    return created_ms > 0 && sweep->now_ms - created_ms >= age_ms;
}

static bool has_expired(const struct sweep *sweep, const json_t *object)
{
    enum { ROUNDING_SECONDS = 1 }; /* the time of creation is rounded down */
    static const struct range range = {UNIT_COUNT, 0, INT32_MAX};
    const char *text = mark_of(object, "annotations", "sbx/expires-after-seconds");
    int64_t seconds;
    struct error err;
    return text && quantity_parse(text, &range, AS_FIELD, &seconds, &err) &&
           is_older(sweep, object, (seconds + ROUNDING_SECONDS) * 1000);
}

/* Marks can be copied, but a copy has another name than the one that its label gives. */
static bool is_of_a_run(const json_t *object)
{
    const char *name = kube_metadata(object, "name");
    return is_same_text(mark_of(object, "labels", "app.kubernetes.io/managed-by"), "sbx") &&
           is_same_text(mark_of(object, "labels", "sbx/run"), name) && is_run_made(name) &&
           mark_of(object, "labels", "sbx/state");
}

static bool is_named_by(const struct run_entry *run, const struct sweep *sweep, enum kube_kind kind,
                        const json_t *object)
{
    const char *url = object_url(sweep, kind, kube_metadata(object, "name"));
    const char *uid = kube_metadata(object, "uid");
    for (size_t i = 0; i < run->resources.count; i++) {
        const struct run_resource *resource = &run->resources.items[i];
        if (resource->uid ? is_same_text(resource->uid, uid) : is_same_text(resource->path, url))
            return true;
    }
    return false;
}

/* The record, where this state directory has one, knows better than the clock. */
static enum due_reason find_due_reason(const struct sweep *sweep, enum kube_kind kind,
                                       const json_t *object, const char *tenant_id,
                                       const char *digest)
{
    const struct reaper *reaper = sweep->reaper;
    AUTO_POOL struct pool pool = {0};
    struct run_entry run = {0};
    if (is_same_text(mark_of(object, "labels", "sbx/state"), reaper->state.id) &&
        !run_entry_find(&pool, &reaper->state, "used", run_key_of(tenant_id, digest).text, &run) &&
        errno != ENOENT)
        return NOT_DUE;
    if (run.is_live && !(run.is_cancelled && reaper->options.cancel_id))
        return NOT_DUE;
    /* A run may have claimed a warm pod since the listing. */
    const bool is_handed_on = run.is_warm && is_same_text(run.state, "destroyed");
    if (!is_handed_on && is_named_by(&run, sweep, kind, object))
        return run.is_live ? DUE_CANCELLED : DUE_ORPHANED;
    return !reaper->options.cancel_id && has_expired(sweep, object) ? DUE_EXPIRED : NOT_DUE;
}

static struct reaped run_object_verdict(const struct sweep *sweep, enum kube_kind kind,
                                        const json_t *object)
{
    struct reaped verdict = {
        kind == KUBE_POD ? "pod" : "network_policy",
        .execution_id = mark_of(object, "annotations", "sbx/execution-id"),
        .tenant_id = mark_of(object, "annotations", "sbx/tenant-id"),
    };
    const char *digest = mark_of(object, "annotations", "sbx/contract-digest");
    if (is_of_a_run(object) && verdict.tenant_id && digest && starts_with(digest, DIGEST_PREFIX) &&
        is_sha256_hex(digest + strlen(DIGEST_PREFIX)) &&
        is_selected(sweep->reaper, verdict.tenant_id, verdict.execution_id))
        verdict.reason =
            find_due_reason(sweep, kind, object, verdict.tenant_id, digest + strlen(DIGEST_PREFIX));
    return verdict;
}

static bool mounts(const json_t *pod, const char *config_map)
{
    const json_t *volumes = json_object_get(json_object_get(pod, "spec"), "volumes");
    for (size_t i = 0; i < json_array_size(volumes); i++)
        if (is_same_text(doc_text(json_object_get(json_array_get(volumes, i), "configMap"), "name"),
                         config_map))
            return true;
    return false;
}

/* A NetworkPolicy without its pod is a run that is starting, and it may need any agent. */
static bool may_be_needed(const struct sweep *sweep, const char *config_map)
{
    const char *name;
    json_t *object;
    json_object_foreach (sweep->listed[KUBE_POD], name, object)
        if (mounts(object, config_map))
            return true;
    json_object_foreach (sweep->listed[KUBE_NETWORK_POLICY], name, object)
        if (is_of_a_run(object) && !json_object_get(sweep->listed[KUBE_POD], name))
            return true;
    return false;
}

static bool is_unused_agent(const struct sweep *sweep, const json_t *config_map)
{
    const char *name = kube_metadata(config_map, "name");
    return starts_with(name, "sbx-agent-") &&
           json_is_true(json_object_get(config_map, "immutable")) &&
           is_older(sweep, config_map, sweep->reaper->options.agent_age_ms) &&
           !may_be_needed(sweep, name);
}

struct reaped object_verdict(const struct sweep *sweep, enum kube_kind kind, const json_t *object)
{
    if (kind == KUBE_CONFIG_MAP)
        return (struct reaped){"config_map",
                               .reason = is_unused_agent(sweep, object) ? DUE_UNUSED : NOT_DUE};
    if (kind == KUBE_NETWORK_POLICY &&
        json_object_get(sweep->listed[KUBE_POD], kube_metadata(object, "name")))
        return (struct reaped){0}; /* it stays for as long as its pod does */
    return run_object_verdict(sweep, kind, object);
}
