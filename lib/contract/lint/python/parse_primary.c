/* Atoms, what is in brackets, and the attributes, calls and indexes that follow them. */
#include "contract/lint/python/parser.h"

static bool at_comprehension(const struct parser *p)
{
    return at(p, TOKEN_FOR) || at_pair(p, TOKEN_ASYNC, TOKEN_FOR);
}

static struct ast *parse_comprehension(struct parser *p, struct ast *element)
{
    if (element->kind == AST_STAR || element->kind == AST_DOUBLE_STAR)
        py_fail_at(p, element->offset, "unpacking in a comprehension");
    struct ast *node = wrap(p, AST_COMPREHENSION, element);
    struct children clauses = children_of(node);
    while (at_comprehension(p)) {
        take(p, TOKEN_ASYNC);
        advance(p);
        add(&clauses, py_parse_each(p, TARGET_COMPREHENSION));
        while (take(p, TOKEN_IF)) /* only Python 3.8 takes the lambda */
            add(&clauses, at(p, TOKEN_LAMBDA) ? py_parse_lambda(p) : py_parse_disjunction(p));
    }
    return node;
}

static struct ast *parse_rest(struct parser *p, struct ast *node, parse_function *parse_item,
                              enum token_kind close)
{
    if (at_comprehension(p)) {
        node = parse_comprehension(p, node->first);
    } else {
        struct children items = children_of(node);
        while (take(p, TOKEN_COMMA) && !at(p, close))
            add(&items, parse_item(p));
    }
    py_expect(p, close);
    return node;
}

static struct ast *parse_parentheses(struct parser *p)
{
    struct ast *tuple = new_node(p, AST_TUPLE);
    advance(p);
    if (take(p, TOKEN_CLOSE_PAREN))
        return tuple;
    bool is_yield = at(p, TOKEN_YIELD);
    tuple->first = is_yield ? py_parse_value(p) : py_parse_starred_named(p);
    if (!is_yield && !at(p, TOKEN_CLOSE_PAREN))
        return parse_rest(p, tuple, py_parse_starred_named, TOKEN_CLOSE_PAREN);
    if (tuple->first->kind == AST_STAR)
        py_fail_at(p, tuple->offset, "unpacking without a comma");
    py_expect(p, TOKEN_CLOSE_PAREN);
    return tuple->first;
}

static struct ast *parse_list(struct parser *p)
{
    struct ast *list = new_node(p, AST_LIST);
    advance(p);
    if (take(p, TOKEN_CLOSE_BRACKET))
        return list;
    list->first = py_parse_starred_named(p);
    return parse_rest(p, list, py_parse_starred_named, TOKEN_CLOSE_BRACKET);
}

static struct ast *parse_pair(struct parser *p, struct ast *key)
{
    py_expect(p, TOKEN_COLON);
    key->next = py_parse_expression(p);
    return wrap(p, AST_PAIR, key);
}

static struct ast *parse_dict_item(struct parser *p)
{
    if (take(p, TOKEN_DOUBLE_STAR))
        return wrap(p, AST_DOUBLE_STAR, py_parse_bitwise(p));
    return parse_pair(p, py_parse_expression(p));
}

static bool at_star_or_walrus(const struct parser *p)
{
    return at(p, TOKEN_STAR) || at_pair(p, TOKEN_NAME, TOKEN_WALRUS);
}

static struct ast *parse_braces(struct parser *p)
{
    struct ast *node = new_node(p, AST_DICT);
    advance(p);
    if (take(p, TOKEN_CLOSE_BRACE))
        return node;
    if (at(p, TOKEN_DOUBLE_STAR)) {
        node->first = parse_dict_item(p);
    } else {
        bool can_be_key = !at_star_or_walrus(p);
        node->first = py_parse_starred_named(p);
        if (can_be_key && at(p, TOKEN_COLON))
            node->first = parse_pair(p, node->first);
        else
            node->kind = AST_SET;
    }
    parse_function *parse_item = node->kind == AST_SET ? py_parse_starred_named : parse_dict_item;
    return parse_rest(p, node, parse_item, TOKEN_CLOSE_BRACE);
}

static struct ast *take_constant(struct parser *p, enum ast_kind kind)
{
    struct ast *node = new_node(p, kind);
    node->number = at(p, TOKEN_TRUE);
    advance(p);
    return node;
}

static struct ast *parse_atom(struct parser *p)
{
    switch (p->token->kind) {
    case TOKEN_NAME:
        return py_parse_name(p);
    case TOKEN_NUMBER:
        return py_parse_number(p);
    case TOKEN_STRING_START:
        return py_parse_strings(p);
    case TOKEN_OPEN_PAREN:
        return parse_parentheses(p);
    case TOKEN_OPEN_BRACKET:
        return parse_list(p);
    case TOKEN_OPEN_BRACE:
        return parse_braces(p);
    case TOKEN_TRUE:
    case TOKEN_FALSE:
        return take_constant(p, AST_NUMBER);
    case TOKEN_NONE:
        return take_constant(p, AST_NONE);
    case TOKEN_ELLIPSIS:
        return take_constant(p, AST_OPAQUE);
    default:
        py_fail(p, "code without an expression here");
        return new_node(p, AST_OPAQUE);
    }
}

static struct ast *parse_argument(struct parser *p)
{
    if (take(p, TOKEN_STAR))
        return wrap(p, AST_STAR, py_parse_expression(p));
    if (take(p, TOKEN_DOUBLE_STAR))
        return wrap(p, AST_DOUBLE_STAR, py_parse_expression(p));
    if (!at_pair(p, TOKEN_NAME, TOKEN_ASSIGN))
        return py_parse_named(p);
    struct ast *keyword = py_parse_name(p);
    advance(p);
    keyword->kind = AST_KEYWORD;
    keyword->first = py_parse_expression(p);
    return keyword;
}

struct ast *py_parse_arguments(struct parser *p, bool allows_generator)
{
    struct ast *call = new_node(p, AST_CALL);
    struct children arguments = children_of(call);
    bool has_keyword = false;
    bool has_double_star = false;
    advance(p);
    while (!at(p, TOKEN_CLOSE_PAREN)) {
        struct ast *argument = parse_argument(p);
        if (argument->kind == AST_KEYWORD || argument->kind == AST_DOUBLE_STAR) {
            has_keyword = true;
            has_double_star |= argument->kind == AST_DOUBLE_STAR;
        } else if (argument->kind == AST_STAR ? has_double_star : has_keyword) {
            py_fail_at(p, argument->offset, "a positional argument after a keyword argument");
        } else if (allows_generator && !call->first && at_comprehension(p)) {
            add(&arguments, parse_comprehension(p, argument));
            break;
        }
        add(&arguments, argument);
        if (!take(p, TOKEN_COMMA))
            break;
    }
    py_expect(p, TOKEN_CLOSE_PAREN);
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
    struct ast *start = at(p, TOKEN_COLON) ? new_node(p, AST_ABSENT) : py_parse_expression(p);
    if (!take(p, TOKEN_COLON))
        return start;
    start->next = parse_bound(p);
    start->next->next = take(p, TOKEN_COLON) ? parse_bound(p) : new_node(p, AST_ABSENT);
    return wrap(p, AST_SLICE, start);
}

static struct ast *parse_index(struct parser *p)
{
    struct ast *index = parse_slice(p);
    if (!at(p, TOKEN_COMMA)) {
        py_expect(p, TOKEN_CLOSE_BRACKET);
        return wrap(p, AST_INDEX, index);
    }
    struct ast *tuple = wrap(p, AST_TUPLE, index);
    return wrap(p, AST_INDEX, parse_rest(p, tuple, parse_slice, TOKEN_CLOSE_BRACKET));
}

static struct ast *parse_trailer(struct parser *p)
{
    if (at(p, TOKEN_OPEN_PAREN))
        return py_parse_arguments(p, true);
    if (take(p, TOKEN_OPEN_BRACKET))
        return parse_index(p);
    if (!take(p, TOKEN_DOT))
        return NULL;
    struct ast *attribute = py_parse_name(p);
    attribute->kind = AST_ATTRIBUTE;
    return attribute;
}

struct ast *py_parse_primary(struct parser *p)
{
    uint32_t offset = p->token->offset;
    struct ast *atom = parse_atom(p);
    struct ast *trailer = parse_trailer(p);
    if (!trailer)
        return atom;
    struct ast *chain = wrap(p, AST_CHAIN, atom);
    struct children trailers = children_of(chain);
    chain->offset = offset;
    for (; trailer; trailer = parse_trailer(p))
        add(&trailers, trailer);
    return chain;
}
