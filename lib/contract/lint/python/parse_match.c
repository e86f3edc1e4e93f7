/* The match statement. A pattern becomes a target, since binding names is all that it does. */
#include <string.h>

#include "contract/lint/python/parser.h"

static parse_function parse_pattern;

/* No other statement that starts with a name ends in a colon. */
bool py_at_match(const struct parser *p)
{
    return py_at_word(p, "match") &&
           p->lexer.line.items[p->lexer.line.count - 2].kind == TOKEN_COLON;
}

static struct ast *parse_capture(struct parser *p)
{
    if (py_at_word(p, "_"))
        py_fail(p, "the wildcard as a name");
    return py_parse_bound_name(p);
}

static struct ast *parse_capture_or_wildcard(struct parser *p)
{
    if (!py_at_word(p, "_"))
        return parse_capture(p);
    advance(p);
    return new_node(p, AST_ABSENT);
}

static struct ast *parse_element(struct parser *p)
{
    return take(p, TOKEN_STAR) ? wrap(p, AST_STAR, parse_capture_or_wildcard(p)) : parse_pattern(p);
}

static struct ast *parse_elements(struct parser *p)
{
    struct ast *node = py_parse_tuple(p, parse_element);
    if (node->kind == AST_STAR)
        py_fail_at(p, node->offset, "unpacking without a comma");
    return node;
}

static struct ast *parse_sequence(struct parser *p)
{
    enum token_kind close = at(p, TOKEN_OPEN_PAREN) ? TOKEN_CLOSE_PAREN : TOKEN_CLOSE_BRACKET;
    struct ast *node = new_node(p, AST_LIST);
    struct children elements = children_of(node);
    advance(p);
    if (close == TOKEN_CLOSE_PAREN && !at(p, close))
        node = parse_elements(p);
    else
        while (!at(p, close) && add(&elements, parse_element(p)) && take(p, TOKEN_COMMA))
            continue;
    py_expect(p, close);
    return node;
}

static bool at_imaginary(const struct parser *p)
{
    return at(p, TOKEN_NUMBER) &&
           strchr("jJ", p->lexer.text[p->token->offset + p->token->detail - 1]);
}

static struct ast *parse_number(struct parser *p)
{
    bool is_negative = take(p, TOKEN_MINUS);
    bool is_imaginary = at_imaginary(p);
    if (!at(p, TOKEN_NUMBER))
        py_fail(p, "code without a pattern here");
    struct ast *number = py_parse_number(p);
    if (!take(p, TOKEN_PLUS) && !take(p, TOKEN_MINUS))
        return is_negative ? new_node(p, AST_OPAQUE) : number;
    if (is_imaginary || !at_imaginary(p))
        py_fail(p, "a sum in a pattern that is not a complex number");
    advance(p);
    return new_node(p, AST_OPAQUE);
}

/* A literal or a dotted name. */
static struct ast *parse_constant(struct parser *p)
{
    struct ast *node = new_node(p, AST_OPAQUE);
    if (at(p, TOKEN_STRING_START)) {
        node = py_parse_strings(p);
        return node->kind == AST_TEXT ? node : wrap(p, AST_MENTION, node);
    }
    if (take(p, TOKEN_NAME)) {
        while (take(p, TOKEN_DOT))
            py_expect_name(p);
    } else if (!take(p, TOKEN_NONE) && !take(p, TOKEN_TRUE) && !take(p, TOKEN_FALSE)) {
        return parse_number(p);
    }
    return node;
}

static struct ast *parse_mapping(struct parser *p)
{
    struct ast *node = new_node(p, AST_PARTS);
    struct children parts = children_of(node);
    advance(p);
    while (!at(p, TOKEN_CLOSE_BRACE)) {
        if (take(p, TOKEN_DOUBLE_STAR)) {
            add(&parts, parse_capture(p));
            take(p, TOKEN_COMMA);
            break;
        }
        if (at_pair(p, TOKEN_NAME, TOKEN_COLON))
            py_fail(p, "a plain name as the key in a pattern");
        add(&parts, parse_constant(p));
        py_expect(p, TOKEN_COLON);
        add(&parts, parse_pattern(p));
        if (!take(p, TOKEN_COMMA))
            break;
    }
    py_expect(p, TOKEN_CLOSE_BRACE);
    return node;
}

static struct ast *parse_class_arguments(struct parser *p)
{
    struct ast *node = new_node(p, AST_PARTS);
    struct children parts = children_of(node);
    bool has_keyword = false;
    while (!at(p, TOKEN_CLOSE_PAREN)) {
        has_keyword |= at_pair(p, TOKEN_NAME, TOKEN_ASSIGN);
        if (has_keyword) {
            py_expect_name(p);
            py_expect(p, TOKEN_ASSIGN);
        }
        add(&parts, parse_pattern(p));
        if (!take(p, TOKEN_COMMA))
            break;
    }
    py_expect(p, TOKEN_CLOSE_PAREN);
    return node;
}

static struct ast *parse_closed_pattern(struct parser *p)
{
    if (at(p, TOKEN_OPEN_PAREN) || at(p, TOKEN_OPEN_BRACKET))
        return parse_sequence(p);
    if (at(p, TOKEN_OPEN_BRACE))
        return parse_mapping(p);
    if (!at(p, TOKEN_NAME))
        return parse_constant(p);
    if (py_at_word(p, "_") ||
        (p->token[1].kind != TOKEN_DOT && p->token[1].kind != TOKEN_OPEN_PAREN))
        return parse_capture_or_wildcard(p);
    struct ast *dotted = parse_constant(p);
    return take(p, TOKEN_OPEN_PAREN) ? parse_class_arguments(p) : dotted;
}

static struct ast *parse_pattern(struct parser *p)
{
    struct ast *first = parse_closed_pattern(p);
    if (!at(p, TOKEN_BAR) && !at(p, TOKEN_AS))
        return first;
    struct ast *node = wrap(p, AST_PATTERNS, first);
    struct children patterns = children_of(node);
    while (take(p, TOKEN_BAR))
        add(&patterns, parse_closed_pattern(p));
    if (take(p, TOKEN_AS))
        add(&patterns, parse_capture(p));
    return node;
}

static struct ast *parse_case(struct parser *p)
{
    if (!py_at_word(p, "case"))
        py_fail(p, "code without a case here");
    advance(p);
    struct ast *node = wrap(p, AST_CASE, parse_elements(p));
    struct children parts = children_of(node);
    add(&parts, take(p, TOKEN_IF) ? py_parse_named(p) : new_node(p, AST_ABSENT));
    add(&parts, py_parse_block(p));
    return node;
}

struct ast *py_parse_match(struct parser *p)
{
    advance(p);
    struct ast *node = wrap(p, AST_MATCH, py_parse_tuple(p, py_parse_starred_named));
    struct children cases = children_of(node);
    if (node->first->kind == AST_STAR)
        py_fail_at(p, node->offset, "unpacking without a comma");
    py_expect(p, TOKEN_COLON);
    py_expect(p, TOKEN_NEWLINE);
    py_expect(p, TOKEN_INDENT);
    do
        add(&cases, parse_case(p));
    while (!take(p, TOKEN_DEDENT) && !at(p, TOKEN_END));
    return node;
}
