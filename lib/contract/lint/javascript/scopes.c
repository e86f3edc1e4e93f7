/* Which declaration each name means. A symbol points to its innermost binding. */
#include "contract/lint/javascript/value.h"

struct resolver {
    struct script *script;
    struct js_binding *bindings;
    unsigned scope;
};

static struct js_binding *bind(struct resolver *r, struct symbol *symbol, unsigned scope)
{
    struct js_binding *binding = ARENA_NEW(&r->script->arena, struct js_binding);
    *binding = (struct js_binding){.symbol = symbol, .shadowed = symbol->binding, .scope = scope};
    symbol->binding = binding;
    return binding;
}

static void declare(struct resolver *r, const struct js_node *pattern)
{
    if (pattern->kind == JS_NAME) {
        const struct js_binding *known = pattern->symbol->binding;
        if (known && known->scope == r->scope)
            return;
        struct js_binding *binding = bind(r, pattern->symbol, r->scope);
        binding->next = r->bindings;
        r->bindings = binding;
    } else if (pattern->kind == JS_ASSIGN || pattern->kind == JS_PROPERTY) {
        declare(r, pattern->child);
    } else if (pattern->kind == JS_ARRAY || pattern->kind == JS_OBJECT ||
               pattern->kind == JS_SPREAD || pattern->kind == JS_VAR || pattern->kind == JS_LET) {
        for (const struct js_node *child = pattern->child; child; child = child->next)
            declare(r, child);
    }
}

static void declare_vars(struct resolver *r, const struct js_node *node)
{
    for (; node; node = node->next) {
        if (node->kind == JS_VAR)
            declare(r, node);
        else if (node->kind == JS_BLOCK || node->kind == JS_BRANCH || node->kind == JS_SEQUENCE ||
                 node->kind == JS_FOR_OF)
            declare_vars(r, node->child);
    }
}

static void declare_in_block(struct resolver *r, const struct js_node *statement)
{
    for (; statement; statement = statement->next) {
        if (statement->kind == JS_LET)
            declare(r, statement);
        else if (statement->kind == JS_HOISTED)
            for (const struct js_node *name = statement->child->next; name; name = name->next)
                declare(r, name);
    }
}

static void resolve(struct resolver *r, struct js_node *node)
{
    if (node->kind == JS_NAME) {
        struct symbol *symbol = node->symbol;
        node->binding = symbol->binding ? symbol->binding : bind(r, symbol, 0);
        return;
    }
    bool is_scope = node->kind == JS_FUNCTION || node->kind == JS_BLOCK ||
                    node->kind == JS_BRANCH || node->kind == JS_FOR_OF;
    r->scope += is_scope;
    if (node->kind == JS_FUNCTION) {
        declare(r, node->child);
        declare_vars(r, node->child->next);
    } else if (is_scope) {
        declare_in_block(r, node->child);
    }
    for (struct js_node *child = node->child; child; child = child->next)
        resolve(r, child);
    if (!is_scope)
        return;
    for (; r->bindings && r->bindings->scope == r->scope; r->bindings = r->bindings->next)
        r->bindings->symbol->binding = r->bindings->shadowed;
    r->scope--;
}

void js_resolve(struct script *script, struct js_node *program)
{
    struct resolver resolver = {script, .scope = 1};
    declare_vars(&resolver, program);
    resolve(&resolver, program);
}
