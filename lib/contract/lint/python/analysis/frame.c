/* Scopes: which variable a name means. */
#include "contract/lint/python/models/api.h"

struct py_frame *py_new_frame(struct analysis *a, enum frame_kind kind, struct py_frame *parent)
{
    struct py_frame *frame = ARENA_NEW(a->arena, struct py_frame);
    /* What a class body binds is not seen from the scopes inside it. */
    bool skips_parent = parent->kind == FRAME_CLASS;
    *frame = (struct py_frame){kind, a->arm, skips_parent ? parent->parent : parent};
    frame->owner = parent->owner;
    frame->self = parent->self;
    return frame;
}

static struct variable *new_variable(struct analysis *a, struct py_frame *frame)
{
    struct variable *variable = ARENA_NEW(a->arena, struct variable);
    variable->frame = frame;
    variable->owner_arm = frame->owner_arm;
    return variable;
}

/* One that hides a dangerous builtin starts as that builtin, in case it is set in only one arm. */
static struct variable *global_variable(struct analysis *a, struct symbol *name)
{
    if (!name->global) {
        const struct api *api = py_find_api(a, a->root, name);
        name->global = new_variable(a, &a->globals);
        if (api && api->rule != RULE_SYNTAX && !(api->traits & API_ATTRIBUTE))
            name->global->value = py_member(a, a->root, name);
    }
    return name->global;
}

static void add_variable(struct analysis *a, struct py_frame *frame, struct symbol *name,
                         struct variable *variable)
{
    name->is_ever_local = true;
    symbol_map_add(a->arena, &frame->variables, name, variable);
}

struct variable *py_declare(struct analysis *a, struct py_frame *frame, struct symbol *name)
{
    struct variable *variable = symbol_map_get(&frame->variables, name);
    if (!variable)
        add_variable(a, frame, name, variable = new_variable(a, frame));
    return variable;
}

/* What is found far out is noted in `frame`, so that deep nesting is paid for once. */
static struct variable *find_variable(struct analysis *a, struct py_frame *frame,
                                      struct symbol *name)
{
    const unsigned far = 4;
    struct variable *variable = NULL;
    unsigned distance = 0;
    for (struct py_frame *at = frame; name->is_ever_local && at->parent && !variable;
         at = at->parent) {
        variable = symbol_map_get(&at->variables, name);
        distance++;
    }
    if (!variable)
        variable = global_variable(a, name);
    if (distance > far && !py_spend(a, distance / far) && frame->kind == FRAME_FUNCTION)
        add_variable(a, frame, name, variable);
    return variable;
}

void py_declare_scope(struct analysis *a, struct py_frame *frame, const struct scope *scope)
{
    for (const struct binding *at = scope->last; at; at = at->previous) {
        count_step(a);
        if (at->kind < BINDING_GLOBAL || symbol_map_get(&frame->variables, at->name))
            continue;
        struct py_frame *outer = at->kind == BINDING_GLOBAL ? &a->globals : frame->parent;
        add_variable(a, frame, at->name, find_variable(a, outer, at->name));
    }
    for (const struct binding *at = scope->last; at; at = at->previous)
        py_declare(a, frame, at->name);
}

struct variable *py_variable(struct analysis *a, struct py_frame *frame, struct symbol *name)
{
    return frame->parent ? py_declare(a, frame, name) : global_variable(a, name);
}

static const struct value *unless_data(struct analysis *a, const struct value *value,
                                       const struct value *otherwise)
{
    (void)a;
    return value->kind <= VALUE_INSTANCE ? otherwise : value;
}

const struct value *py_load(struct analysis *a, struct py_frame *frame, struct symbol *name)
{
    const struct variable *variable = find_variable(a, frame, name);
    if (!variable->value && frame->kind == FRAME_CLASS)
        variable = global_variable(a, name);
    const struct value *value = variable->value;
    /* A global that nothing binds is a builtin, or a module that a star import brought along. */
    if (!value)
        return variable->frame == &a->globals ? py_member(a, a->root, name) : &py_unknown;
    if (value->kind == VALUE_UNION && !py_spend(a, value->options.count / 4))
        return &py_unknown;
    /* A flag that another function sets may change at any time. */
    if (name->is_shared && value->kind <= VALUE_NUMBER)
        return &py_unknown;
    return a->is_unreachable ? py_combine(a, unless_data, value, &py_unknown) : value;
}

void py_store(struct analysis *a, struct py_frame *frame, struct symbol *name,
              const struct value *value)
{
    py_set(a, py_variable(a, frame, name), value);
}
