#include "contract/policy/image.h"

#include <string.h>

#include "core/base/text.h"

/* As a container runtime reads it: python:3 is docker.io/library/python:3. */
static const char *full_name(struct pool *pool, const char *image)
{
    const char *slash = strchr(image, '/');
    if (!slash)
        return pool_printf(pool, "docker.io/library/%s", image);
    bool has_host = image + strcspn(image, ".:") < slash || starts_with(image, "localhost/");
    return has_host ? image : pool_printf(pool, "docker.io/%s", image);
}

bool image_is_approved(struct pool *pool, const struct kubernetes_policy *policy, const char *image)
{
    const struct strings *registries = &policy->registries;
    const char *name = full_name(pool, image);
    for (size_t i = 0; i < registries->count; i++)
        if (starts_with(name, pool_printf(pool, "%s/", registries->items[i])))
            return true;
    return registries->count == 0;
}
