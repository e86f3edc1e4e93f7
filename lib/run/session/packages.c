#include "run/session/packages.h"

#include <string.h>

#include "contract/request/packages.h"

static const char *version_of(const struct installed *package)
{
    return package->version ? package->version : "";
}

/* Two releases of a Python package can spell its name differently. */
static bool is_same_package(const struct installed *a, const struct installed *b)
{
    AUTO_POOL struct pool pool = {0};
    if (a->ecosystem != ECOSYSTEM_PYTHON || b->ecosystem != ECOSYSTEM_PYTHON)
        return a->ecosystem == b->ecosystem && strcasecmp(a->name, b->name) == 0;
    return strcmp(python_normal_form(&pool, a->name), python_normal_form(&pool, b->name)) == 0;
}

/* npm nests packages, so a list can hold several versions of one. */
static const struct installed *closest(const struct installed_list *list,
                                       const struct installed *package)
{
    const struct installed *found = NULL;
    for (const struct installed *one = list->items; one < list->items + list->count; one++)
        if (is_same_package(one, package) &&
            (!found || strcmp(version_of(one), version_of(package)) == 0))
            found = one;
    return found;
}

bool session_merge_packages(struct pool *pool, struct installed_list *kept,
                            const struct installed_list *added, struct error *err)
{
    const size_t count_before = kept->count;
    for (const struct installed *new = added->items; new < added->items + added->count; new ++) {
        const struct installed *old =
            closest(&(struct installed_list){kept->items, count_before}, new);
        if (!old)
            POOL_PUSH(pool, kept, *new);
        else if (strcmp(version_of(old), version_of(new)) != 0)
            return fail(err, REASON_SESSION,
                        "install: the session has %s %s, and this would add %s; name that version "
                        "too, or use another session",
                        old->name, version_of(old), version_of(new));
    }
    return true;
}
