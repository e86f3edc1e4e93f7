#include "backend/pod/agent_sandbox_setup.h"

#include "backend/kube/resource.h"
#include "backend/pod/template.h"
#include "core/base/text.h"

static const char sandbox_template[] =
#include "kubernetes_sandbox.inc"
    ;

static json_t *rules_of(const json_t *objects, const char *role)
{
    for (size_t i = 0; i < json_array_size(objects); i++) {
        const json_t *object = json_array_get(objects, i);
        if (doc_is(object, "Role") && is_same_text(kube_metadata(object, "name"), role))
            return json_object_get(object, "rules");
    }
    return NULL;
}

bool agent_sandbox_set_up(struct pool *pool, json_t *objects, const char *namespace,
                          struct pod_resources used, struct error *err)
{
    if (!used.has_sandboxes)
        return true;
    json_auto_t *values = json_pack("{ss}", "namespace", namespace);
    put(values, "sandbox_rules", json_sprintf("sbx-sandboxes.%s", namespace));
    const json_t *more = template_fill(pool, sandbox_template, values, err);
    if (!more)
        return false;
    json_t *runner = rules_of(objects, "sbx-runner");
    for (size_t i = 0; !used.has_bare_pods && i < json_array_size(runner); i++)
        if (is_same_text(kube_text(json_array_get(runner, i), "resources.0"), "pods"))
            json_object_set(json_array_get(runner, i), "verbs", json_object_get(more, "pod_verbs"));
    json_array_extend(runner, json_object_get(more, "runner_rules"));
    json_array_extend(rules_of(objects, "sbx-reaper"), json_object_get(more, "reaper_rules"));
    json_array_extend(objects, json_object_get(more, "objects"));
    return true;
}
