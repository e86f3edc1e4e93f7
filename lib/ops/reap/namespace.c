/* Ask for each deletion, then list until they are gone: the reaper's account may not get. */
#include "ops/reap/namespace.h"

#include <string.h>
#include <unistd.h>

#include "backend/kube/rest.h"
#include "core/base/clock.h"

struct sort {
    enum kube_kind kind;
    const char *labels;
    struct reaped (*judge)(const struct sweep *sweep, const json_t *object);
};

/* Whatever their labels, since any pod may use a ConfigMap, and a label can be taken off. */
static const struct sort pods = {KUBE_POD, NULL, judge_pod};
static const struct sort network_policies = {KUBE_NETWORK_POLICY, NULL, judge_network_policy};
static const struct sort agents = {KUBE_CONFIG_MAP, AGENT_LABELS, judge_agent};

struct doomed {
    const char *name;
    struct reaped thing;
};

struct doomed_list {
    struct doomed *items;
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

/* Replaces what `by_name` holds. */
static bool list(const struct sweep *sweep, const struct sort *sort, json_t *by_name,
                 struct error *err)
{
    const struct kube_selector selector = {sort->kind, sweep->namespace, sort->labels};
    json_auto_t *listing = kube_list(sweep->kube, kube_within(CLUSTER_LIST_MS), &selector, err);
    if (!listing)
        return false;
    json_object_clear(by_name);
    const json_t *items = json_object_get(listing, "items");
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *item = json_array_get(items, i);
        if (kube_metadata(item, "name") && kube_metadata(item, "uid"))
            put(by_name, kube_metadata(item, "name"), json_incref(item));
    }
    return true;
}

/* With the pod's own grace, since only then does its absence show that its processes have ended.
 * Fails if the server has stopped answering, which would cost a timeout for each object. */
static bool ask(const struct sweep *sweep, const struct sort *sort, struct doomed doomed,
                struct doomed_list *asked, struct error *err)
{
    const struct kube_deletion deletion = {
        {sort->kind, sweep->namespace, doomed.name}, doomed.thing.uid, KUBE_OWN_GRACE};
    const struct kube_wait wait = kube_within(CLUSTER_CALL_MS);
    bool is_gone;
    if (kube_delete(sweep->kube, wait, &deletion, &is_gone, err)) {
        POOL_PUSH(sweep->pool, asked, doomed);
        return true;
    }
    tell(sweep->reaper, doomed.thing, OUTCOME_FAILED, err->message);
    return steady_ms() < wait.deadline_ms;
}

static bool ask_all(const struct sweep *sweep, const struct sort *sort, json_t *by_name,
                    struct doomed_list *asked, struct error *err)
{
    json_t *listed = doc_keep(sweep->pool, json_copy(by_name)); /* outlives the next listing */
    const char *name;
    json_t *object;
    json_object_foreach (listed, name, object) {
        struct reaped thing = sort->judge(sweep, object);
        if (thing.ground == GROUND_NONE)
            continue;
        thing.name = pool_printf(sweep->pool, "%s/%s", sweep->namespace, name);
        thing.uid = kube_metadata(object, "uid");
        if (sweep->reaper->options.is_dry_run) {
            tell(sweep->reaper, thing, OUTCOME_DUE, NULL);
            json_object_del(by_name, name);
        } else if (!ask(sweep, sort, (struct doomed){name, thing}, asked, err)) {
            return false;
        }
    }
    return true;
}

static void tell_gone(const struct sweep *sweep, const json_t *by_name, struct doomed_list *asked)
{
    size_t kept = 0;
    for (size_t i = 0; i < asked->count; i++) {
        const struct doomed *doomed = &asked->items[i];
        const char *uid = kube_metadata(json_object_get(by_name, doomed->name), "uid");
        if (uid && strcmp(uid, doomed->thing.uid) == 0)
            asked->items[kept++] = *doomed;
        else
            tell(sweep->reaper, doomed->thing, OUTCOME_GONE, NULL);
    }
    asked->count = kept;
}

static bool reap_sort(const struct sweep *sweep, const struct sort *sort, json_t *by_name,
                      struct error *err)
{
    enum { LONGEST_PAUSE_US = 800000 };
    struct doomed_list asked = {0};
    bool ok = list(sweep, sort, by_name, err) && ask_all(sweep, sort, by_name, &asked, err);
    const int64_t deadline_ms = steady_ms() + sweep->reaper->options.wait_ms;
    for (unsigned pause_us = LOOK_AGAIN_US; ok && asked.count > 0;
         pause_us = MIN(pause_us * 2, LONGEST_PAUSE_US)) {
        usleep(pause_us);
        ok = list(sweep, sort, by_name, err);
        tell_gone(sweep, by_name, &asked);
        if (steady_ms() >= deadline_ms)
            break;
    }
    for (size_t i = 0; i < asked.count; i++)
        tell(sweep->reaper, asked.items[i].thing, OUTCOME_ASKED,
             ok ? "it is still there; a finalizer or a lost node may hold it" : err->message);
    return ok;
}

bool namespace_reap(struct sweep *sweep, struct error *err)
{
    if (!reap_sort(sweep, &pods, sweep->pods, err) ||
        !reap_sort(sweep, &network_policies, sweep->network_policies, err))
        return false;
    const bool takes_shared = is_selected(sweep->reaper, NULL, NULL);
    if (takes_shared && !reap_sort(sweep, &agents, doc_keep(sweep->pool, json_object()), err))
        tell(sweep->reaper, (struct reaped){"namespace", sweep->namespace}, OUTCOME_FAILED,
             err->message);
    return true;
}
