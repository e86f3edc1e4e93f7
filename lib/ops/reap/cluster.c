/* What runs left in a cluster: first which objects are sbx's and are over, then their deletion, a
 * namespace at a time. share/kubernetes/pod.yaml says how they are marked. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "backend/kube/rest.h"
#include "backend/pod/manifests.h"
#include "backend/pod/spec.h"
#include "contract/seal/contract.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "ops/reap/pass.h"
#include "state/audit_reader.h"

#define AGENT_LABELS "app.kubernetes.io/managed-by=sbx,app.kubernetes.io/component=agent"
enum { CALL_MS = 15000, LIST_MS = 120000 };

/* Of one namespace. */
struct sweep {
    const struct reaper *reaper;
    struct kube *kube;
    int64_t now_ms; /* by the API server's clock, and before anything was listed */
    const char *namespace;
    bool has_sandboxes; /* by the policy or a run's record; elsewhere the account may not list them
                         */
    struct pool *pool;
    json_t *listed[KUBE_KIND_COUNT]; /* the objects by their names, as last seen */
    json_t *deleted_sandboxes;       /* by their uids */
};

/* NULL if it cannot have one. */
static const char *object_url(const struct sweep *sweep, enum kube_kind kind, const char *name)
{
    AUTO_BUF struct buf path = {0};
    struct error err;
    return kube_add_path(&path, &(struct kube_ref){kind, sweep->namespace, name}, &err)
               ? pool_printf(sweep->pool, "%s%s", kube_server(sweep->kube), path.data)
               : NULL;
}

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
           is_same_text(mark_of(object, "labels", "sbx/run"), name) && is_run_resource_name(name) &&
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
    if (run.is_live && !(run.is_cancelled && is_cancelling(reaper)))
        return NOT_DUE;
    /* A run may have claimed a warm pod since the listing. */
    const bool is_handed_on = run.is_warm && is_same_text(run.state, "destroyed");
    if (!is_handed_on && is_named_by(&run, sweep, kind, object))
        return run.is_live ? DUE_CANCELLED : DUE_ORPHANED;
    return !is_cancelling(reaper) && has_expired(sweep, object) ? DUE_EXPIRED : NOT_DUE;
}

static struct reaped run_object_verdict(const struct sweep *sweep, enum kube_kind kind,
                                        const json_t *object)
{
    struct reaped verdict = {
        kind == KUBE_POD       ? "pod"
        : kind == KUBE_SANDBOX ? "sandbox"
                               : "network_policy",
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

/* The controller would replace a pod that went before its Sandbox. The Sandbox also has the newer
 * marks, and is on the run's record when its pod is not. */
static struct reaped pod_verdict(const struct sweep *sweep, const json_t *pod)
{
    const char *owner = kube_controller_uid(pod, KUBE_SANDBOX);
    if (!owner)
        return run_object_verdict(sweep, KUBE_POD, pod);
    const json_t *sandbox = json_object_get(sweep->deleted_sandboxes, owner);
    const json_t *namesake =
        json_object_get(sweep->listed[KUBE_SANDBOX], kube_metadata(pod, "name"));
    if (!sweep->has_sandboxes || !is_of_a_run(pod) || (namesake && !sandbox))
        return (struct reaped){0};
    struct reaped verdict = sandbox ? run_object_verdict(sweep, KUBE_SANDBOX, sandbox)
                                    : run_object_verdict(sweep, KUBE_POD, pod);
    verdict.thing = "pod";
    return verdict;
}

/* A NetworkPolicy without its pod is a run that is starting, and it may need any agent. */
static bool may_be_needed(const struct sweep *sweep, const char *config_map)
{
    const char *name;
    json_t *object;
    json_object_foreach (sweep->listed[KUBE_POD], name, object) {
        const json_t *volumes = json_object_get(json_object_get(object, "spec"), "volumes");
        for (size_t i = 0; i < json_array_size(volumes); i++) {
            const json_t *source = json_object_get(json_array_get(volumes, i), "configMap");
            if (record_says(source, "name", config_map))
                return true;
        }
    }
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
           is_older(sweep, config_map, sweep->reaper->agent_age_ms) && !may_be_needed(sweep, name);
}

/* Why an object must go, with NOT_DUE where it must not. A ConfigMap must have been selected by
 * AGENT_LABELS. */
static struct reaped object_verdict(const struct sweep *sweep, enum kube_kind kind,
                                    const json_t *object)
{
    if (kind == KUBE_CONFIG_MAP)
        return (struct reaped){"config_map",
                               .reason = is_unused_agent(sweep, object) ? DUE_UNUSED : NOT_DUE};
    if (kind == KUBE_NETWORK_POLICY &&
        (json_object_get(sweep->listed[KUBE_POD], kube_metadata(object, "name")) ||
         json_object_get(sweep->listed[KUBE_SANDBOX], kube_metadata(object, "name"))))
        return (struct reaped){0}; /* it stays for as long as there can be a pod */
    return kind == KUBE_POD ? pod_verdict(sweep, object) : run_object_verdict(sweep, kind, object);
}

struct deletions {
    struct deletion {
        const char *name;
        struct reaped thing;
    } * items;
    size_t count;
};

/* Pods and NetworkPolicies whatever their labels, since any pod may use a ConfigMap, and a label
 * can be taken off. */
static bool list(const struct sweep *sweep, enum kube_kind kind, struct error *err)
{
    const struct kube_selector selector = {kind, sweep->namespace,
                                           kind == KUBE_CONFIG_MAP ? AGENT_LABELS : NULL};
    json_auto_t *listing = kube_list(sweep->kube, kube_within(LIST_MS), &selector, err);
    if (!listing)
        return false;
    json_object_clear(sweep->listed[kind]);
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(listing, "items"), i, item)
        if (kube_metadata(item, "name") && kube_metadata(item, "uid"))
            put(sweep->listed[kind], kube_metadata(item, "name"), json_incref(item));
    return true;
}

/* With the pod's own grace, since only then does its absence show that its processes have ended.
 * Fails if the server has stopped answering, which would cost a timeout for each object. */
static bool delete_due(const struct sweep *sweep, enum kube_kind kind, struct deletions *pending,
                       struct error *err)
{
    json_t *listed = doc_keep(sweep->pool, json_copy(sweep->listed[kind])); /* outlives a listing */
    const char *name;
    json_t *object;
    json_object_foreach (listed, name, object) {
        struct reaped thing = object_verdict(sweep, kind, object);
        if (thing.reason == NOT_DUE)
            continue;
        thing.name = pool_printf(sweep->pool, "%s/%s", sweep->namespace, name);
        thing.uid = kube_metadata(object, "uid");
        const struct kube_deletion deletion = {
            {kind, sweep->namespace, name}, thing.uid, KUBE_OWN_GRACE};
        const struct kube_wait wait = kube_within(CALL_MS);
        bool is_gone;
        if (kind == KUBE_SANDBOX)
            put(sweep->deleted_sandboxes, thing.uid, json_incref(object));
        if (sweep->reaper->is_dry_run) {
            report(sweep->reaper, thing, OUTCOME_DUE, NULL);
            json_object_del(sweep->listed[kind], name);
        } else if (kube_delete(sweep->kube, wait, &deletion, &is_gone, err)) {
            POOL_PUSH(sweep->pool, pending, (struct deletion){name, thing});
        } else {
            report(sweep->reaper, thing, OUTCOME_FAILED, err->message);
            if (steady_ms() >= wait.deadline_ms)
                return false;
        }
    }
    return true;
}

static void report_gone(const struct sweep *sweep, enum kube_kind kind, struct deletions *pending)
{
    size_t kept = 0;
    for (size_t i = 0; i < pending->count; i++) {
        const struct deletion *deletion = &pending->items[i];
        const json_t *object = json_object_get(sweep->listed[kind], deletion->name);
        if (is_same_text(kube_metadata(object, "uid"), deletion->thing.uid))
            pending->items[kept++] = *deletion;
        else
            report(sweep->reaper, deletion->thing, OUTCOME_GONE, NULL);
    }
    pending->count = kept;
}

/* Asks for each deletion, then lists until they are gone, since the reaper's account may list but
 * not get. */
static bool reap_kind(struct sweep *sweep, enum kube_kind kind)
{
    enum { LONGEST_PAUSE_US = 800000 };
    struct deletions pending = {0};
    struct error err;
    sweep->listed[kind] = doc_keep(sweep->pool, json_object());
    bool ok = list(sweep, kind, &err) && delete_due(sweep, kind, &pending, &err);
    const int64_t deadline_ms = steady_ms() + sweep->reaper->wait_ms;
    for (unsigned pause_us = POLL_INTERVAL_US; ok && pending.count > 0;
         pause_us = MIN(pause_us * 2, LONGEST_PAUSE_US)) {
        usleep(pause_us);
        ok = list(sweep, kind, &err);
        report_gone(sweep, kind, &pending);
        if (steady_ms() >= deadline_ms)
            break;
    }
    for (size_t i = 0; i < pending.count; i++)
        report(sweep->reaper, pending.items[i].thing, OUTCOME_ASKED,
               ok ? "it is still there; a finalizer or a lost node may hold it" : err.message);
    return ok || report(sweep->reaper, (struct reaped){"namespace", sweep->namespace},
                        OUTCOME_FAILED, err.message);
}

static void list_remaining(const struct sweep *sweep, enum kube_kind kind,
                           struct cluster_snapshot *snapshot)
{
    const char *name;
    json_t *object;
    json_object_foreach (sweep->listed[kind], name, object) {
        const char *url = object_url(sweep, kind, name);
        if (url)
            put_text(snapshot->remaining, url, kube_metadata(object, "uid"));
    }
}

/* A cluster without their CRD has none. */
static bool reap_sandboxes(struct sweep *sweep)
{
    struct kube_serving serving;
    struct error unknown;
    sweep->deleted_sandboxes = doc_keep(sweep->pool, json_object());
    return !sweep->has_sandboxes ||
           (kube_ask_serving(sweep->kube, kube_within(CALL_MS), KUBE_SANDBOX, &serving, &unknown) &&
            !serving.is_served) ||
           reap_kind(sweep, KUBE_SANDBOX);
}

/* Adds the namespace to the snapshot, if the objects of runs that remain there are known. */
static void namespace_reap(struct sweep sweep, struct cluster_snapshot *snapshot)
{
    AUTO_POOL struct pool pool = {0};
    sweep.pool = &pool;
    if (!reap_sandboxes(&sweep) || !reap_kind(&sweep, KUBE_POD) ||
        !reap_kind(&sweep, KUBE_NETWORK_POLICY))
        return;
    if (is_selected(sweep.reaper, NULL, NULL)) /* an agent is no one tenant's or run's */
        reap_kind(&sweep, KUBE_CONFIG_MAP);
    strings_add(sweep.reaper->pool, &snapshot->namespaces,
                pool_strdup(sweep.reaper->pool, sweep.namespace));
    list_remaining(&sweep, KUBE_SANDBOX, snapshot);
    list_remaining(&sweep, KUBE_POD, snapshot);
    list_remaining(&sweep, KUBE_NETWORK_POLICY, snapshot);
}

/* NULL if the URL is not of an object at that server. */
static const char *namespace_in(struct pool *pool, const char *url, const char *server)
{
    static const char part[] = "/namespaces/";
    const char *path = starts_with(url, server) ? url + strlen(server) : "";
    const char *name = starts_with(path, "/api") ? strstr(path, part) : NULL;
    return name ? pool_strndup(pool, name + strlen(part), strcspn(name + strlen(part), "/")) : NULL;
}

static struct strings find_namespaces(struct reaper *reaper, const struct kube *kube,
                                      const struct run_entries *runs)
{
    struct strings names = {0};
    const struct policy *policy = is_cancelling(reaper) ? NULL : reaper_policy(reaper);
    if (policy)
        names = manifests_namespaces(
            reaper->pool, policy,
            pod_default_namespace(policy, reaper->kube.namespace, kube_namespace(kube)));
    else if (!is_cancelling(reaper))
        report(reaper, (struct reaped){"cluster", kube_server(kube)}, OUTCOME_FAILED,
               reaper->policy_err.message);

    for (size_t i = 0; i < runs->count; i++) {
        for (size_t j = 0; j < runs->items[i].resources.count; j++) {
            const char *url = runs->items[i].resources.items[j].path;
            const char *name = namespace_in(reaper->pool, url, kube_server(kube));
            if (name)
                strings_add_once(reaper->pool, &names, name);
        }
    }
    return names;
}

static bool has_sandboxes(struct reaper *reaper, const struct kube *kube,
                          const struct run_entries *runs, const char *namespace)
{
    for (size_t i = 0; i < runs->count; i++) {
        for (size_t j = 0; j < runs->items[i].resources.count; j++) {
            const struct run_resource *object = &runs->items[i].resources.items[j];
            if (is_same_text(object->kind, kube_resources[KUBE_SANDBOX].kind) &&
                is_same_text(namespace_in(reaper->pool, object->path, kube_server(kube)),
                             namespace))
                return true;
        }
    }
    const struct policy *policy = is_cancelling(reaper) ? NULL : reaper_policy(reaper);
    return policy &&
           manifests_resources(
               policy, pod_default_namespace(policy, reaper->kube.namespace, kube_namespace(kube)),
               namespace)
               .has_sandboxes;
}

struct cluster_snapshot cluster_reap(struct reaper *reaper, const struct run_entries *runs)
{
    struct cluster_snapshot snapshot = {.remaining = doc_keep(reaper->pool, json_object())};
    if (!reaper->with_pods)
        return snapshot;
    struct error err;
    struct kube_server_info server;
    AUTO_KUBE struct kube *kube = kube_open(&reaper->kube, &err);
    if (!kube || !kube_ask_server(kube, kube_within(CALL_MS), &server, &err)) {
        report(reaper, (struct reaped){"cluster", kube ? kube_server(kube) : "kubeconfig"},
               OUTCOME_FAILED, err.message);
        return snapshot;
    }
    snapshot.server = pool_strdup(reaper->pool, kube_server(kube));
    const struct strings namespaces = find_namespaces(reaper, kube, runs);
    for (size_t i = 0; i < namespaces.count; i++)
        namespace_reap((struct sweep){reaper, kube, server.unix_time_ms, namespaces.items[i],
                                      has_sandboxes(reaper, kube, runs, namespaces.items[i])},
                       &snapshot);
    return snapshot;
}

bool snapshot_shows_gone(const struct cluster_snapshot *snapshot, const struct run_entry *run,
                         struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    for (size_t i = 0; i < run->resources.count; i++) {
        const struct run_resource *object = &run->resources.items[i];
        if (is_cgroup(object))
            continue;
        const char *namespace =
            snapshot->server ? namespace_in(&pool, object->path, snapshot->server) : NULL;
        if (!namespace || !strings_have(&snapshot->namespaces, namespace))
            return fail(err, REASON_CLUSTER_UNREACHABLE,
                        "%.600s may be left; give --pods, with a kubeconfig that reaches it",
                        object->path);
        const char *uid = doc_text(snapshot->remaining, object->path);
        if (uid && (!object->uid || strcmp(uid, object->uid) == 0))
            return fail(err, REASON_CLUSTER_UNREACHABLE, "%.600s is still there", object->path);
    }
    return true;
}
