/* Which namespaces are swept, and what remains there of a run. */
#include <string.h>

#include "backend/kube/rest.h"
#include "backend/pod/manifests.h"
#include "backend/pod/spec.h"
#include "core/base/text.h"
#include "ops/reap/pass.h"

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
    const struct policy *policy = reaper->options.cancel_id ? NULL : reaper_policy(reaper);
    if (policy)
        names = manifests_namespaces(
            reaper->pool, policy,
            pod_default_namespace(policy, reaper->options.kube.namespace, kube_namespace(kube)));
    else if (!reaper->options.cancel_id)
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

struct survey cluster_reap(struct reaper *reaper, const struct run_entries *runs)
{
    struct survey survey = {.remaining = doc_keep(reaper->pool, json_object())};
    if (!reaper->options.with_pods)
        return survey;
    struct error err;
    struct kube_server_info server;
    AUTO_KUBE struct kube *kube = kube_open(&reaper->options.kube, &err);
    if (!kube || !kube_ask_server(kube, kube_within(CLUSTER_CALL_MS), &server, &err)) {
        report(reaper, (struct reaped){"cluster", kube ? kube_server(kube) : "kubeconfig"},
               OUTCOME_FAILED, err.message);
        return survey;
    }
    survey.server = pool_strdup(reaper->pool, kube_server(kube));
    const struct strings namespaces = find_namespaces(reaper, kube, runs);
    for (size_t i = 0; i < namespaces.count; i++)
        namespace_reap((struct sweep){reaper, kube, server.unix_time_ms, namespaces.items[i]},
                       &survey);
    return survey;
}

bool survey_clears(const struct survey *survey, const struct run_entry *run, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    for (size_t i = 0; i < run->resources.count; i++) {
        const struct run_resource *object = &run->resources.items[i];
        if (is_cgroup(object))
            continue;
        const char *namespace =
            survey->server ? namespace_in(&pool, object->path, survey->server) : NULL;
        if (!namespace || !strings_have(&survey->namespaces, namespace))
            return fail(err, REASON_CLUSTER_UNREACHABLE,
                        "%.600s may be left; give --pods, with a kubeconfig that reaches it",
                        object->path);
        const char *uid = doc_text(survey->remaining, object->path);
        if (uid && (!object->uid || strcmp(uid, object->uid) == 0))
            return fail(err, REASON_CLUSTER_UNREACHABLE, "%.600s is still there", object->path);
    }
    return true;
}
