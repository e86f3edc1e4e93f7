/* Calls that run or load code, and those that pass a value along. */
#include <string.h>

#include "contract/lint/javascript/apis.h"
#include "core/base/text.h"

struct js_value js_forbid(const struct js_call *call)
{
    checker_block(call->walk->script.checker, js_call_site(call));
    return JS_UNKNOWN;
}

/* Function is passed around as a type, so only a call of it counts. */
struct js_value js_check_constructor(const struct js_call *call)
{
    return js_argument(call, 0).kind == VALUE_NOTHING ? JS_UNKNOWN : js_forbid(call);
}

struct js_value js_check_computed_global(const struct js_call *call)
{
    struct call_site site = js_call_site(call);
    site.what = "this function";
    checker_warn(call->walk->script.checker, site);
    return JS_UNKNOWN;
}

struct js_value js_check_timer(const struct js_call *call)
{
    return js_argument(call, 0).kind == VALUE_TEXT ? js_forbid(call) : JS_UNKNOWN;
}

struct js_value js_check_worker(const struct js_call *call)
{
    const struct js_cell *eval = js_own(call->walk, js_argument(call, 1), "eval");
    const char *path = js_text_of(js_path_of_url(call));
    if ((eval && eval->value.kind != VALUE_NOTHING) || starts_with(path, "data:"))
        return js_forbid(call);
    checker_depends_on(call->walk->script.checker, sketch_known(path));
    return JS_UNKNOWN;
}

struct js_value js_check_require(const struct js_call *call)
{
    return js_load(call->walk, call->at, call->callee.api->text, js_text_of(js_argument(call, 0)));
}

struct js_value js_make_require(const struct js_call *call)
{
    return js_api_named(call->walk, "require");
}

struct js_value js_first_argument(const struct js_call *call)
{
    return js_argument(call, 0);
}

/* The prototype of a function has the function's constructor, which is all that is asked of it. */
struct js_value js_prototype_of(const struct js_call *call)
{
    struct js_value value = js_argument(call, 0);
    return value.kind == VALUE_FUNCTION ? value : JS_UNKNOWN;
}

struct js_value js_object_values(const struct js_call *call)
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

struct js_value js_object_assign(const struct js_call *call)
{
    struct js_value target = js_argument(call, 0);
    for (size_t i = 1; i < js_element_count(call->arguments); i++)
        js_spread(call->walk, target, js_argument(call, i), 0);
    return target;
}

struct js_value js_reflect_get(const struct js_call *call)
{
    return js_get(call->walk, js_argument(call, 0), js_key(call->walk, js_argument(call, 1)));
}

struct js_value js_reflect_apply(const struct js_call *call)
{
    bool is_new = strcmp(js_callee_member(call), "construct") == 0;
    if (!script_spend(&call->walk->script, NODE_EFFORT))
        return JS_UNKNOWN;
    return js_call((struct js_call){call->walk, call->at, js_argument(call, 0), JS_UNKNOWN,
                                    js_argument(call, is_new ? 1 : 2), is_new});
}
