/* Functions, lambdas, classes and type aliases. */
#include "contract/lint/python/syntax/parser.h"

static void add_noescape(struct py_parser *p, struct ast *list, parse_function *parse)
{
    add(list, wrap(p, AST_NOESCAPE, parse(p)));
}

static struct ast *parse_parameter(struct py_parser *p, struct ast *list, enum parameter_kind kind,
                                   bool has_annotations)
{
    struct ast *parameter = add(list, py_parse_name(p, AST_PARAMETER));
    parameter->detail = (uint8_t)kind;
    if (has_annotations && take(p, ':'))
        add_noescape(p, list, kind == PARAMETER_STAR ? py_parse_starred : py_parse_expression);
    if (kind <= PARAMETER_KEYWORD && take(p, '='))
        parameter->first = py_parse_expression(p);
    return parameter;
}

static void parse_parameters(struct py_parser *p, struct ast *list, uint8_t close)
{
    const bool has_annotations = close != ':';
    enum { START, AFTER_NAME, AFTER_SLASH, AFTER_STAR, AFTER_DOUBLE_STAR } place = START;
    enum parameter_kind kind = PARAMETER_PLAIN; /* of the next one without a star */
    bool has_default = false;
    bool needs_keyword = false; /* after a bare star */
    while (!at(p, close)) {
        const uint32_t offset = p->token->offset;
        bool is_in_order = place != AFTER_DOUBLE_STAR;
        if (take(p, '/')) {
            is_in_order = place == AFTER_NAME;
            place = AFTER_SLASH;
        } else if (take(p, '*')) {
            is_in_order = place < AFTER_STAR;
            place = AFTER_STAR;
            kind = PARAMETER_KEYWORD;
            needs_keyword = !at(p, TOKEN_NAME);
            if (!needs_keyword)
                parse_parameter(p, list, PARAMETER_STAR, has_annotations);
        } else if (take(p, TOKEN_DOUBLE_STAR)) {
            place = AFTER_DOUBLE_STAR;
            parse_parameter(p, list, PARAMETER_DOUBLE_STAR, has_annotations);
        } else {
            place = MAX(place, AFTER_NAME);
            needs_keyword = false;
            if (parse_parameter(p, list, kind, has_annotations)->first)
                has_default = true;
            else if (has_default && kind == PARAMETER_PLAIN)
                py_fail_at(p, offset, "a parameter without a default after one with");
        }
        if (!is_in_order)
            py_fail_at(p, offset, "a parameter out of order");
        if (!take(p, ','))
            break;
    }
    if (needs_keyword)
        py_fail(p, "a bare * with no parameter after it");
    py_expect(p, close);
}

static struct ast *parse_in_scope(struct py_parser *p, struct ast *owner, struct symbol *name,
                                  parse_function *parse_body)
{
    struct scope *outer = p->scope;
    p->scope = owner->scope = ARENA_NEW(&p->module->arena, struct scope);
    p->scope->name = name;
    struct ast *body = parse_body(p);
    p->scope = outer;
    return body;
}

struct ast *py_parse_lambda(struct py_parser *p)
{
    struct ast *node = wrap(p, AST_LAMBDA, take_node(p, AST_PARAMETERS));
    py_descend(p);
    parse_parameters(p, node->first, ':');
    node->first->next = wrap(p, AST_RETURN, parse_in_scope(p, node, NULL, py_parse_expression));
    p->depth--;
    return node;
}

/* Adds their bounds and defaults to `list`. */
static void parse_type_parameters(struct py_parser *p, struct ast *list)
{
    if (!take(p, '['))
        return;
    do {
        bool is_tuple = take(p, '*');
        bool is_plain = !is_tuple && !take(p, TOKEN_DOUBLE_STAR);
        py_expect_name(p);
        if (is_plain && take(p, ':'))
            add_noescape(p, list, py_parse_expression);
        if (take(p, '='))
            add_noescape(p, list, is_tuple ? py_parse_starred : py_parse_expression);
    } while (take(p, ',') && !at(p, ']'));
    py_expect(p, ']');
}

struct ast *py_parse_definition(struct py_parser *p)
{
    struct ast decorators = {0};
    while (take(p, '@')) {
        add(&decorators, py_parse_named(p));
        py_expect(p, TOKEN_NEWLINE);
    }
    struct ast *node = new_node(p, AST_CLASS);
    if (!take(p, TOKEN_CLASS)) {
        node->kind = AST_FUNCTION;
        take(p, TOKEN_ASYNC);
        py_expect(p, TOKEN_DEF);
    }
    struct symbol *name = py_parse_bound_name(p)->name;
    if (node->kind == AST_CLASS) {
        struct ast bounds = {0};
        parse_type_parameters(p, &bounds);
        node->first = at(p, '(') ? py_parse_arguments(p, false) : new_node(p, AST_CALL);
        add(node->first, bounds.first); /* after the bases */
    } else {
        node->first = new_node(p, AST_PARAMETERS);
        parse_type_parameters(p, node->first);
        py_expect(p, '(');
        parse_parameters(p, node->first, ')');
        if (take(p, TOKEN_ARROW))
            add_noescape(p, node->first, py_parse_expression);
    }
    node->first->next = parse_in_scope(p, node, name, py_parse_block);
    node->first->next->next = decorators.first;
    return node;
}

struct ast *py_parse_type_alias(struct py_parser *p)
{
    struct ast *noescape = take_node(p, AST_NOESCAPE);
    noescape->next = py_parse_bound_name(p);
    parse_type_parameters(p, noescape);
    py_expect(p, '=');
    add(noescape, py_parse_expression(p));
    return wrap(p, AST_ASSIGN, noescape);
}
