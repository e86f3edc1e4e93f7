/* One namespace: ask for each deletion, then list until they are gone, since the reaper's account
 * may list but not get. */
#include <unistd.h>

#include "backend/kube/rest.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "ops/reap/pass.h"

struct deletion {
    const char *name;
    struct reaped thing;
};

struct deletions {
    struct deletion *items;
    size_t count;
};

const char *object_url(const struct sweep *sweep, enum kube_kind kind, const char *name)
{
    AUTO_BUF struct buf path = {0};
    struct error err;
    return kube_add_path(&path, &(struct kube_ref){kind, sweep->namespace, name}, &err)
               ? pool_printf(sweep->pool, "%s%s", kube_server(sweep->kube), path.data)
               : NULL;
}

/* Pods and NetworkPolicies whatever their labels, since any pod may use a ConfigMap, and a label
 * can be taken off. */
static bool list(const struct sweep *sweep, enum kube_kind kind, struct error *err)
{
    const struct kube_selector selector = {kind, sweep->namespace,
                                           kind == KUBE_CONFIG_MAP ? AGENT_LABELS : NULL};
    json_auto_t *listing = kube_list(sweep->kube, kube_within(CLUSTER_LIST_MS), &selector, err);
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
        const struct kube_wait wait = kube_within(CLUSTER_CALL_MS);
        bool is_gone;
        if (sweep->reaper->options.is_dry_run) {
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

static bool reap_kind(struct sweep *sweep, enum kube_kind kind)
{
    enum { LONGEST_PAUSE_US = 800000 };
    struct deletions pending = {0};
    struct error err;
    sweep->listed[kind] = doc_keep(sweep->pool, json_object());
    bool ok = list(sweep, kind, &err) && delete_due(sweep, kind, &pending, &err);
    const int64_t deadline_ms = steady_ms() + sweep->reaper->options.wait_ms;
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

static void list_remaining(const struct sweep *sweep, enum kube_kind kind, struct survey *survey)
{
    const char *name;
    json_t *object;
    json_object_foreach (sweep->listed[kind], name, object) {
        const char *url = object_url(sweep, kind, name);
        if (url)
            put_text(survey->remaining, url, kube_metadata(object, "uid"));
    }
}

void namespace_reap(struct sweep sweep, struct survey *survey)
{
    AUTO_POOL struct pool pool = {0};
    sweep.pool = &pool;
    if (!reap_kind(&sweep, KUBE_POD) || !reap_kind(&sweep, KUBE_NETWORK_POLICY))
        return;
    if (is_selected(sweep.reaper, NULL, NULL)) /* an agent is no one tenant's or run's */
        reap_kind(&sweep, KUBE_CONFIG_MAP);
    strings_add(sweep.reaper->pool, &survey->namespaces,
                pool_strdup(sweep.reaper->pool, sweep.namespace));
    list_remaining(&sweep, KUBE_POD, survey);
    list_remaining(&sweep, KUBE_NETWORK_POLICY, survey);
}
