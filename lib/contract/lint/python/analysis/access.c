/* Attributes, items and slices. */
#include "contract/lint/python/models/api.h"

static struct symbol *symbol_of(struct analysis *a, const struct value *name)
{
    bool is_known = is_whole_text(name) && py_spend_on_text(a, name->text.start.len);
    return is_known ? symbol_intern(&a->module->symbols, name->text.start) : NULL;
}

static const struct value *known_attribute(struct analysis *a, const struct value *owner,
                                           struct symbol *name)
{
    switch (owner->kind) {
    case VALUE_TEXT:
    case VALUE_PATH:
    case VALUE_LIST:
    case VALUE_DICT:
        return py_method(a, a->types[owner->kind], owner, name);
    case VALUE_NAMESPACE:
        return py_method(a, a->types[VALUE_DICT], owner, name);
    case VALUE_OBJECT:
        return py_method(a, owner->outer->library, owner, name);
    case VALUE_LIBRARY: {
        const struct value *member = py_member(a, owner->library, name);
        if (member->kind == VALUE_LIBRARY ? member->library->is_modeled : member != &py_unknown)
            return member;
        /* It may be an object that was imported, as well as a module. */
        const struct value *method = py_method(a, a->types[VALUE_UNKNOWN], &py_unknown, name);
        return or_unknown(py_join(a, member == &py_unknown ? NULL : member, method));
    }
    case VALUE_INSTANCE:
    case VALUE_CLASS:
    case VALUE_SUPER:
        return py_user_attribute(a, owner, name);
    case VALUE_FRAME:
        return py_load(a, owner->frame, name);
    default:
        return NULL;
    }
}

const struct value *py_attribute(struct analysis *a, const struct value *owner, struct symbol *name)
{
    const struct value *value = NULL;
    if (owner->kind == VALUE_UNION) {
        if (!py_spend(a, owner->options.count))
            return py_attribute(a, &py_unknown, name);
        /* None has no attributes, so a program that goes on had something else. */
        for (size_t i = 0; i < owner->options.count; i++)
            if (owner->options.items[i] != &py_none)
                value = py_join(a, value, py_attribute(a, owner->options.items[i], name));
        return or_unknown(value);
    }
    value = known_attribute(a, owner, name);
    return or_unknown(value ? value : py_method(a, a->types[VALUE_UNKNOWN], owner, name));
}

static struct variable *attribute_variable(struct analysis *a, const struct value *owner,
                                           struct symbol *name)
{
    if (owner->kind == VALUE_CLASS || owner->kind == VALUE_FRAME)
        return py_variable(a, owner->kind == VALUE_CLASS ? owner->user_class->body : owner->frame,
                           name);
    if (owner->kind != VALUE_INSTANCE)
        return NULL;
    struct variable *variable = symbol_map_get(&owner->instance->attributes, name);
    if (!variable) {
        variable = ARENA_NEW(a->arena, struct variable);
        variable->owner_arm = owner->instance->owner_arm;
        symbol_map_add(a->arena, &owner->instance->attributes, name, variable);
    }
    return variable;
}

void py_set_attribute(struct analysis *a, const struct value *owner, struct symbol *name,
                      const struct value *value)
{
    for (size_t i = 0; i < option_count(owner); i++) {
        struct variable *variable = attribute_variable(a, option_at(owner, i), name);
        if (variable)
            py_set(a, variable,
                   py_join(a, option_count(owner) > 1 ? variable->value : NULL, value));
    }
}

const struct value *py_getattr(struct analysis *a, const struct value *owner,
                               const struct value *name)
{
    if (owner->kind == VALUE_UNION || name->kind == VALUE_UNION)
        return py_combine(a, py_getattr, owner, name);
    struct symbol *symbol = symbol_of(a, name);
    a->sensitive_uses += owner->kind == VALUE_LIBRARY && owner->library->is_modeled;
    if (symbol)
        return py_attribute(a, owner, symbol);
    return owner->kind == VALUE_LIBRARY ? py_computed_member(a, owner->library, name) : &py_unknown;
}

void py_setattr(struct analysis *a, const struct value *owner, const struct value *name,
                const struct value *value)
{
    struct symbol *symbol = symbol_of(a, name);
    if (symbol)
        py_set_attribute(a, owner, symbol, value);
}

const struct value *py_item(struct analysis *a, const struct value *owner, const struct value *key)
{
    if (owner->kind == VALUE_UNION || key->kind == VALUE_UNION)
        return py_combine(a, py_item, owner, key);
    switch (owner->kind) {
    case VALUE_LIST:
    case VALUE_DICT:
        return or_unknown(py_lookup(a, owner, key));
    case VALUE_NAMESPACE:
        return py_getattr(a, owner->inner, key);
    case VALUE_CLASS: /* a generic one */
        return owner;
    case VALUE_LIBRARY:
    case VALUE_OBJECT:
    case VALUE_INSTANCE:
        return py_call_with(a, py_attribute(a, owner, py_symbol(a, "__getitem__")), key);
    default:
        return &py_unknown;
    }
}

void py_set_item(struct analysis *a, const struct value *owner, const struct value *key,
                 const struct value *value)
{
    for (size_t i = 0; i < option_count(owner); i++) {
        const struct value *option = option_at(owner, i);
        if (option->kind == VALUE_LIST || option->kind == VALUE_DICT)
            py_put(a, option, key, value);
        else if (option->kind == VALUE_NAMESPACE)
            py_setattr(a, option->inner, key, value);
        else if (option->kind == VALUE_LIBRARY)
            py_call(a, py_attribute(a, option, py_symbol(a, "__setitem__")),
                    &(struct arguments){(struct argument[]){{NULL, key}, {NULL, value}}, 2});
    }
}

static bool find_bound(const struct value *bound, size_t len, size_t *at)
{
    if (bound->kind != VALUE_NUMBER)
        return bound->kind == VALUE_NONE;
    int64_t number = bound->number < 0 ? bound->number + (int64_t)len : bound->number;
    *at = MIN((size_t)MAX(number, 0), len);
    return true;
}

const struct value *py_sublist(struct analysis *a, const struct value *list, size_t from, size_t to)
{
    const struct value *part = py_container(a, VALUE_LIST);
    if (!py_spend(a, to - from))
        return &py_unknown;
    while (from < to)
        py_append(a, part, list->container->items[from++].value);
    return part;
}

/* Only of ASCII are positions in bytes those in characters. */
static bool is_ascii_text(struct analysis *a, const struct value *value)
{
    if (value->kind != VALUE_TEXT || !value->text.is_whole ||
        !py_spend_on_text(a, value->text.start.len))
        return false;
    for (size_t i = 0; i < value->text.start.len; i++)
        if (value->text.start.data[i] & 0x80)
            return false;
    return true;
}

static const struct value *evaluate_bound(struct analysis *a, const struct ast *bound)
{
    return bound->kind == AST_EMPTY ? &py_none : py_eval_noescape(a, bound);
}

const struct value *py_slice(struct analysis *a, const struct value *owner, const struct ast *slice)
{
    const struct value *start = evaluate_bound(a, slice->first);
    const struct value *stop = evaluate_bound(a, slice->first->next);
    const struct value *step = evaluate_bound(a, slice->first->next->next);
    bool is_list = owner->kind == VALUE_LIST;
    if (!is_list && !is_ascii_text(a, owner))
        return &py_unknown;
    size_t from = 0;
    size_t len = is_list ? owner->container->count : owner->text.start.len;
    size_t to = len;
    bool has_bounds = find_bound(start, len, &from) && find_bound(stop, len, &to);
    if (has_bounds && step == &py_none && (!is_list || owner->container->is_exact))
        return (is_list ? py_sublist : py_substring)(a, owner, from, MAX(from, to));
    if (is_list)
        return py_list_of(a, py_element(a, owner));
    if (start != &py_none || stop != &py_none || step->kind != VALUE_NUMBER || step->number != -1)
        return &py_unknown_text;
    char *reversed = arena_alloc(a->arena, len);
    for (size_t i = 0; i < len; i++)
        reversed[i] = owner->text.start.data[len - 1 - i];
    return py_text(a, (struct known_text){{reversed, len}, true});
}
