/* Operators, by precedence climbing. */
#include "contract/lint/python/parser.h"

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
    [TOKEN_ORDER] = LEVEL_COMPARE,
    [TOKEN_IS] = LEVEL_COMPARE,
    [TOKEN_IN] = LEVEL_COMPARE,
    [TOKEN_NOT] = LEVEL_COMPARE,
    [TOKEN_BAR] = LEVEL_BAR,
    [TOKEN_CARET] = LEVEL_CARET,
    [TOKEN_AMPERSAND] = LEVEL_AMPERSAND,
    [TOKEN_SHIFT] = LEVEL_SHIFT,
    [TOKEN_PLUS] = LEVEL_SUM,
    [TOKEN_MINUS] = LEVEL_SUM,
    [TOKEN_STAR] = LEVEL_PRODUCT,
    [TOKEN_SLASH] = LEVEL_PRODUCT,
    [TOKEN_PERCENT] = LEVEL_PRODUCT,
    [TOKEN_DOUBLE_SLASH] = LEVEL_PRODUCT,
    [TOKEN_AT] = LEVEL_PRODUCT,
};

static const bool starts_expression[TOKEN_KINDS] = {
    [TOKEN_NAME] = true,       [TOKEN_NUMBER] = true,       [TOKEN_STRING_START] = true,
    [TOKEN_OPEN_PAREN] = true, [TOKEN_OPEN_BRACKET] = true, [TOKEN_OPEN_BRACE] = true,
    [TOKEN_ELLIPSIS] = true,   [TOKEN_TILDE] = true,        [TOKEN_PLUS] = true,
    [TOKEN_MINUS] = true,      [TOKEN_STAR] = true,         [TOKEN_FALSE] = true,
    [TOKEN_NONE] = true,       [TOKEN_TRUE] = true,         [TOKEN_AWAIT] = true,
    [TOKEN_LAMBDA] = true,     [TOKEN_NOT] = true,
};

bool py_at_expression(const struct parser *p)
{
    return starts_expression[p->token->kind];
}

static struct ast *parse_level(struct parser *p, unsigned lowest);

static struct ast *parse_deeper(struct parser *p, enum level level)
{
    py_descend(p);
    struct ast *node = parse_level(p, level);
    py_ascend(p);
    return node;
}

static struct ast *take_unary(struct parser *p)
{
    struct ast *node = new_node(p, AST_UNARY);
    node->detail = p->token->kind;
    advance(p);
    return node;
}

static struct ast *parse_power(struct parser *p)
{
    struct ast *base;
    if (at(p, TOKEN_AWAIT)) {
        base = take_unary(p);
        base->first = py_parse_primary(p);
    } else {
        base = py_parse_primary(p);
    }
    if (!take(p, TOKEN_DOUBLE_STAR))
        return base;
    base->next = parse_deeper(p, LEVEL_SIGN);
    base->next->joiner = TOKEN_DOUBLE_STAR;
    return wrap(p, AST_BINARY, base);
}

static struct ast *parse_operand(struct parser *p, unsigned lowest)
{
    bool is_sign = at(p, TOKEN_MINUS) || at(p, TOKEN_PLUS) || at(p, TOKEN_TILDE);
    if (!is_sign && !(at(p, TOKEN_NOT) && lowest <= LEVEL_NOT))
        return parse_power(p);
    struct ast *node = take_unary(p);
    node->first = parse_deeper(p, is_sign ? LEVEL_SIGN : LEVEL_NOT);
    return node;
}

static uint8_t take_operator(struct parser *p)
{
    uint8_t kind = p->token->kind;
    advance(p);
    if (kind == TOKEN_NOT) {
        py_expect(p, TOKEN_IN);
        return TOKEN_NOT_IN;
    }
    return kind == TOKEN_IS && take(p, TOKEN_NOT) ? TOKEN_IS_NOT : kind;
}

static struct ast *parse_level(struct parser *p, unsigned lowest)
{
    struct ast *left = parse_operand(p, lowest);
    for (unsigned level; (level = levels[p->token->kind]) >= lowest;) {
        enum ast_kind kind = level == LEVEL_COMPARE ? AST_COMPARE : AST_BINARY;
        left = wrap(p, level <= LEVEL_AND ? AST_LOGIC : kind, left);
        struct children operands = children_of(left);
        while (levels[p->token->kind] == level) {
            uint8_t joiner = take_operator(p);
            add(&operands, parse_level(p, level + 1))->joiner = joiner;
        }
    }
    return left;
}

struct ast *py_parse_disjunction(struct parser *p)
{
    return parse_level(p, LEVEL_OR);
}

struct ast *py_parse_bitwise(struct parser *p)
{
    return parse_level(p, LEVEL_BAR);
}

struct ast *py_parse_expression(struct parser *p)
{
    if (at(p, TOKEN_LAMBDA))
        return py_parse_lambda(p);
    struct ast *node = py_parse_disjunction(p);
    if (!take(p, TOKEN_IF))
        return node;
    node = wrap(p, AST_CONDITIONAL, node);
    struct children parts = children_of(node);
    add(&parts, py_parse_disjunction(p));
    py_expect(p, TOKEN_ELSE);
    py_descend(p);
    add(&parts, py_parse_expression(p));
    py_ascend(p);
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

static struct ast *parse_star_or(struct parser *p, parse_function *parse_plain)
{
    return take(p, TOKEN_STAR) ? wrap(p, AST_STAR, py_parse_bitwise(p)) : parse_plain(p);
}

struct ast *py_parse_starred(struct parser *p)
{
    return parse_star_or(p, py_parse_expression);
}

struct ast *py_parse_starred_named(struct parser *p)
{
    return parse_star_or(p, py_parse_named);
}

struct ast *py_parse_target(struct parser *p)
{
    return parse_star_or(p, py_parse_primary);
}

struct ast *py_parse_tuple(struct parser *p, parse_function *parse_item)
{
    struct ast *first = parse_item(p);
    if (!at(p, TOKEN_COMMA))
        return first;
    struct ast *tuple = wrap(p, AST_TUPLE, first);
    struct children items = children_of(tuple);
    while (take(p, TOKEN_COMMA) && py_at_expression(p))
        add(&items, parse_item(p));
    return tuple;
}

struct ast *py_parse_value(struct parser *p)
{
    if (!at(p, TOKEN_YIELD))
        return py_parse_tuple(p, py_parse_starred);
    struct ast *node = new_node(p, AST_YIELD);
    p->scope->is_generator = true;
    advance(p);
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
    target->next =
        use == TARGET_COMPREHENSION ? py_parse_disjunction(p) : py_parse_tuple(p, py_parse_starred);
    return wrap(p, AST_EACH, target);
}
