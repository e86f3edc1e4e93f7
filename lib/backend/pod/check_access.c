/* --check: what the API server lets this account do, and what it must not. Nothing runs. */
#include <string.h>

#include "backend/kube/rest.h"
#include "backend/pod/check.h"
#include "backend/pod/manifests.h"
#include "core/base/text.h"

struct access {
    const char *namespace;
    const char *verb;
    const char *group;
    const char *resource; /* with its subresource, as pods/exec */
};

static bool ask(const struct pod_backend *backend, struct access access, bool *is_allowed,
                struct error *err)
{
    const char *slash = strchr(access.resource, '/');
    const struct kube_resource *kind = &kube_resources[KUBE_ACCESS_REVIEW];
    json_auto_t *review =
        json_pack("{sssss{s{ssssssss%ss}}}", "apiVersion", kind->api_version, "kind", kind->kind,
                  "spec", "resourceAttributes", "namespace", access.namespace, "verb", access.verb,
                  "group", access.group, "resource", access.resource, strcspn(access.resource, "/"),
                  "subresource", slash ? slash + 1 : "");
    struct kube_creation answer;
    if (!kube_create(backend->kube, kube_within(CHECK_CALL_MS), review, KUBE_FOR_REAL, &answer,
                     err))
        return false;
    json_auto_t *object = answer.object;
    *is_allowed = json_is_true(kube_field(object, "status.allowed"));
    return true;
}

static bool require_rule(const struct pod_backend *backend, const char *namespace,
                         const json_t *rule, struct error *err)
{
    const json_t *resources = json_object_get(rule, "resources");
    const json_t *verbs = json_object_get(rule, "verbs");
    const char *group = kube_text(rule, "apiGroups.0");
    for (size_t i = 0; i < json_array_size(resources); i++)
        for (size_t j = 0; j < json_array_size(verbs); j++) {
            const struct access access = {namespace, json_string_value(json_array_get(verbs, j)),
                                          group, json_string_value(json_array_get(resources, i))};
            bool is_allowed;
            if (!ask(backend, access, &is_allowed, err))
                return false;
            if (!is_allowed)
                return fail(err, REASON_FORBIDDEN, "this account may not %s %s in the namespace %s",
                            access.verb, access.resource, namespace);
        }
    return true;
}

static bool require_role(struct pool *pool, const struct pod_backend *backend, struct error *err)
{
    const struct pod_terms *terms = &backend->terms;
    const struct strings namespaces = manifests_namespaces(pool, terms->policy, terms->namespace);
    for (size_t i = 0; i < namespaces.count; i++) {
        const json_t *rules =
            manifests_runner_rules(pool, terms->policy, terms->namespace, namespaces.items[i], err);
        if (!rules)
            return false;
        for (size_t j = 0; j < json_array_size(rules); j++)
            if (!require_rule(backend, namespaces.items[i], json_array_get(rules, j), err))
                return false;
    }
    return true;
}

bool check_permissions(struct self_check *checker, const struct pod_backend *backend)
{
    const struct access secrets = {backend->terms.namespace, "get", "", "secrets"};
    struct error err;
    bool reads_secrets;
    if (!require_role(checker->pool, backend, &err) ||
        !ask(backend, secrets, &reads_secrets, &err)) {
        check_note_error(checker, "account", GRADE_FAILED, &err);
        return false;
    }
    if (reads_secrets)
        check_note_weak(checker, "account",
                        "it may do more than a runner needs, such as read Secrets",
                        checker->fixes[REASON_FORBIDDEN]);
    else
        check_note_ok(checker, "account", "it may do a runner's work, and read no Secret");
    return true;
}

/* Each is laid over the pod's spec, or over its container. */
static const struct {
    const char *what;
    const char *spec;
    const char *container;
} bad_pods[] = {
    {"a privileged container", "{}", "{\"securityContext\": {\"privileged\": true}}"},
    {"a host namespace", "{\"hostPID\": true}", "{}"},
    {"a host path", "{\"volumes\": [{\"name\": \"a\", \"hostPath\": {\"path\": \"/sbx-check\"}}]}",
     "{\"volumeMounts\": []}"},
    {"a mounted token", "{\"automountServiceAccountToken\": true}", "{}"},
    {"an unapproved image", "{}", "{\"image\": \"unapproved.invalid/sbx-check\"}"},
};

void check_admission(struct self_check *checker, const struct pod_backend *backend,
                     const struct pod_spec *spec)
{
    struct strings admitted = {0};
    for (size_t i = 0; i < LEN(bad_pods); i++) {
        json_auto_t *pod = json_deep_copy(spec->pod);
        json_object_update_new(kube_field(pod, "spec"), json_loads(bad_pods[i].spec, 0, NULL));
        json_object_update_new(kube_field(pod, "spec.containers.0"),
                               json_loads(bad_pods[i].container, 0, NULL));
        struct error err;
        if (check_submit(backend->kube, spec, pod, &err)) {
            strings_add(checker->pool, &admitted, bad_pods[i].what);
        } else if (err.reason != REASON_ADMISSION) {
            error_prefix(&err, "cannot tell whether %s is refused", bad_pods[i].what);
            check_note_error(checker, "admission", GRADE_WEAK, &err);
            return;
        }
    }
    if (admitted.count == 0) {
        check_note_ok(checker, "admission",
                      "privileges, host namespaces and paths, tokens and other images are refused");
        return;
    }
    AUTO_BUF struct buf list = {0};
    buf_add_text(&list, "this account could make a pod with ");
    text_add_choices(&list, admitted.items, admitted.count);
    check_note_weak(checker, "admission", buf_keep(&list, checker->pool).data,
                    fix_by_manifests(checker->pool, backend));
}
