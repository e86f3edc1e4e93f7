#include "contract/request/waivers.h"

#include <string.h>

#include "core/base/lint_class.h"
#include "core/base/text.h"

bool waivers_expand(struct pool *pool, struct strings *waive, struct error *err)
{
    const char *choices[CLASS_COUNT + 1] = {[CLASS_COUNT] = "all"};
    memcpy((void *)choices, (const void *)class_names, sizeof class_names);
    for (size_t i = 0; i < waive->count; i++)
        if (!choice_parse(waive->items[i], NAMES(choices), &(unsigned){0}, err))
            return fail_in(err, "waive");
    if (strings_have(waive, choices[CLASS_COUNT])) {
        *waive = (struct strings){0};
        for (size_t i = 0; i < CLASS_COUNT; i++)
            strings_add(pool, waive, class_names[i]);
    }
    return true;
}
