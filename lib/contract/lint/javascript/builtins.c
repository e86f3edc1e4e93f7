/* Calls that are no finding, but pass a value along. */
#include <string.h>

#include "contract/lint/javascript/apis.h"

static struct js_value first_argument(const struct js_call *call)
{
    return js_argument(call, 0);
}

/* The prototype of a function has the function's constructor, which is all that is asked of it. */
static struct js_value prototype_of(const struct js_call *call)
{
    struct js_value value = js_argument(call, 0);
    return value.kind == VALUE_FUNCTION ? value : JS_UNKNOWN;
}

static struct js_value object_values(const struct js_call *call)
{
    struct js_walk *walk = call->walk;
    struct js_value source = js_argument(call, 0);
    if (source.kind != VALUE_OBJECT ||
        !script_spend(&walk->script, source.object->count * sizeof(struct js_property)))
        return JS_UNKNOWN;
    struct js_value values = js_new_array(walk);
    for (const struct js_property *each = source.object->first; each; each = each->next)
        js_push(walk, values, js_read(walk, &each->cell));
    values.object->is_open = source.object->is_open;
    return values;
}

static struct js_value object_assign(const struct js_call *call)
{
    struct js_value target = js_argument(call, 0);
    for (size_t i = 1; i < js_element_count(call->arguments); i++)
        js_spread(call->walk, target, js_argument(call, i), 0);
    return target;
}

static struct js_value reflect_get(const struct js_call *call)
{
    return js_get(call->walk, js_argument(call, 0), js_key(call->walk, js_argument(call, 1)));
}

static struct js_value reflect_apply(const struct js_call *call)
{
    bool is_new = strcmp(js_callee_member(call), "construct") == 0;
    if (!script_spend(&call->walk->script, NODE_COST))
        return JS_UNKNOWN;
    return js_call((struct js_call){call->walk, call->at, js_argument(call, 0), JS_UNKNOWN,
                                    js_argument(call, is_new ? 1 : 2), is_new});
}

const struct js_api js_builtin_apis[] = {
    {"path", "normalize", first_argument},         {"fs", "realpath", first_argument},
    {"require", "resolve", first_argument},        {"url", "parse", first_argument},
    {NULL, "String encodeURI", first_argument},    {"String", "raw", first_argument},
    {"util", "promisify", first_argument},         {"Object", "freeze", first_argument},
    {"Object", "values", object_values},           {"Object", "assign", object_assign},
    {"Object", "getPrototypeOf", prototype_of},    {"Reflect", "get", reflect_get},
    {"Reflect", "apply construct", reflect_apply}, {0},
};
