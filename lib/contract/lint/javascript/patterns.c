/* Reading names, and binding values to names, members and patterns. */
#include "contract/lint/javascript/walk.h"

struct js_value js_read_name(struct js_walk *walk, const struct js_node *name)
{
    const struct js_binding *binding = name->binding;
    if (binding->scope == 0) {
        /* A stand-in for a global, as for fetch, is taken to do what the global does. */
        struct js_value global = js_global(walk, binding->symbol->text);
        if (!binding->cell.is_set || js_api_of(global))
            return global;
    }
    if (!binding->cell.is_set && walk->function)
        walk->function->ran_early = true;
    return js_read(walk, &binding->cell);
}

const struct symbol *js_property_key(struct js_walk *walk, const struct js_node *property)
{
    if (property->symbol)
        return property->symbol;
    return js_key(walk, js_evaluate(walk, property->child->next));
}

static void bind_elements(struct js_walk *walk, const struct js_node *pattern,
                          struct js_value array, enum js_binding_mode mode)
{
    for (size_t i = 0; pattern; pattern = pattern->next, i++) {
        if (pattern->kind != JS_SPREAD) {
            js_bind(walk, pattern, js_element(walk, array, i), mode);
            continue;
        }
        struct js_value rest = js_new_array(walk);
        js_spread(walk, rest, array, i);
        js_bind(walk, pattern->child, rest, mode);
    }
}

static void bind_properties(struct js_walk *walk, const struct js_node *pattern,
                            struct js_value object, enum js_binding_mode mode)
{
    for (; pattern; pattern = pattern->next) {
        bool is_rest = pattern->kind == JS_SPREAD;
        js_bind(walk, pattern->child,
                is_rest ? object : js_get(walk, object, js_property_key(walk, pattern)), mode);
    }
}

static struct js_value or_default(struct js_walk *walk, struct js_value value,
                                  struct js_value otherwise)
{
    bool is_known = value.kind != VALUE_UNKNOWN && value.kind != VALUE_NOTHING;
    return is_known ? value : js_merge(walk, value, otherwise);
}

/* What an assignment of `kind` leaves in a target that held `old`. */
static struct js_value combine(struct js_walk *walk, enum js_kind kind, struct js_value old,
                               struct js_value value)
{
    if (kind == JS_ADD_ASSIGN)
        return js_add(walk, old, value);
    return kind == JS_LOGICAL_ASSIGN ? js_merge(walk, old, value) : value;
}

/* The target is evaluated once, for it may hold assignments of its own. */
static struct js_value assign_member(struct js_walk *walk, const struct js_node *chain,
                                     enum js_kind kind, struct js_value value)
{
    const struct js_node *last = chain->child;
    while (last->next)
        last = last->next;
    if (last->kind != JS_MEMBER && last->kind != JS_INDEX)
        return js_evaluate(walk, chain);
    struct js_value owner = js_evaluate_chain(walk, chain, last);
    const struct symbol *key = js_link_key(walk, last);
    js_check_escape(walk, chain->at, value);
    if (kind != JS_ASSIGN)
        value = combine(walk, kind, js_get(walk, owner, key), value);
    js_put(walk, owner, key, value);
    return value;
}

void js_bind(struct js_walk *walk, const struct js_node *pattern, struct js_value value,
             enum js_binding_mode mode)
{
    script_spend_if_repeating(&walk->script, NODE_COST);
    walk->depth++;
    switch (pattern->kind) {
    case JS_NAME:
        (mode == JS_DECLARING ? js_initialize : js_write)(walk, &pattern->binding->cell, value);
        break;
    case JS_ASSIGN:
        value = or_default(walk, value, js_evaluate(walk, pattern->child->next));
        js_bind(walk, pattern->child, value, mode);
        break;
    case JS_ARRAY:
        bind_elements(walk, pattern->child, value, mode);
        break;
    case JS_OBJECT:
        bind_properties(walk, pattern->child, value, mode);
        break;
    case JS_CHAIN:
        assign_member(walk, pattern, JS_ASSIGN, value);
        break;
    default:
        js_evaluate(walk, pattern);
    }
    walk->depth--;
}

void js_declare(struct js_walk *walk, const struct js_node *declaration)
{
    for (const struct js_node *node = declaration->child; node; node = node->next) {
        if (node->kind == JS_ASSIGN)
            js_bind(walk, node->child, js_evaluate(walk, node->child->next), JS_DECLARING);
        else if (declaration->kind == JS_LET || node->kind != JS_NAME ||
                 !node->binding->cell.is_set)
            js_bind(walk, node, JS_UNDEFINED, JS_DECLARING);
    }
}

struct js_value js_assign(struct js_walk *walk, const struct js_node *assignment)
{
    const struct js_node *target = assignment->child;
    struct js_value value = js_evaluate(walk, target->next);
    if (target->kind == JS_CHAIN)
        return assign_member(walk, target, assignment->kind, value);
    if (target->kind == JS_NAME && assignment->kind != JS_ASSIGN)
        value = combine(walk, assignment->kind, js_read_name(walk, target), value);
    js_bind(walk, target, value, JS_ASSIGNING);
    return value;
}
