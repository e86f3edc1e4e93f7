/* The file's own classes, and their instances. */
#include "contract/lint/python/models/api.h"
#include "core/base/text.h"

enum { MAX_MRO = 16, MAX_FIELDS = 64 };

static void inherit(struct analysis *a, struct user_class *cls, const struct value *base)
{
    if (base->kind == VALUE_LIBRARY && base->library->api && !cls->library_base)
        cls->library_base = base;
    if (base->kind != VALUE_CLASS || !py_spend(a, base->user_class->fields.count))
        return;
    const struct user_class *parent = base->user_class;
    for (size_t i = 0; i < parent->mro.count && cls->mro.count < MAX_MRO; i++)
        ARENA_PUSH(a->arena, &cls->mro, parent->mro.items[i]);
    for (size_t i = 0; i < parent->fields.count && cls->fields.count < MAX_FIELDS; i++)
        ARENA_PUSH(a->arena, &cls->fields, parent->fields.items[i]);
    if (!cls->library_base)
        cls->library_base = parent->library_base;
}

const struct value *py_record_class(struct analysis *a, struct values fields)
{
    struct user_class *cls = ARENA_NEW(a->arena, struct user_class);
    const struct value *value = py_new(a, (struct value){VALUE_CLASS, .user_class = cls});
    ARENA_PUSH(a->arena, &cls->mro, value);
    cls->fields = fields;
    cls->body = py_new_frame(a, FRAME_CLASS, a->frame);
    cls->body->owner = value;
    return value;
}

const struct value *py_make_class(struct analysis *a, const struct ast *node)
{
    struct arguments bases = py_eval_arguments(a, node->first);
    const struct value *value = py_record_class(a, (struct values){0});
    struct user_class *cls = value->user_class;
    for (size_t i = 0; i < bases.count; i++)
        if (!bases.items[i].keyword)
            inherit(a, cls, option_at(bases.items[i].value, 0));

    struct values annotated = {0}; /* the last first */
    for (const struct binding *at = node->scope->last; at; at = at->previous)
        if (at->kind == BINDING_ANNOTATED)
            ARENA_PUSH(a->arena, &annotated, py_literal(a, at->name->text));
    while (annotated.count > 0 && cls->fields.count < MAX_FIELDS)
        ARENA_PUSH(a->arena, &cls->fields, annotated.items[--annotated.count]);

    struct py_frame *outer = a->frame;
    a->frame = cls->body;
    py_declare_scope(a, cls->body, node->scope);
    py_execute(a, node->first->next);
    a->frame = outer;
    return value;
}

const struct value *py_new_instance(struct analysis *a, const struct value *cls)
{
    struct instance *instance = ARENA_NEW(a->arena, struct instance);
    *instance = (struct instance){cls, .owner_arm = a->arm};
    return py_new(a, (struct value){VALUE_INSTANCE, .instance = instance});
}

static const struct value *find_inherited(const struct user_class *cls, size_t from,
                                          const struct symbol *name)
{
    for (size_t i = from; i < cls->mro.count; i++) {
        const struct py_frame *body = cls->mro.items[i]->user_class->body;
        const struct variable *variable = symbol_map_get(&body->variables, name);
        if (variable && variable->value)
            return variable->value;
    }
    return NULL;
}

static const struct value *class_of(const struct value *value)
{
    return value->kind == VALUE_INSTANCE ? value->instance->user_class : value;
}

static const struct value *bind_to(struct analysis *a, const struct value *member,
                                   const struct value *self)
{
    if (member->kind != VALUE_FUNCTION || member->function->method_kind == METHOD_STATIC)
        return member;
    if (member->function->method_kind == METHOD_CLASS)
        return py_pair(a, VALUE_METHOD, member, class_of(self));
    if (self->kind == VALUE_CLASS)
        return member;
    const struct value *method = py_pair(a, VALUE_METHOD, member, self);
    return member->function->method_kind == METHOD_PROPERTY ? py_call_with(a, method, NULL)
                                                            : method;
}

/* What a library's class adds to one of the file's. */
static const struct value *library_part(struct analysis *a, const struct user_class *cls,
                                        const struct value *self, struct symbol *name)
{
    if (!cls->library_base || self->kind != VALUE_INSTANCE)
        return NULL;
    struct library *base = cls->library_base->library;
    if (symbol_is(name, "__init__"))
        return py_pair(a, VALUE_METHOD, cls->library_base, self);
    const struct value *part = self->instance->library_part;
    if (part && part->kind >= VALUE_TEXT && part->kind <= VALUE_DICT)
        return py_method(a, a->types[part->kind], part, name);
    if (part && part->kind == VALUE_OBJECT)
        return py_method(a, part->outer->library, part, name);
    return py_method(a, base, py_pair(a, VALUE_OBJECT, cls->library_base, &py_unknown), name);
}

const struct value *py_user_attribute(struct analysis *a, const struct value *owner,
                                      struct symbol *name)
{
    bool is_super = owner->kind == VALUE_SUPER;
    const struct value *self = is_super ? owner->inner : owner;
    const struct value *cls = is_super ? owner->outer : class_of(owner);
    if (owner->kind == VALUE_INSTANCE) {
        const struct variable *variable = symbol_map_get(&owner->instance->attributes, name);
        if (variable && variable->value)
            return variable->value;
    }
    if (!cls)
        return NULL;
    const struct value *member = find_inherited(cls->user_class, is_super, name);
    if (member)
        return py_combine(a, bind_to, member, self);
    return library_part(a, cls->user_class, self, name);
}

/* As the __init__ that dataclasses and their kin write. */
static void set_fields(struct analysis *a, const struct value *instance,
                       const struct arguments *arguments)
{
    const struct values *fields = &instance->instance->user_class->user_class->fields;
    for (size_t i = 0; i < fields->count && py_spend(a, arguments->count / 4 + 1); i++) {
        const struct value *value = py_positional(arguments, i);
        if (!value)
            value = py_keyword(arguments, fields->items[i]->text.start);
        if (value || arguments->is_open)
            py_setattr(a, instance, fields->items[i], or_unknown(value));
    }
    const struct value *after = py_user_attribute(a, instance, py_symbol(a, "__post_init__"));
    py_call_with(a, or_unknown(after), NULL);
}

static const struct value *construct(struct analysis *a, const struct value *cls,
                                     const struct arguments *arguments)
{
    const struct value *instance = py_new_instance(a, cls);
    const struct value *init = py_user_attribute(a, instance, py_symbol(a, "__init__"));
    if (init)
        py_call(a, init, arguments);
    else
        set_fields(a, instance, arguments);
    return instance;
}

const struct value *py_instantiate(struct analysis *a, const struct value *cls,
                                   const struct arguments *arguments)
{
    const struct value *instance = construct(a, cls, arguments);
    for (size_t i = 0; i < cls->user_class->mro.count && !a->is_unreachable; i++)
        cls->user_class->mro.items[i]->user_class->last_instance = instance;
    return instance;
}

/* Python itself calls special methods, and a thread calls run. Any other method may be meant for
 * other instances than those that were seen. */
const struct value *py_likely_self(struct analysis *a, const struct function *method)
{
    struct user_class *cls = method->owner->user_class;
    const struct symbol *name = method->node->scope->name;
    if (method->method_kind == METHOD_STATIC || method->method_kind == METHOD_CLASS)
        return method->method_kind == METHOD_STATIC ? NULL : method->owner;
    if (cls->last_instance && name && (ends_with(name->text, "__") || symbol_is(name, "run")))
        return cls->last_instance;
    if (!cls->dummy_instance) {
        a->is_dry_run = cls->last_instance != NULL;
        struct arguments any = {.is_open = a->is_dry_run || cls->fields.count == 0};
        cls->dummy_instance = construct(a, method->owner, &any);
        a->is_dry_run = false;
    }
    return cls->dummy_instance;
}
