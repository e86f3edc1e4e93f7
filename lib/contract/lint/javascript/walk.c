/* The front end for JavaScript as Node runs it, CommonJS and ES modules alike. Every branch is
 * walked, and the body of a loop once, or once for each element of an array that is known. */
#include "contract/lint/javascript/walk.h"

static struct js_value read_name(struct js_walk *walk, const struct js_node *name)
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

static const struct symbol *property_key(struct js_walk *walk, const struct js_node *property)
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
                is_rest ? object : js_get(walk, object, property_key(walk, pattern)), mode);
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

static void declare(struct js_walk *walk, const struct js_node *declaration)
{
    for (const struct js_node *node = declaration->child; node; node = node->next) {
        if (node->kind == JS_ASSIGN)
            js_bind(walk, node->child, js_evaluate(walk, node->child->next), JS_DECLARING);
        else if (declaration->kind == JS_LET || node->kind != JS_NAME ||
                 !node->binding->cell.is_set)
            js_bind(walk, node, JS_UNDEFINED, JS_DECLARING);
    }
}

/* For JS_ASSIGN, JS_ADD_ASSIGN and JS_LOGICAL_ASSIGN. */
static struct js_value assign(struct js_walk *walk, const struct js_node *assignment)
{
    const struct js_node *target = assignment->child;
    struct js_value value = js_evaluate(walk, target->next);
    if (target->kind == JS_CHAIN)
        return assign_member(walk, target, assignment->kind, value);
    if (target->kind == JS_NAME && assignment->kind != JS_ASSIGN)
        value = combine(walk, assignment->kind, read_name(walk, target), value);
    js_bind(walk, target, value, JS_ASSIGNING);
    return value;
}

static struct js_value evaluate_all(struct js_walk *walk, const struct js_node *node)
{
    struct js_value last = JS_UNDEFINED;
    for (; node; node = node->next)
        last = js_evaluate(walk, node);
    return last;
}

static struct js_value evaluate_block(struct js_walk *walk, const struct js_node *statements)
{
    for (const struct js_node *node = statements; node; node = node->next) {
        if (node->kind != JS_HOISTED)
            continue;
        struct js_value value = js_evaluate(walk, node->child);
        for (const struct js_node *pattern = node->child->next; pattern; pattern = pattern->next)
            js_bind(walk, pattern, value, JS_DECLARING);
    }
    return evaluate_all(walk, statements);
}

static struct js_value evaluate_in_branch(struct js_walk *walk, const struct js_node *node)
{
    branch_enter(&walk->script);
    struct js_value value =
        node->kind == JS_BRANCH ? evaluate_block(walk, node->child) : js_evaluate(walk, node);
    branch_leave(&walk->script);
    return value;
}

static bool is_truthy(struct js_value value)
{
    if (value.kind == VALUE_TEXT)
        return *value.text && *value.text != *HOLE;
    return value.kind == VALUE_OBJECT || value.kind == VALUE_FUNCTION;
}

static struct js_value evaluate_operators(struct js_walk *walk, const struct js_node *node)
{
    const struct js_node *operand = node->child;
    struct js_value value = node->kind == JS_CONDITIONAL ? evaluate_in_branch(walk, operand)
                                                         : js_evaluate(walk, operand);
    while ((operand = operand->next)) {
        if (node->kind == JS_SUM) {
            value = js_add(walk, value, js_evaluate(walk, operand));
            continue;
        }
        struct js_value next = evaluate_in_branch(walk, operand);
        if (node->kind == JS_AND)
            value = next;
        else if (node->kind == JS_CONDITIONAL || !is_truthy(value))
            value = js_merge(walk, value, next);
    }
    return value;
}

struct js_value js_evaluate_elements(struct js_walk *walk, const struct js_node *nodes)
{
    struct js_value array = js_new_array(walk);
    for (; nodes; nodes = nodes->next) {
        struct js_value value = js_evaluate(walk, nodes);
        js_check_escape(walk, nodes->at, value);
        if (nodes->kind == JS_SPREAD)
            js_spread(walk, array, value, 0);
        else
            js_push(walk, array, value);
    }
    return array;
}

/* Returns `object`. */
static struct js_value add_members(struct js_walk *walk, struct js_value object,
                                   const struct js_node *member)
{
    for (; member; member = member->next) {
        if (member->kind == JS_BLOCK) {
            js_evaluate(walk, member);
            continue;
        }
        struct js_value value = js_evaluate(walk, member->child);
        js_check_escape(walk, member->child->at, value);
        if (member->child->kind == JS_FUNCTION && !value.function->is_arrow)
            value.function->self = object;
        if (member->kind == JS_SPREAD)
            js_spread(walk, object, value, 0);
        else
            js_put(walk, object, property_key(walk, member), value);
    }
    return object;
}

/* A class is one object of all its members, static or not, and the prototype of its instances. */
static struct js_value evaluate_class(struct js_walk *walk, const struct js_node *node)
{
    struct js_value parent = js_evaluate(walk, node->child);
    struct js_value class = js_new_object(walk);
    struct js_value outer = walk->self;
    class.object->prototype = parent.kind == VALUE_OBJECT ? parent.object : NULL;
    class.object->is_open = true;
    walk->self = class;
    add_members(walk, class, node->child->next);
    walk->self = outer;
    return class;
}

void js_for_each(struct js_walk *walk, struct js_value array,
                 void (*visit)(struct js_walk *walk, struct js_value element, const void *context),
                 const void *context)
{
    size_t effects = walk->effects;
    size_t count = js_element_count(array);
    visit(walk, count > 0 ? js_element(walk, array, 0) : JS_UNKNOWN, context);
    walk->script.repeats++;
    for (size_t i = 1; i < count && walk->effects != effects && script_spend(&walk->script, 1); i++)
        visit(walk, js_element(walk, array, i), context);
    walk->script.repeats--;
}

static void visit_loop_body(struct js_walk *walk, struct js_value element, const void *loop)
{
    const struct js_node *target = ((const struct js_node *)loop)->child;
    if (target->kind == JS_LET || target->kind == JS_VAR)
        js_bind(walk, target->child, element, JS_DECLARING);
    else
        js_bind(walk, target, element, JS_ASSIGNING);
    js_evaluate(walk, target->next->next);
}

static void run_statement(struct js_walk *walk, const struct js_node *node)
{
    if (node->kind == JS_VAR || node->kind == JS_LET) {
        declare(walk, node);
    } else if (node->kind == JS_FOR_OF) {
        js_for_each(walk, js_evaluate(walk, node->child->next), visit_loop_body, node);
    } else if (node->kind == JS_RETURN) {
        struct js_value value = evaluate_all(walk, node->child);
        walk->returned = js_merge(walk, walk->returned, value);
    } else if (node->kind != JS_HOISTED) {
        evaluate_all(walk, node->child);
    }
}

static struct js_value evaluate_kind(struct js_walk *walk, const struct js_node *node)
{
    switch (node->kind) {
    case JS_NAME:
        return read_name(walk, node);
    case JS_STRING:
    case JS_NUMBER:
        script_spend_if_repeating(&walk->script, bytes_of(node->text).len);
        return (struct js_value){node->kind == JS_STRING ? VALUE_TEXT : VALUE_NUMBER, {node->text}};
    case JS_NOTHING:
        return JS_UNDEFINED;
    case JS_THIS:
        return walk->self;
    case JS_IMPORT:
        return js_api_named(walk, "import");
    case JS_MODULE:
        return js_load(walk, node->at, "import", node->text);
    case JS_SUM:
    case JS_OR:
    case JS_AND:
    case JS_CONDITIONAL:
        return evaluate_operators(walk, node);
    case JS_SEQUENCE:
    case JS_SPREAD:
        return evaluate_all(walk, node->child);
    case JS_ASSIGN:
    case JS_ADD_ASSIGN:
    case JS_LOGICAL_ASSIGN:
        return assign(walk, node);
    case JS_ARRAY:
        return js_evaluate_elements(walk, node->child);
    case JS_OBJECT:
        return add_members(walk, js_new_object(walk), node->child);
    case JS_CLASS:
        return evaluate_class(walk, node);
    case JS_FUNCTION:
        return js_define_function(walk, node->function);
    case JS_CHAIN:
        return js_evaluate_chain(walk, node, NULL);
    case JS_BLOCK:
        return evaluate_block(walk, node->child);
    case JS_BRANCH:
        return evaluate_in_branch(walk, node);
    default:
        run_statement(walk, node);
        return JS_UNKNOWN;
    }
}

struct js_value js_evaluate(struct js_walk *walk, const struct js_node *node)
{
    walk->script.at = node->at;
    script_spend_if_repeating(&walk->script, NODE_COST);
    walk->depth++;
    struct js_value value = evaluate_kind(walk, node);
    walk->depth--;
    return value;
}

static void check_javascript(struct checker *checker, const char *path, struct bytes source)
{
    struct js_walk walk = {.script = {checker, LINT_JAVASCRIPT, js_rules, JS_RULE_UNFOLLOWED}};
    struct script *script = &walk.script;
    if (script_load(script, source, HOLE)) {
        const struct js_node *program = js_parse(script);
        walk.path = partial_in_workspace(script, path);
        walk.queue_end = &walk.queue;
        symbols_init(&walk.apis, &script->arena, 32);
        js_initialize(&walk, &walk.dir, js_text(JAIL_WORKSPACE));
        js_evaluate(&walk, program);
        js_walk_uncalled(&walk);
    } else {
        script_block(script, JS_RULE_TOO_COMPLEX, 0, "a file this long");
    }
    arena_free(&script->arena);
}

const struct front_end javascript_front_end = {{js_rules, JS_RULE_COUNT}, check_javascript};
