/* Assignments, and all else that has targets. */
#include "contract/lint/python/api.h"

static void assign_to_chain(struct analysis *a, const struct ast *chain, const struct value *value)
{
    const struct ast *last = chain->first;
    while (last->next)
        last = last->next;
    const struct value *owner = py_evaluate_chain(a, chain, last);
    a->offset = chain->offset;
    py_note_escape(a, value);
    if (last->kind == AST_ATTRIBUTE)
        py_set_attribute(a, owner, last->name, value);
    else
        py_set_item(a, owner, py_mention(a, last->first), value);
}

static void unpack(struct analysis *a, const struct ast *targets, const struct value *value)
{
    int64_t position = 0;
    bool is_sequence = option_at(value, 0)->kind == VALUE_LIST;
    for (const struct ast *target = targets->first; target; target = target->next) {
        if (target->kind == AST_STAR) {
            size_t from = (size_t)MAX(position, 0);
            position = 0;
            for (const struct ast *later = target->next; later && position > -MAX_ITEMS;
                 later = later->next)
                position--;
            size_t to = py_is_exact_list(value) ? value->container->count + (size_t)position : 0;
            bool fits = from < to && to <= value->container->count;
            py_assign(a, target->first, fits ? py_sublist(a, value, from, to) : &py_unknown);
        } else {
            py_assign(a, target,
                      is_sequence ? py_item(a, value, py_number(a, position++)) : &py_unknown);
        }
    }
}

static void assign_to_name(struct analysis *a, const struct ast *target, const struct value *value)
{
    struct variable *variable = py_variable(a, a->frame, target->name);
    if (variable->frame != a->frame || a->frame->kind == FRAME_CLASS) {
        a->offset = target->offset;
        py_note_escape(a, value);
    }
    py_set(a, variable, value);
}

void py_assign(struct analysis *a, const struct ast *target, const struct value *value)
{
    count_step(a);
    switch (target->kind) {
    case AST_NAME:
        assign_to_name(a, target, value);
        break;
    case AST_CHAIN:
        assign_to_chain(a, target, value);
        break;
    case AST_TUPLE:
    case AST_LIST:
        unpack(a, target, value);
        break;
    case AST_STAR:
    case AST_PARTS:
    case AST_PATTERNS:
        for (const struct ast *part = target->first; part; part = part->next)
            py_assign(a, part, target->kind == AST_PATTERNS ? value : &py_unknown);
        break;
    default: /* a literal in a pattern */
        py_mention(a, target);
    }
}

/* In `a, b = f, g` the tuple is gone at once, so it hands nothing on. */
static bool is_parallel(const struct ast *value, const struct ast *target)
{
    if (value->kind != AST_TUPLE || target->kind != AST_TUPLE || target->next)
        return false;
    const struct ast *name = target->first;
    const struct ast *item = value->first;
    for (; name && item; name = name->next, item = item->next)
        if (name->kind != AST_NAME || (item->kind != AST_NAME && item->kind != AST_CHAIN))
            return false;
    return !name && !item;
}

void py_execute_assign(struct analysis *a, const struct ast *node)
{
    const struct ast *source = node->first;
    const struct value *value =
        is_parallel(source, source->next) ? py_mention(a, source) : py_evaluate(a, source);
    for (const struct ast *target = source->next; target; target = target->next)
        py_assign(a, target, value);
}

void py_execute_augment(struct analysis *a, const struct ast *node)
{
    const struct ast *operand = node->first->next;
    const struct value *old = py_evaluate(a, node->first);
    const struct value *value = py_evaluate(a, operand);
    bool is_in_place = (old->kind == VALUE_LIST && operand->joiner == TOKEN_PLUS) ||
                       (old->kind == VALUE_DICT && operand->joiner == TOKEN_BAR);
    if (is_in_place)
        py_extend(a, old, value);
    else
        py_assign(a, node->first, py_operate(a, operand->joiner, old, value));
}

void py_execute_delete(struct analysis *a, const struct ast *target)
{
    if (target->kind == AST_NAME) {
        bool is_global = !a->frame->parent && py_find_api(a, a->root, target->name);
        py_store(a, a->frame, target->name, is_global ? py_member(a, a->root, target->name) : NULL);
    } else if (target->kind == AST_CHAIN) {
        assign_to_chain(a, target, &py_unknown);
    } else {
        for (const struct ast *part = target->first; part; part = part->next)
            py_execute_delete(a, part);
    }
}
