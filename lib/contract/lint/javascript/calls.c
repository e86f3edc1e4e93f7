/* Chains, calls, and the methods that carry a value along. A function is walked at its first call,
 * and at later ones if it has an effect or is small enough to be a helper that builds a value. */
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

static struct js_value call_on_array(const struct js_call *call, const char *name)
{
    struct js_walk *walk = call->walk;
    if (is_listed("forEach map flatMap filter find some every", bytes_of(name))) {
        js_for_each(walk, call->self, visit_with_callback, call);
        return JS_UNKNOWN;
    }
    if (strcmp(name, "join") == 0) {
        struct js_value separator = js_argument(call, 0);
        return join(walk, call->self,
                    separator.kind == VALUE_NOTHING ? "," : js_text_of(separator));
    }
    if (strcmp(name, "push") == 0) {
        js_spread(walk, call->self, call->arguments, 0);
        return JS_UNKNOWN;
    }
    if (is_listed("pop shift unshift splice sort reverse fill", bytes_of(name)))
        js_put(walk, call->self, NULL, JS_UNKNOWN);
    return js_call(*call);
}

static struct js_value call_on_function(const struct js_call *call, const char *name)
{
    struct js_walk *walk = call->walk;
    struct js_call inner = {walk, call->at, call->self, js_argument(call, 0)};
    if (strcmp(name, "apply") == 0) {
        inner.arguments = js_argument(call, 1);
        return js_call(inner);
    }
    if (strcmp(name, "then") == 0) { /* the promise of a module counts as the module */
        visit_with_callback(walk, call->self, call);
        return JS_UNKNOWN;
    }
    const bool is_bind = strcmp(name, "bind") == 0;
    if (!is_bind && strcmp(name, "call") != 0)
        return js_call(*call);
    if (is_bind && js_argument(call, 1).kind == VALUE_NOTHING)
        return call->self;
    inner.arguments = js_new_array(walk);
    js_spread(walk, inner.arguments, call->arguments, 1);
    inner.arguments.object->is_open |= is_bind; /* more follow those that it binds */
    const struct js_value result = js_call(inner);
    return is_bind ? JS_UNKNOWN : result;
}

/* Some methods of strings, arrays and functions are followed. Any other is an ordinary call. */
static struct js_value call_method(const struct js_call *call, const char *name)
{
    const struct js_value self = call->self;
    if (self.kind == VALUE_TEXT && strcmp(name, "concat") == 0)
        return js_add(call->walk, self, join(call->walk, call->arguments, ""));
    if (self.kind == VALUE_TEXT && is_listed("toString trim valueOf", bytes_of(name)))
        return self;
    if (js_is_array(self))
        return call_on_array(call, name);
    if (self.kind == VALUE_FUNCTION || (self.kind == VALUE_API && !js_api_of(call->callee)))
        return call_on_function(call, name);
    return js_call(*call);
}

enum { HELPER_SIZE_MAX = 40, HELPER_DEPTH_MAX = 3 };

struct js_value js_define_function(struct js_walk *walk, struct js_function *function)
{
    function->self = function->is_arrow ? walk->self : JS_UNKNOWN;
    if (!function->is_queued) {
        function->is_queued = true;
        *walk->queue_end = function;
        walk->queue_end = &function->next;
    }
    return (struct js_value){VALUE_FUNCTION, .function = function};
}

static struct js_value walk_function(struct js_walk *walk, struct js_function *function,
                                     struct js_value self, struct js_value arguments)
{
    struct js_function *caller = walk->function;
    const struct js_value callers_self = walk->self;
    const struct js_value callers_result = walk->returned;
    size_t effects = walk->effects;
    bool is_repeat = function->is_walked;
    walk->function = function;
    walk->self = function->is_arrow || self.kind != VALUE_OBJECT ? function->self : self;
    walk->returned = JS_UNDEFINED;
    walk->script.repeats += is_repeat;
    function->is_walked = function->is_running = true;
    function->arguments = arguments;

    js_bind(walk, function->node->child, arguments, JS_DECLARING);
    js_evaluate(walk, function->node->child->next);

    struct js_value result = walk->returned;
    function->is_running = false;
    function->has_effect |= walk->effects != effects;
    walk->script.repeats -= is_repeat;
    walk->function = caller;
    walk->self = callers_self;
    walk->returned = callers_result;
    return result.kind == VALUE_NOTHING ? JS_UNKNOWN : result;
}

static struct js_value call_function(const struct js_call *call, struct js_function *function,
                                     struct js_value self)
{
    struct js_walk *walk = call->walk;
    bool is_helper = function->size <= HELPER_SIZE_MAX && walk->script.repeats < HELPER_DEPTH_MAX;
    bool is_worthwhile = !function->is_walked || function->has_effect || is_helper;
    bool is_too_deep = walk->depth > JS_DEPTH_MAX;
    if (is_worthwhile && script_can_enter(&walk->script, is_too_deep, function->is_walked) &&
        !function->is_running)
        return walk_function(walk, function, self, call->arguments);
    js_escape_arguments(call);
    return JS_UNKNOWN;
}

void js_walk_uncalled(struct js_walk *walk)
{
    for (struct js_function *function = walk->queue; function; function = function->next) {
        if (function->is_walked && !(function->ran_early && walk->script.budget))
            continue;
        branch_enter(&walk->script);
        walk_function(walk, function, JS_UNKNOWN, function->arguments);
        branch_leave(&walk->script);
    }
}

struct js_value js_argument(const struct js_call *call, size_t index)
{
    return js_element(call->walk, call->arguments, index);
}

void js_escape_arguments(const struct js_call *call)
{
    struct js_walk *walk = call->walk;
    if (!js_is_array(call->arguments))
        return;
    for (const struct js_property *each = call->arguments.object->first; each; each = each->next) {
        struct js_value value = each->cell.value;
        if (value.kind == VALUE_OBJECT && !value.object->is_array)
            value.object->is_open = true;
        if (value.kind != VALUE_FUNCTION ||
            (value.function->is_walked && !value.function->has_effect))
            continue;
        branch_enter(&walk->script);
        js_call((struct js_call){walk, call->at, value});
        branch_leave(&walk->script);
    }
}

static struct js_value construct(const struct js_call *call)
{
    struct js_walk *walk = call->walk;
    struct js_value instance = js_new_object(walk);
    struct js_value constructor = call->callee;
    instance.object->is_open = true;
    if (call->callee.kind == VALUE_OBJECT) {
        instance.object->prototype = call->callee.object;
        const struct js_cell *own = js_own(walk, call->callee, "constructor");
        constructor = own ? own->value : JS_UNKNOWN;
    }
    if (constructor.kind == VALUE_FUNCTION)
        call_function(call, constructor.function, instance);
    return instance;
}

struct js_value js_call(struct js_call call)
{
    if (call.callee.kind == VALUE_API)
        return js_call_api(&call);
    if (call.is_new && (call.callee.kind == VALUE_OBJECT || call.callee.kind == VALUE_FUNCTION))
        return construct(&call);
    if (call.callee.kind == VALUE_FUNCTION)
        return call_function(&call, call.callee.function, call.self);
    js_escape_arguments(&call);
    return JS_UNKNOWN;
}

const struct symbol *js_link_key(struct js_walk *walk, const struct js_node *link)
{
    return link->kind == JS_MEMBER ? link->symbol : js_key(walk, js_evaluate(walk, link->child));
}

struct js_value js_evaluate_chain(struct js_walk *walk, const struct js_node *chain,
                                  const struct js_node *end)
{
    struct js_value value = js_evaluate(walk, chain->child);
    struct js_value owner = JS_UNKNOWN;
    const struct symbol *key = NULL;
    for (const struct js_node *link = chain->child->next; link != end; link = link->next) {
        script_spend_if_repeating(&walk->script, NODE_COST);
        if (link->kind == JS_MEMBER || link->kind == JS_INDEX) {
            owner = value;
            key = js_link_key(walk, link);
            value = js_get(walk, owner, key);
            continue;
        }
        struct js_value arguments = js_evaluate_elements(walk, link->child);
        struct js_call call = {walk, chain->at, value, owner, arguments, link->kind == JS_NEW};
        value = key ? call_method(&call, key->text) : js_call(call);
        owner = JS_UNKNOWN;
        key = NULL;
    }
    return value;
}
