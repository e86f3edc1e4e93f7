/* The match statement. A pattern becomes a target, since binding names is all that it does. */
#include <string.h>

#include "contract/lint/python/syntax/parser.h"

static parse_function parse_pattern;

static struct ast *parse_capture(struct py_parser *p)
{
    if (py_at_word(p, "_"))
        py_fail(p, "the wildcard as a name");
    return py_parse_bound_name(p);
}

static struct ast *parse_capture_or_wildcard(struct py_parser *p)
{
    return py_at_word(p, "_") ? take_node(p, AST_EMPTY) : py_parse_bound_name(p);
}

static struct ast *parse_element(struct py_parser *p)
{
    return take(p, '*') ? wrap(p, AST_STAR, parse_capture_or_wildcard(p)) : parse_pattern(p);
}

/* As py_parse_tuple, but a star needs a tuple around it. */
static struct ast *parse_items(struct py_parser *p, parse_function *parse_item)
{
    struct ast *node = py_parse_tuple(p, parse_item);
    if (node->kind == AST_STAR)
        py_fail_at(p, node->offset, "unpacking without a comma");
    return node;
}

static struct ast *parse_sequence(struct py_parser *p)
{
    uint8_t close = at(p, '(') ? ')' : ']';
    struct ast *node = take_node(p, AST_LIST);
    if (close == ')' && !at(p, close))
        node = parse_items(p, parse_element);
    else
        while (!at(p, close) && add(node, parse_element(p)) && take(p, ','))
            continue;
    py_expect(p, close);
    return node;
}

static bool at_imaginary(const struct py_parser *p)
{
    return at(p, TOKEN_NUMBER) &&
           strchr("jJ", p->lexer.text[p->token->offset + p->token->detail - 1]);
}

static struct ast *parse_number(struct py_parser *p)
{
    bool is_negative = take(p, '-');
    bool is_imaginary = at_imaginary(p);
    if (!at(p, TOKEN_NUMBER))
        py_fail(p, "code without a pattern here");
    struct ast *number = py_parse_number(p);
    if (!take(p, '+') && !take(p, '-'))
        return is_negative ? new_node(p, AST_OPAQUE) : number;
    if (is_imaginary || !at_imaginary(p))
        py_fail(p, "a sum in a pattern that is not a complex number");
    advance(p);
    return new_node(p, AST_OPAQUE);
}

/* A literal or a dotted name. */
static struct ast *parse_constant(struct py_parser *p)
{
    struct ast *node = new_node(p, AST_OPAQUE);
    if (at(p, TOKEN_STRING_START)) {
        node = py_parse_strings(p);
        return node->kind == AST_TEXT ? node : wrap(p, AST_NOESCAPE, node);
    }
    if (take(p, TOKEN_NAME)) {
        while (take(p, '.'))
            py_expect_name(p);
    } else if (!take(p, TOKEN_NONE) && !take(p, TOKEN_TRUE) && !take(p, TOKEN_FALSE)) {
        return parse_number(p);
    }
    return node;
}

static struct ast *parse_mapping(struct py_parser *p)
{
    struct ast *node = take_node(p, AST_SUBPATTERNS);
    while (!at(p, '}')) {
        if (take(p, TOKEN_DOUBLE_STAR)) {
            add(node, parse_capture(p));
            take(p, ',');
            break;
        }
        if (at_pair(p, TOKEN_NAME, ':'))
            py_fail(p, "a plain name as the key in a pattern");
        add(node, parse_constant(p));
        py_expect(p, ':');
        add(node, parse_pattern(p));
        if (!take(p, ','))
            break;
    }
    py_expect(p, '}');
    return node;
}

static struct ast *parse_class_arguments(struct py_parser *p)
{
    struct ast *node = new_node(p, AST_SUBPATTERNS);
    bool has_keyword = false;
    while (!at(p, ')')) {
        has_keyword |= at_pair(p, TOKEN_NAME, '=');
        if (has_keyword) {
            py_expect_name(p);
            py_expect(p, '=');
        }
        add(node, parse_pattern(p));
        if (!take(p, ','))
            break;
    }
    py_expect(p, ')');
    return node;
}

static struct ast *parse_closed_pattern(struct py_parser *p)
{
    if (at(p, '(') || at(p, '['))
        return parse_sequence(p);
    if (at(p, '{'))
        return parse_mapping(p);
    if (!at(p, TOKEN_NAME))
        return parse_constant(p);
    if (py_at_word(p, "_") || (p->token[1].kind != '.' && p->token[1].kind != '('))
        return parse_capture_or_wildcard(p);
    struct ast *dotted = parse_constant(p);
    return take(p, '(') ? parse_class_arguments(p) : dotted;
}

static struct ast *parse_pattern(struct py_parser *p)
{
    struct ast *first = parse_closed_pattern(p);
    if (!at(p, '|') && !at(p, TOKEN_AS))
        return first;
    struct ast *node = wrap(p, AST_OR_PATTERN, first);
    while (take(p, '|'))
        add(node, parse_closed_pattern(p));
    if (take(p, TOKEN_AS))
        add(node, parse_capture(p));
    return node;
}

struct ast *py_parse_match(struct py_parser *p)
{
    advance(p);
    struct ast *node = wrap(p, AST_MATCH, parse_items(p, py_parse_starred_named));
    py_expect(p, ':');
    py_expect(p, TOKEN_NEWLINE);
    py_expect(p, TOKEN_INDENT);
    do {
        if (!py_at_word(p, "case"))
            py_fail(p, "code without a case here");
        advance(p);
        struct ast *option = add(node, wrap(p, AST_CASE, parse_items(p, parse_element)));
        add(option, take(p, TOKEN_IF) ? py_parse_named(p) : new_node(p, AST_EMPTY));
        add(option, py_parse_block(p));
    } while (!take(p, TOKEN_DEDENT) && !at(p, TOKEN_END));
    return node;
}
