/* Functions, lambdas, classes and type aliases. */
#include "contract/lint/python/syntax/parser.h"

struct signature {
    struct ast *parameters;
    bool has_annotations;
    bool has_any;
    bool has_default;
    bool has_slash;
    bool has_star;
    bool has_double_star;
    bool needs_keyword; /* after a bare star */
};

static void add_noescape(struct py_parser *p, struct ast *list, parse_function *parse)
{
    add(list, wrap(p, AST_NOESCAPE, parse(p)));
}

static void parse_parameter(struct py_parser *p, struct signature *signature,
                            enum parameter_kind kind)
{
    struct ast *parameter = add(signature->parameters, py_parse_name(p, AST_PARAMETER));
    parameter->detail = (uint8_t)kind;
    if (signature->has_annotations && take(p, ':'))
        add_noescape(p, signature->parameters,
                     kind == PARAMETER_STAR ? py_parse_starred : py_parse_expression);
    if (kind <= PARAMETER_KEYWORD && take(p, '='))
        parameter->first = py_parse_expression(p);
    else if (kind == PARAMETER_PLAIN && signature->has_default)
        py_fail_at(p, parameter->offset, "a parameter without a default after one with");
    signature->has_default |= parameter->first != NULL;
    signature->has_any = true;
}

static void parse_parameter_or_mark(struct py_parser *p, struct signature *signature)
{
    bool is_out_of_order = signature->has_double_star;
    uint32_t offset = p->token->offset;
    if (take(p, '/')) {
        is_out_of_order |= !signature->has_any || signature->has_slash || signature->has_star;
        signature->has_slash = true;
    } else if (take(p, '*')) {
        is_out_of_order |= signature->has_star;
        signature->has_star = true;
        signature->needs_keyword = !at(p, TOKEN_NAME);
        if (!signature->needs_keyword)
            parse_parameter(p, signature, PARAMETER_STAR);
    } else if (take(p, TOKEN_DOUBLE_STAR)) {
        signature->has_double_star = true;
        parse_parameter(p, signature, PARAMETER_DOUBLE_STAR);
    } else {
        signature->needs_keyword = false;
        parse_parameter(p, signature, signature->has_star ? PARAMETER_KEYWORD : PARAMETER_PLAIN);
    }
    if (is_out_of_order)
        py_fail_at(p, offset, "a parameter out of order");
}

static void parse_parameters(struct py_parser *p, struct ast *list, uint8_t close)
{
    struct signature signature = {list, .has_annotations = close != ':'};
    while (!at(p, close)) {
        parse_parameter_or_mark(p, &signature);
        if (!take(p, ','))
            break;
    }
    if (signature.needs_keyword)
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

static struct ast *parse_signature(struct py_parser *p)
{
    struct ast *list = new_node(p, AST_PARAMETERS);
    parse_type_parameters(p, list);
    py_expect(p, '(');
    parse_parameters(p, list, ')');
    if (take(p, TOKEN_ARROW))
        add_noescape(p, list, py_parse_expression);
    return list;
}

/* The bounds and defaults of its type parameters come last. */
static struct ast *parse_bases(struct py_parser *p)
{
    struct ast noescapes = {0};
    parse_type_parameters(p, &noescapes);
    struct ast *call = at(p, '(') ? py_parse_arguments(p, false) : new_node(p, AST_CALL);
    add(call, noescapes.first);
    return call;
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
    node->first = node->kind == AST_CLASS ? parse_bases(p) : parse_signature(p);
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
