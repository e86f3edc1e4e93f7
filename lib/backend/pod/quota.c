#include "backend/pod/quota.h"

#include <string.h>

#include "backend/kube/resource.h"
#include "core/base/text.h"

/* In thousandths; not above 0 where the pod takes none. */
static int64_t share_of(const json_t *pod, const char *name)
{
    const json_t *resources = kube_field(pod, "spec.containers.0.resources");
    if (strcmp(name, "pods") == 0 || strcmp(name, "count/pods") == 0 ||
        starts_with(name, "count/sandboxes.") || starts_with(name, "count/networkpolicies."))
        return 1000;
    const char *side = starts_with(name, "limits.") ? "limits" : "requests";
    const char *resource =
        starts_with(name, side) && name[strlen(side)] ? name + strlen(side) + 1 : name;
    return kube_thousandths(json_object_get(json_object_get(resources, side), resource));
}

bool quotas_admit_another(const json_t *quotas, const json_t *pod)
{
    for (size_t i = 0; i < json_array_size(quotas); i++) {
        const json_t *status = json_object_get(json_array_get(quotas, i), "status");
        const char *name;
        json_t *bound;
        json_object_foreach (json_object_get(status, "hard"), name, bound) {
            const int64_t share = share_of(pod, name);
            const int64_t hard = kube_thousandths(bound);
            const int64_t used =
                kube_thousandths(json_object_get(json_object_get(status, "used"), name));
            /* One that counts less than this pod has a scope that leaves it out. */
            if (share > 0 && hard >= 0 && used >= share && hard - used < share)
                return false;
        }
    }
    return true;
}
