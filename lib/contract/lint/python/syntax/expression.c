/* Expressions. Operators are parsed by precedence climbing. */
#include <string.h>

#include "contract/lint/python/syntax/parser.h"

enum level {
    LEVEL_OR = 1,
    LEVEL_AND,
    LEVEL_NOT,
    LEVEL_COMPARE,
    LEVEL_BAR,
    LEVEL_CARET,
    LEVEL_AMPERSAND,
    LEVEL_SHIFT,
    LEVEL_SUM,
    LEVEL_PRODUCT,
    LEVEL_SIGN,
};

static const uint8_t levels[TOKEN_KINDS] = {
    [TOKEN_OR] = LEVEL_OR,
    [TOKEN_AND] = LEVEL_AND,
    [TOKEN_EQUAL] = LEVEL_COMPARE,
    [TOKEN_NOT_EQUAL] = LEVEL_COMPARE,
    ['<'] = LEVEL_COMPARE,
    ['>'] = LEVEL_COMPARE,
    [TOKEN_ORDER] = LEVEL_COMPARE,
    [TOKEN_IS] = LEVEL_COMPARE,
    [TOKEN_IN] = LEVEL_COMPARE,
    [TOKEN_NOT] = LEVEL_COMPARE,
    ['|'] = LEVEL_BAR,
    ['^'] = LEVEL_CARET,
    ['&'] = LEVEL_AMPERSAND,
    [TOKEN_SHIFT] = LEVEL_SHIFT,
    ['+'] = LEVEL_SUM,
    ['-'] = LEVEL_SUM,
    ['*'] = LEVEL_PRODUCT,
    ['/'] = LEVEL_PRODUCT,
    ['%'] = LEVEL_PRODUCT,
    [TOKEN_DOUBLE_SLASH] = LEVEL_PRODUCT,
    ['@'] = LEVEL_PRODUCT,
};

bool py_at_expression(const struct parser *p)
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

static struct ast *parse_level(struct parser *p, unsigned lowest);

static bool at_comprehension(const struct parser *p)
{
    return at(p, TOKEN_FOR) || at_pair(p, TOKEN_ASYNC, TOKEN_FOR);
}

static struct ast *parse_comprehension(struct parser *p, struct ast *element)
{
    if (element->kind == AST_STAR || element->kind == AST_DOUBLE_STAR)
        py_fail_at(p, element->offset, "unpacking in a comprehension");
    struct ast *node = wrap(p, AST_COMPREHENSION, element);
    while (at_comprehension(p)) {
        take(p, TOKEN_ASYNC);
        advance(p);
        add(node, py_parse_each(p, TARGET_COMPREHENSION));
        while (take(p, TOKEN_IF)) /* only Python 3.8 takes the lambda */
            add(node, at(p, TOKEN_LAMBDA) ? py_parse_lambda(p) : parse_level(p, LEVEL_OR));
    }
    return node;
}

/* After the first item of a display. */
static struct ast *parse_rest(struct parser *p, struct ast *node, parse_function *parse_item,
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

static struct ast *parse_parentheses(struct parser *p)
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

static struct ast *parse_pair(struct parser *p, struct ast *key)
{
    py_expect(p, ':');
    key->next = py_parse_expression(p);
    return wrap(p, AST_PAIR, key);
}

static struct ast *parse_dict_item(struct parser *p)
{
    if (take(p, TOKEN_DOUBLE_STAR))
        return wrap(p, AST_DOUBLE_STAR, parse_level(p, LEVEL_BAR));
    return parse_pair(p, py_parse_expression(p));
}

static bool at_star_or_walrus(const struct parser *p)
{
    return at(p, '*') || at_pair(p, TOKEN_NAME, TOKEN_WALRUS);
}

static struct ast *parse_braces(struct parser *p)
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

static struct ast *parse_atom(struct parser *p)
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

static struct ast *parse_argument(struct parser *p)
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

struct ast *py_parse_arguments(struct parser *p, bool allows_generator)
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

static struct ast *parse_bound(struct parser *p)
{
    return py_at_expression(p) ? py_parse_expression(p) : new_node(p, AST_ABSENT);
}

static struct ast *parse_slice(struct parser *p)
{
    if (at_star_or_walrus(p))
        return parse_argument(p);
    struct ast *start = at(p, ':') ? new_node(p, AST_ABSENT) : py_parse_expression(p);
    if (!take(p, ':'))
        return start;
    start->next = parse_bound(p);
    start->next->next = take(p, ':') ? parse_bound(p) : new_node(p, AST_ABSENT);
    return wrap(p, AST_SLICE, start);
}

/* An attribute, a call or a subscript. */
static struct ast *parse_trailer(struct parser *p)
{
    if (at(p, '('))
        return py_parse_arguments(p, true);
    if (take(p, '.'))
        return py_parse_name(p, AST_ATTRIBUTE);
    advance(p);
    struct ast *index = parse_slice(p);
    if (at(p, ','))
        index = parse_rest(p, wrap(p, AST_TUPLE, index), parse_slice, ']');
    else
        py_expect(p, ']');
    return wrap(p, AST_INDEX, index);
}

static struct ast *parse_primary(struct parser *p)
{
    uint32_t offset = p->token->offset;
    struct ast *atom = parse_atom(p);
    struct ast *chain = NULL;
    while (at(p, '.') || at(p, '(') || at(p, '[')) {
        chain = chain ? chain : wrap(p, AST_CHAIN, atom);
        chain->offset = offset;
        add(chain, parse_trailer(p));
    }
    return chain ? chain : atom;
}

static struct ast *parse_deeper(struct parser *p, enum level level)
{
    py_descend(p);
    struct ast *node = parse_level(p, level);
    p->depth--;
    return node;
}

static struct ast *parse_unary(struct parser *p, unsigned lowest)
{
    const bool is_sign = at(p, '-') || at(p, '+') || at(p, '~');
    struct ast *node;
    if (is_sign || (at(p, TOKEN_NOT) && lowest <= LEVEL_NOT)) {
        node = take_node(p, AST_UNARY);
        add(node, parse_deeper(p, is_sign ? LEVEL_SIGN : LEVEL_NOT));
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
        add(node, parse_deeper(p, LEVEL_SIGN))->joiner = TOKEN_DOUBLE_STAR;
    }
    return node;
}

static struct ast *parse_level(struct parser *p, unsigned lowest)
{
    struct ast *left = parse_unary(p, lowest);
    for (unsigned level; (level = levels[p->token->kind]) >= lowest;) {
        enum ast_kind kind = level == LEVEL_COMPARE ? AST_COMPARE : AST_BINARY;
        left = wrap(p, level <= LEVEL_AND ? AST_LOGIC : kind, left);
        while (levels[p->token->kind] == level) {
            uint8_t joiner = p->token->kind;
            advance(p);
            if (joiner == TOKEN_NOT)
                py_expect(p, TOKEN_IN);
            else if (joiner == TOKEN_IS && take(p, TOKEN_NOT))
                joiner = TOKEN_NOT_EQUAL;
            add(left, parse_level(p, level + 1))->joiner = joiner;
        }
    }
    return left;
}

struct ast *py_parse_expression(struct parser *p)
{
    if (at(p, TOKEN_LAMBDA))
        return py_parse_lambda(p);
    struct ast *node = parse_level(p, LEVEL_OR);
    if (!take(p, TOKEN_IF))
        return node;
    node = wrap(p, AST_CONDITIONAL, node);
    add(node, parse_level(p, LEVEL_OR));
    py_expect(p, TOKEN_ELSE);
    py_descend(p);
    add(node, py_parse_expression(p));
    p->depth--;
    return node;
}

struct ast *py_parse_named(struct parser *p)
{
    if (!at_pair(p, TOKEN_NAME, TOKEN_WALRUS))
        return py_parse_expression(p);
    struct ast *node = py_parse_bound_name(p);
    advance(p);
    node->kind = AST_WALRUS;
    node->first = py_parse_expression(p);
    return node;
}

struct ast *py_parse_starred(struct parser *p)
{
    return take(p, '*') ? wrap(p, AST_STAR, parse_level(p, LEVEL_BAR)) : py_parse_expression(p);
}

struct ast *py_parse_starred_named(struct parser *p)
{
    return take(p, '*') ? wrap(p, AST_STAR, parse_level(p, LEVEL_BAR)) : py_parse_named(p);
}

struct ast *py_parse_target(struct parser *p)
{
    return take(p, '*') ? wrap(p, AST_STAR, parse_level(p, LEVEL_BAR)) : parse_primary(p);
}

struct ast *py_parse_tuple(struct parser *p, parse_function *parse_item)
{
    struct ast *first = parse_item(p);
    if (!at(p, ','))
        return first;
    struct ast *tuple = wrap(p, AST_TUPLE, first);
    while (take(p, ',') && py_at_expression(p))
        add(tuple, parse_item(p));
    return tuple;
}

struct ast *py_parse_value(struct parser *p)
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

struct ast *py_parse_each(struct parser *p, enum target_use use)
{
    struct ast *target = py_as_target(p, py_parse_tuple(p, py_parse_target), use);
    py_expect(p, TOKEN_IN);
    target->next = use == TARGET_COMPREHENSION ? parse_level(p, LEVEL_OR)
                                               : py_parse_tuple(p, py_parse_starred);
    return wrap(p, AST_EACH, target);
}
