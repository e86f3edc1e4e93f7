#include "contract/policy/policy.h"

#include <string.h>
#include <strings.h>

#include "core/base/path.h"

const char *const effect_names[EFFECT_END] = {NULL, "read", "write", "delete", "irreversible"};
const char *const risk_names[RISK_END] = {NULL, "low", "medium", "high", "critical"};
const char *const tier_names[TIER_END] = {NULL, "local", "pod"};
const char *const arch_names[ARCH_END] = {NULL, "amd64", "arm64"};

const struct runtime *policy_runtime(const struct policy *policy, const char *language)
{
    for (size_t i = 0; i < policy->runtimes.count; i++)
        if (strcmp(policy->runtimes.items[i].language, language) == 0)
            return &policy->runtimes.items[i];
    return NULL;
}

const struct runtime *policy_runtime_for_file(const struct policy *policy, const char *path)
{
    const char *extension = strrchr(path_basename(path), '.');
    /* From the end, so that an operator's language wins over a built-in one. */
    for (size_t i = policy->runtimes.count; extension && i-- > 0;) {
        const struct runtime *runtime = &policy->runtimes.items[i];
        for (size_t j = 0; j < runtime->extensions.count; j++)
            if (strcasecmp(runtime->extensions.items[j], extension) == 0)
                return runtime;
    }
    return NULL;
}

const struct capability *policy_capability(const struct policy *policy, const char *name)
{
    const json_t *position = json_object_get(policy->capability_positions, name);
    return position ? &policy->capabilities.items[json_integer_value(position)] : NULL;
}

const char *language_capability(struct pool *pool, const char *language)
{
    return pool_printf(pool, "%s.execute", language);
}

void policy_stamp_put(json_t *object, const char *key, const struct policy_stamp *stamp)
{
    if (!stamp->version) {
        put(object, key, NULL);
        return;
    }
    json_t *member = put_object(object, key);
    put_text(member, "version", stamp->version);
    put_text(member, "sha256", stamp->sha256.hex);
    if (*stamp->file_sha256.hex)
        put_text(member, "file_sha256", stamp->file_sha256.hex);
}
