/* Arguments, and what a call does with each kind of value. */
#include <string.h>

#include "contract/lint/python/models/api.h"

enum { MAX_ARGUMENTS = 64 };

struct symbol *py_symbol(struct analysis *a, const char *text)
{
    return symbol_intern(&a->module->symbols, bytes_of(text));
}

void py_add_argument(struct analysis *a, struct arguments *arguments, struct symbol *keyword,
                     const struct value *value)
{
    /* After an unknown number of arguments, positions are unknown too. */
    if (arguments->count == MAX_ARGUMENTS || (arguments->is_open && !keyword))
        arguments->is_open = true;
    else
        ARENA_PUSH(a->arena, arguments, (struct argument){keyword, value});
}

void py_add_arguments(struct analysis *a, struct arguments *arguments, const struct arguments *more,
                      size_t from)
{
    for (size_t i = from; i < more->count; i++)
        py_add_argument(a, arguments, more->items[i].keyword, more->items[i].value);
    arguments->is_open |= more->is_open;
}

void py_spread(struct analysis *a, struct arguments *arguments, const struct value *values)
{
    if (!py_is_exact_list(values) || !py_spend(a, values->container->count)) {
        arguments->is_open = true;
        return;
    }
    for (size_t i = 0; i < values->container->count; i++)
        py_add_argument(a, arguments, NULL, values->container->items[i].value);
}

void py_spread_keywords(struct analysis *a, struct arguments *arguments, const struct value *values)
{
    if (values->kind != VALUE_DICT) {
        arguments->is_open = true;
        return;
    }
    for (size_t i = 0; i < values->container->count; i++) {
        const struct container_item *entry = &values->container->items[i];
        if (!is_whole_text(entry->key) || !py_spend(a, 1) ||
            !py_spend_on_text(a, entry->key->text.start.len)) {
            arguments->is_open = true;
            return;
        }
        struct symbol *keyword = symbol_intern(&a->module->symbols, entry->key->text.start);
        py_add_argument(a, arguments, keyword, entry->value);
    }
    arguments->is_open |= !values->container->is_exact;
}

const struct value *py_positional(const struct arguments *arguments, size_t position)
{
    for (size_t i = 0; i < arguments->count; i++)
        if (!arguments->items[i].keyword && position-- == 0)
            return arguments->items[i].value;
    return NULL;
}

/* The last one counts, since a call overrides what a partial gave. */
const struct value *py_keyword(const struct arguments *arguments, struct bytes keyword)
{
    for (size_t i = arguments->count; i-- > 0;) {
        const struct symbol *name = arguments->items[i].keyword;
        if (name && name->len == keyword.len && memcmp(name->text, keyword.data, keyword.len) == 0)
            return arguments->items[i].value;
    }
    return NULL;
}

struct arguments py_eval_arguments(struct analysis *a, const struct ast *call)
{
    struct arguments arguments = {0};
    for (const struct ast *node = call->first; node; node = node->next) {
        if (node->kind == AST_KEYWORD)
            py_add_argument(a, &arguments, node->name, py_eval_escaping(a, node->first));
        else if (node->kind == AST_STAR)
            py_spread(a, &arguments, py_eval(a, node->first));
        else if (node->kind == AST_DOUBLE_STAR)
            py_spread_keywords(a, &arguments, py_eval(a, node->first));
        else
            py_add_argument(a, &arguments, NULL, py_eval_escaping(a, node));
    }
    return arguments;
}

static const struct value *call_any(struct analysis *a, const struct value *callee,
                                    const struct arguments *arguments)
{
    const struct value *result = NULL;
    struct fork fork = py_fork(a);
    fork.is_exhaustive = true;
    for (size_t i = 0; i < callee->options.count; i++) {
        if (callee->options.items[i] == &py_none)
            continue;
        py_enter_arm(a, &fork, false);
        result = py_join(a, result, py_call(a, callee->options.items[i], arguments));
        a->flow = FLOW_ON;
        py_leave_arm(a, &fork);
    }
    py_merge(a, &fork);
    return or_unknown(result);
}

static const struct value *call_with_self(struct analysis *a, const struct value *callee,
                                          const struct value *self,
                                          const struct arguments *arguments)
{
    const enum value_kind kind = callee->kind;
    if (kind == VALUE_LIBRARY)
        return py_call_library(a, callee->library, self, arguments);
    if (kind == VALUE_FUNCTION)
        return py_call_function(a, callee->function, self, arguments);
    /* The other callables can lead to each other without end. */
    const bool is_object = kind == VALUE_INSTANCE || kind == VALUE_OBJECT;
    if (!is_object && kind != VALUE_UNION && kind != VALUE_PARTIAL && kind != VALUE_CLASS)
        return &py_unknown;
    if (!py_check_depth(a) || !py_spend(a, 1))
        return &py_unknown;
    if (kind == VALUE_UNION)
        return call_any(a, callee, arguments);
    if (kind == VALUE_PARTIAL) {
        struct arguments all = {0};
        if (!py_spend(a, callee->arguments->count + arguments->count))
            return &py_unknown;
        py_add_arguments(a, &all, callee->arguments, 0);
        py_add_arguments(a, &all, arguments, 0);
        return py_call(a, callee->outer, &all);
    }
    if (kind == VALUE_CLASS)
        return py_instantiate(a, callee, arguments);
    const struct value *method = py_attribute(a, callee, py_symbol(a, "__call__"));
    return method == callee ? &py_unknown : py_call(a, method, arguments);
}

const struct value *py_call(struct analysis *a, const struct value *callee,
                            const struct arguments *arguments)
{
    bool is_bound = callee->kind == VALUE_METHOD;
    uint32_t offset = a->offset;
    a->depth++;
    const struct value *result = call_with_self(a, is_bound ? callee->outer : callee,
                                                is_bound ? callee->inner : NULL, arguments);
    a->depth--;
    a->offset = offset;
    return result;
}

const struct value *py_call_with(struct analysis *a, const struct value *left,
                                 const struct value *right)
{
    struct argument argument = {NULL, right};
    return py_call(a, left, &(struct arguments){&argument, right != NULL});
}
