/* The methods of strings, arrays and functions that carry a value along. */
#include <string.h>

#include "contract/lint/javascript/walk.h"

static struct js_value join(struct js_walk *walk, struct js_value array, const char *separator)
{
    const char *text = "";
    if (!js_is_array(array))
        return js_text(HOLE);
    for (size_t i = 0; i < array.object->count && walk->script.budget; i++) {
        text = partial_add(&walk->script, text, i > 0 ? separator : "");
        text = partial_add(&walk->script, text, js_text_of(js_element(walk, array, i)));
    }
    return js_text(partial_add(&walk->script, text, array.object->is_open ? HOLE : ""));
}

static bool call_on_text(const struct js_call *call, const char *name, struct js_value *result)
{
    if (strcmp(name, "concat") == 0)
        *result = js_add(call->walk, call->self, join(call->walk, call->arguments, ""));
    else if (is_listed("toString trim valueOf", bytes_of(name)))
        *result = call->self;
    else
        return false;
    return true;
}

static void visit_with_callback(struct js_walk *walk, struct js_value element, const void *context)
{
    const struct js_call *call = context;
    struct js_value arguments = js_new_array(walk);
    js_push(walk, arguments, element);
    arguments.object->is_open = true;
    branch_enter(&walk->script);
    js_call((struct js_call){walk, call->at, js_argument(call, 0), .arguments = arguments});
    branch_leave(&walk->script);
}

static bool call_on_array(const struct js_call *call, const char *name, struct js_value *result)
{
    struct js_walk *walk = call->walk;
    *result = JS_UNKNOWN;
    if (is_listed("forEach map flatMap filter find some every", bytes_of(name))) {
        js_for_each(walk, call->self, visit_with_callback, call);
    } else if (strcmp(name, "join") == 0) {
        struct js_value separator = js_argument(call, 0);
        *result =
            join(walk, call->self, separator.kind == VALUE_NOTHING ? "," : js_text_of(separator));
    } else if (strcmp(name, "push") == 0) {
        js_spread(walk, call->self, call->arguments, 0);
    } else {
        if (is_listed("pop shift unshift splice sort reverse fill", bytes_of(name)))
            js_put(walk, call->self, NULL, JS_UNKNOWN);
        return false;
    }
    return true;
}

static bool call_on_function(const struct js_call *call, const char *name, struct js_value *result)
{
    struct js_walk *walk = call->walk;
    struct js_call inner = {walk, call->at, call->self, js_argument(call, 0)};
    *result = JS_UNKNOWN;
    if (strcmp(name, "call") == 0) {
        inner.arguments = js_new_array(walk);
        js_spread(walk, inner.arguments, call->arguments, 1);
        *result = js_call(inner);
    } else if (strcmp(name, "apply") == 0) {
        inner.arguments = js_argument(call, 1);
        *result = js_call(inner);
    } else if (strcmp(name, "bind") == 0 && js_argument(call, 1).kind == VALUE_NOTHING) {
        *result = call->self;
    } else if (strcmp(name, "bind") == 0) { /* the arguments that it binds come first */
        inner.arguments = js_new_array(walk);
        js_spread(walk, inner.arguments, call->arguments, 1);
        inner.arguments.object->is_open = true;
        js_call(inner);
    } else if (strcmp(name, "then") == 0) { /* the promise of a module counts as the module */
        visit_with_callback(walk, call->self, call);
    } else {
        return false;
    }
    return true;
}

bool js_call_method(const struct js_call *call, const char *name, struct js_value *result)
{
    if (call->self.kind == VALUE_TEXT)
        return call_on_text(call, name, result);
    if (js_is_array(call->self))
        return call_on_array(call, name, result);
    if (call->self.kind == VALUE_FUNCTION ||
        (call->self.kind == VALUE_API && !js_api_of(call->callee)))
        return call_on_function(call, name, result);
    return false;
}
