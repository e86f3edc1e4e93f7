/* Expressions. Operators are parsed by precedence climbing. */
#include <string.h>

#include "contract/lint/python/syntax/parser.h"

enum precedence {
    PREC_OR = 1,
    PREC_AND,
    PREC_NOT,
    PREC_COMPARE,
    PREC_BAR,
    PREC_CARET,
    PREC_AMPERSAND,
    PREC_SHIFT,
    PREC_SUM,
    PREC_PRODUCT,
    PREC_SIGN,
};

static const uint8_t precedences[TOKEN_KINDS] = {
    [TOKEN_OR] = PREC_OR,
    [TOKEN_AND] = PREC_AND,
    [TOKEN_EQUAL] = PREC_COMPARE,
    [TOKEN_NOT_EQUAL] = PREC_COMPARE,
    ['<'] = PREC_COMPARE,
    ['>'] = PREC_COMPARE,
    [TOKEN_RELATIONAL] = PREC_COMPARE,
    [TOKEN_IS] = PREC_COMPARE,
    [TOKEN_IN] = PREC_COMPARE,
    [TOKEN_NOT] = PREC_COMPARE,
    ['|'] = PREC_BAR,
    ['^'] = PREC_CARET,
    ['&'] = PREC_AMPERSAND,
    [TOKEN_SHIFT] = PREC_SHIFT,
    ['+'] = PREC_SUM,
    ['-'] = PREC_SUM,
    ['*'] = PREC_PRODUCT,
    ['/'] = PREC_PRODUCT,
    ['%'] = PREC_PRODUCT,
    [TOKEN_DOUBLE_SLASH] = PREC_PRODUCT,
    ['@'] = PREC_PRODUCT,
};

bool py_at_expression(const struct py_parser *p)
{
    static const uint8_t first[] = {TOKEN_NAME,
                                    TOKEN_NUMBER,
                                    TOKEN_STRING_START,
                                    TOKEN_ELLIPSIS,
                                    TOKEN_FALSE,
                                    TOKEN_NONE,
                                    TOKEN_TRUE,
                                    TOKEN_AWAIT,
                                    TOKEN_LAMBDA,
                                    TOKEN_NOT,
                                    '(',
                                    '[',
                                    '{',
                                    '~',
                                    '+',
                                    '-',
                                    '*'};
    return memchr(first, p->token->kind, sizeof first);
}

static struct ast *parse_binary(struct py_parser *p, unsigned lowest);

static bool at_comprehension(const struct py_parser *p)
{
    return at(p, TOKEN_FOR) || at_pair(p, TOKEN_ASYNC, TOKEN_FOR);
}

static struct ast *parse_comprehension(struct py_parser *p, struct ast *element)
{
    if (element->kind == AST_STAR || element->kind == AST_DOUBLE_STAR)
        py_fail_at(p, element->offset, "unpacking in a comprehension");
    struct ast *node = wrap(p, AST_COMPREHENSION, element);
    while (at_comprehension(p)) {
        take(p, TOKEN_ASYNC);
        advance(p);
        add(node, py_parse_for_in(p, TARGET_COMPREHENSION));
        while (take(p, TOKEN_IF)) /* only Python 3.8 takes the lambda */
            add(node, at(p, TOKEN_LAMBDA) ? py_parse_lambda(p) : parse_binary(p, PREC_OR));
    }
    return node;
}

/* After the first item of a display. */
static struct ast *parse_rest(struct py_parser *p, struct ast *node, parse_function *parse_item,
                              uint8_t close)
{
    if (at_comprehension(p))
        node = parse_comprehension(p, node->first);
    else
        while (take(p, ',') && !at(p, close))
            add(node, parse_item(p));
    py_expect(p, close);
    return node;
}

static struct ast *parse_parentheses(struct py_parser *p)
{
    struct ast *tuple = take_node(p, AST_TUPLE);
    if (take(p, ')'))
        return tuple;
    bool is_yield = at(p, TOKEN_YIELD);
    add(tuple, is_yield ? py_parse_value(p) : py_parse_starred_named(p));
    if (!is_yield && !at(p, ')'))
        return parse_rest(p, tuple, py_parse_starred_named, ')');
    if (tuple->first->kind == AST_STAR)
        py_fail_at(p, tuple->offset, "unpacking without a comma");
    py_expect(p, ')');
    return tuple->first;
}

static struct ast *parse_pair(struct py_parser *p, struct ast *key)
{
    py_expect(p, ':');
    key->next = py_parse_expression(p);
    return wrap(p, AST_PAIR, key);
}

static struct ast *parse_dict_item(struct py_parser *p)
{
    if (take(p, TOKEN_DOUBLE_STAR))
        return wrap(p, AST_DOUBLE_STAR, parse_binary(p, PREC_BAR));
    return parse_pair(p, py_parse_expression(p));
}

static bool at_star_or_walrus(const struct py_parser *p)
{
    return at(p, '*') || at_pair(p, TOKEN_NAME, TOKEN_WALRUS);
}

static struct ast *parse_braces(struct py_parser *p)
{
    struct ast *node = take_node(p, AST_DICT);
    if (take(p, '}'))
        return node;
    if (at(p, TOKEN_DOUBLE_STAR)) {
        add(node, parse_dict_item(p));
        return parse_rest(p, node, parse_dict_item, '}');
    }
    bool can_be_key = !at_star_or_walrus(p);
    struct ast *first = py_parse_starred_named(p);
    if (can_be_key && at(p, ':')) {
        add(node, parse_pair(p, first));
        return parse_rest(p, node, parse_dict_item, '}');
    }
    node->kind = AST_SET;
    add(node, first);
    return parse_rest(p, node, py_parse_starred_named, '}');
}

static struct ast *parse_atom(struct py_parser *p)
{
    struct ast *node;
    switch (p->token->kind) {
    case TOKEN_NAME:
        return py_parse_name(p, AST_NAME);
    case TOKEN_NUMBER:
        return py_parse_number(p);
    case TOKEN_STRING_START:
        return py_parse_strings(p);
    case '(':
        return parse_parentheses(p);
    case '[':
        node = take_node(p, AST_LIST);
        if (take(p, ']'))
            return node;
        add(node, py_parse_starred_named(p));
        return parse_rest(p, node, py_parse_starred_named, ']');
    case '{':
        return parse_braces(p);
    case TOKEN_TRUE:
    case TOKEN_FALSE:
        node = take_node(p, AST_NUMBER);
        node->number = node->detail == TOKEN_TRUE;
        return node;
    case TOKEN_NONE:
        return take_node(p, AST_NONE);
    case TOKEN_ELLIPSIS:
        return take_node(p, AST_OPAQUE);
    default:
        py_fail(p, "code without an expression here");
        return new_node(p, AST_OPAQUE);
    }
}

static struct ast *parse_argument(struct py_parser *p)
{
    if (take(p, '*'))
        return wrap(p, AST_STAR, py_parse_expression(p));
    if (take(p, TOKEN_DOUBLE_STAR))
        return wrap(p, AST_DOUBLE_STAR, py_parse_expression(p));
    if (!at_pair(p, TOKEN_NAME, '='))
        return py_parse_named(p);
    struct ast *keyword = py_parse_name(p, AST_KEYWORD);
    advance(p);
    keyword->first = py_parse_expression(p);
    return keyword;
}

struct ast *py_parse_arguments(struct py_parser *p, bool allows_generator)
{
    struct ast *call = take_node(p, AST_CALL);
    bool has_keyword = false;
    bool has_double_star = false;
    while (!at(p, ')')) {
        struct ast *argument = parse_argument(p);
        if (argument->kind == AST_KEYWORD || argument->kind == AST_DOUBLE_STAR) {
            has_keyword = true;
            has_double_star |= argument->kind == AST_DOUBLE_STAR;
        } else if (argument->kind == AST_STAR ? has_double_star : has_keyword) {
            py_fail_at(p, argument->offset, "a positional argument after a keyword argument");
        } else if (allows_generator && !call->first && at_comprehension(p)) {
            add(call, parse_comprehension(p, argument));
            break;
        }
        add(call, argument);
        if (!take(p, ','))
            break;
    }
    py_expect(p, ')');
    return call;
}

static struct ast *parse_bound(struct py_parser *p)
{
    return py_at_expression(p) ? py_parse_expression(p) : new_node(p, AST_EMPTY);
}

static struct ast *parse_slice(struct py_parser *p)
{
    if (at_star_or_walrus(p))
        return parse_argument(p);
    struct ast *start = at(p, ':') ? new_node(p, AST_EMPTY) : py_parse_expression(p);
    if (!take(p, ':'))
        return start;
    start->next = parse_bound(p);
    start->next->next = take(p, ':') ? parse_bound(p) : new_node(p, AST_EMPTY);
    return wrap(p, AST_SLICE, start);
}

/* After the opening bracket. */
static struct ast *parse_subscript(struct py_parser *p)
{
    struct ast *index = parse_slice(p);
    if (at(p, ','))
        return parse_rest(p, wrap(p, AST_TUPLE, index), parse_slice, ']');
    py_expect(p, ']');
    return index;
}

static struct ast *parse_primary(struct py_parser *p)
{
    uint32_t offset = p->token->offset;
    struct ast *atom = parse_atom(p);
    if (!at(p, '.') && !at(p, '(') && !at(p, '['))
        return atom;
    struct ast *chain = wrap(p, AST_CHAIN, atom);
    chain->offset = offset;
    for (;;) {
        if (take(p, '.'))
            add(chain, py_parse_name(p, AST_ATTRIBUTE));
        else if (take(p, '['))
            add(chain, wrap(p, AST_SUBSCRIPT, parse_subscript(p)));
        else if (at(p, '('))
            add(chain, py_parse_arguments(p, true));
        else
            return chain;
    }
}

static struct ast *parse_nested(struct py_parser *p, enum precedence level)
{
    py_descend(p);
    struct ast *node = parse_binary(p, level);
    p->depth--;
    return node;
}

static struct ast *parse_unary(struct py_parser *p, unsigned lowest)
{
    const bool is_sign = at(p, '-') || at(p, '+') || at(p, '~');
    struct ast *node;
    if (is_sign || (at(p, TOKEN_NOT) && lowest <= PREC_NOT)) {
        node = take_node(p, AST_UNARY);
        add(node, parse_nested(p, is_sign ? PREC_SIGN : PREC_NOT));
        return node;
    }
    if (at(p, TOKEN_AWAIT)) {
        node = take_node(p, AST_UNARY);
        add(node, parse_primary(p));
    } else {
        node = parse_primary(p);
    }
    if (take(p, TOKEN_DOUBLE_STAR)) {
        node = wrap(p, AST_BINARY, node);
        add(node, parse_nested(p, PREC_SIGN))->op = TOKEN_DOUBLE_STAR;
    }
    return node;
}

static struct ast *parse_binary(struct py_parser *p, unsigned lowest)
{
    struct ast *left = parse_unary(p, lowest);
    for (unsigned level; (level = precedences[p->token->kind]) >= lowest;) {
        enum ast_kind kind = level == PREC_COMPARE ? AST_COMPARE : AST_BINARY;
        left = wrap(p, level <= PREC_AND ? AST_BOOL_OP : kind, left);
        while (precedences[p->token->kind] == level) {
            uint8_t op = p->token->kind;
            advance(p);
            if (op == TOKEN_NOT)
                py_expect(p, TOKEN_IN);
            else if (op == TOKEN_IS && take(p, TOKEN_NOT))
                op = TOKEN_NOT_EQUAL;
            add(left, parse_binary(p, level + 1))->op = op;
        }
    }
    return left;
}

struct ast *py_parse_expression(struct py_parser *p)
{
    if (at(p, TOKEN_LAMBDA))
        return py_parse_lambda(p);
    struct ast *node = parse_binary(p, PREC_OR);
    if (!take(p, TOKEN_IF))
        return node;
    node = wrap(p, AST_CONDITIONAL, node);
    add(node, parse_binary(p, PREC_OR));
    py_expect(p, TOKEN_ELSE);
    py_descend(p);
    add(node, py_parse_expression(p));
    p->depth--;
    return node;
}

struct ast *py_parse_named(struct py_parser *p)
{
    if (!at_pair(p, TOKEN_NAME, TOKEN_WALRUS))
        return py_parse_expression(p);
    struct ast *node = py_parse_bound_name(p);
    advance(p);
    node->kind = AST_WALRUS;
    node->first = py_parse_expression(p);
    return node;
}

struct ast *py_parse_starred(struct py_parser *p)
{
    return take(p, '*') ? wrap(p, AST_STAR, parse_binary(p, PREC_BAR)) : py_parse_expression(p);
}

struct ast *py_parse_starred_named(struct py_parser *p)
{
    return take(p, '*') ? wrap(p, AST_STAR, parse_binary(p, PREC_BAR)) : py_parse_named(p);
}

struct ast *py_parse_target(struct py_parser *p)
{
    return take(p, '*') ? wrap(p, AST_STAR, parse_binary(p, PREC_BAR)) : parse_primary(p);
}

struct ast *py_parse_tuple(struct py_parser *p, parse_function *parse_item)
{
    struct ast *first = parse_item(p);
    if (!at(p, ','))
        return first;
    struct ast *tuple = wrap(p, AST_TUPLE, first);
    while (take(p, ',') && py_at_expression(p))
        add(tuple, parse_item(p));
    return tuple;
}

struct ast *py_parse_value(struct py_parser *p)
{
    if (!at(p, TOKEN_YIELD))
        return py_parse_tuple(p, py_parse_starred);
    struct ast *node = take_node(p, AST_YIELD);
    p->scope->is_generator = true;
    if (take(p, TOKEN_FROM))
        node->first = wrap(p, AST_STAR, py_parse_expression(p));
    else if (py_at_expression(p))
        node->first = py_parse_tuple(p, py_parse_starred);
    return node;
}

struct ast *py_parse_for_in(struct py_parser *p, enum target_use use)
{
    struct ast *target = py_as_target(p, py_parse_tuple(p, py_parse_target), use);
    py_expect(p, TOKEN_IN);
    target->next = use == TARGET_COMPREHENSION ? parse_binary(p, PREC_OR)
                                               : py_parse_tuple(p, py_parse_starred);
    return wrap(p, AST_FOR_IN, target);
}
