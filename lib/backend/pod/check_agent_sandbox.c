/* --check: pods that are made through a Sandbox, and so by another account than ours. */
#include "backend/pod/agent_sandbox.h"
#include "backend/pod/check.h"
#include "backend/pod/manifests.h"
#include "core/base/clock.h"
#include "core/os/cancel.h"

enum { RETRY_MS = 50 };

static bool await_pod(struct pool *pool, struct kube *kube, const struct kube_deletion *object,
                      struct kube_deletions *made, struct error *err)
{
    const int64_t deadline_ms = steady_ms() + CONTROLLER_WAIT_MS;
    do {
        cancel_poll(NULL, 0, RETRY_MS);
        const struct kube_wait wait = kube_within(CHECK_CALL_MS);
        json_t *pod = NULL;
        if (!agent_sandbox_find_pod(kube, wait, &object->ref, object->uid, &pod, err))
            return false;
        if (pod) {
            struct kube_deletion deletion = {object->ref,
                                             kube_metadata(doc_keep(pool, pod), "uid")};
            deletion.ref.kind = KUBE_POD;
            POOL_PUSH(pool, made, deletion);
            return true;
        }
        json_auto_t *found = NULL;
        if (!kube_get(kube, wait, &object->ref, &found, err))
            return false;
        agent_sandbox_explain(found, err);
    } while (err->reason == REASON_CLUSTER_UNREACHABLE && steady_ms() < deadline_ms);
    return false;
}

bool check_make_sandbox(struct pool *pool, struct kube *kube, const struct pod_spec *spec,
                        const json_t *pod, struct kube_deletions *made, struct error *err)
{
    struct kube_creation creation;
    if (!agent_sandbox_create(kube, kube_despite_cancel(CHECK_CALL_MS), pod, spec->seconds,
                              &creation, err))
        return false;
    const json_t *created = doc_keep(pool, creation.object);
    const struct kube_deletion object = {
        {KUBE_SANDBOX, spec->namespace, pool_strdup(pool, kube_metadata(pod, "name"))},
        kube_metadata(created, "uid")};
    const bool has_pod = await_pod(pool, kube, &object, made, err);
    POOL_PUSH(pool, made, object);
    return has_pod;
}

bool check_remove(struct kube *kube, const struct kube_deletions *made, struct error *err)
{
    bool ok = true;
    for (size_t i = made->count; i-- > 0;)
        if (!kube_delete(kube, kube_despite_cancel(CHECK_CALL_MS), &made->items[i], &(bool){false},
                         err))
            ok = fail_in(err, "%s may be left", made->items[i].ref.name);
    return ok;
}

/* The controller makes no dry runs, but a pod with a scheduling gate never gets a node. Each has a
 * new name, since the last one's pod may still be there. */
static bool submit_sandbox(struct kube *kube, const struct pod_spec *spec, const json_t *pod,
                           struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    const char *name = pod_new_name(&pool, err);
    if (!name)
        return false;
    json_auto_t *gated = json_deep_copy(pod);
    put_text(kube_field(gated, "metadata"), "name", name);
    put_text(kube_field(gated, "metadata.labels"), "sbx/run", name);
    put(kube_field(gated, "spec"), "schedulingGates", json_pack("[{ss}]", "name", "sbx/check"));
    struct kube_deletions made = {0};
    const bool is_admitted = check_make_sandbox(&pool, kube, spec, gated, &made, err);
    struct error left;
    if (check_remove(kube, &made, &left))
        return is_admitted;
    return fail(err, REASON_CLUSTER_UNREACHABLE, "%s", left.message);
}

bool check_submit(struct kube *kube, const struct pod_spec *spec, const json_t *pod,
                  struct error *err)
{
    if (spec->is_controlled)
        return submit_sandbox(kube, spec, pod, err);
    struct kube_creation made;
    if (!kube_create(kube, kube_within(CHECK_CALL_MS), pod, KUBE_DRY_RUN, &made, err))
        return false;
    json_decref(made.object);
    return true;
}

/* As the checker's tenant, and once in each namespace. */
static bool try_controller(struct self_check *checker, const struct pod_backend *backend,
                           struct strings *tried)
{
    const struct policy *top = backend->terms.policy;
    const struct tenant *tenant = checker->tenant;
    const char *namespace = (tenant ? tenant->place.namespace : NULL) ?: backend->terms.namespace;
    if (!(tenant ? policy_for_tenant(top, tenant->id) : top)->kubernetes.has_sandboxes ||
        strings_have(tried, namespace))
        return true;
    strings_add(checker->pool, tried, namespace);
    struct pod_spec spec;
    struct error err;
    if (!check_spec(checker, backend, &spec, &err) ||
        !check_submit(backend->kube, &spec, spec.pod, &err)) {
        check_note_error(checker, "sandbox", GRADE_FAILED, &err);
        return false;
    }
    check_note_ok(
        checker, "sandbox",
        pool_printf(checker->pool, "a controller makes the pod of a Sandbox in %s", namespace));
    return true;
}

bool check_controller(struct self_check *checker, const struct pod_backend *backend)
{
    const struct policy *policy = backend->terms.policy;
    struct strings tried = {0};
    bool ok = try_controller(checker, backend, &tried);
    for (size_t i = 0; ok && i < policy->tenants.count; i++) {
        checker->tenant = &policy->tenants.items[i];
        ok = try_controller(checker, backend, &tried);
    }
    checker->tenant = NULL;
    return ok;
}
