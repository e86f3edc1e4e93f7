/* Operators. A run of operators of one precedence is one node, so a long sum is no deep tree. */
#include <string.h>

#include "contract/lint/javascript/parser.h"

/* Precedences are told apart only as far as they make a difference to a string or a function. */
enum precedence { PREC_NONE, PREC_OR, PREC_AND, PREC_OTHER, PREC_SUM, PREC_PRODUCT };

static enum precedence precedence_of(const struct js_parser *p)
{
    static const enum precedence precedences[UINT8_MAX + 1] = {
        [TOKEN_OR] = PREC_OR,           [TOKEN_AND] = PREC_AND, [TOKEN_IN] = PREC_OTHER,
        [TOKEN_BINARY] = PREC_OTHER,    ['-'] = PREC_OTHER,     ['+'] = PREC_SUM,
        [TOKEN_PRODUCT] = PREC_PRODUCT, ['*'] = PREC_PRODUCT,   ['/'] = PREC_PRODUCT,
    };
    bool is_for_in = js_sees(p, TOKEN_IN) && p->brackets == p->for_brackets;
    return p->is_after_arrow || is_for_in ? PREC_NONE : precedences[p->lexer.token.type];
}

static bool is_no_operand(int type)
{
    if (type >= TOKEN_NAME)
        return type >= TOKEN_ARROW && type <= TOKEN_IN;
    return type == TOKEN_END || strchr("*?)]},;:=.", type);
}

/* Elsewhere it is a name like any other. */
static bool sees_await(const struct js_parser *p)
{
    return (p->traits & (JS_ASYNC | JS_TOP_LEVEL)) && js_sees_word(p, "await") &&
           !is_no_operand(js_peek(p).type);
}

/* `target` is set to something that is not known. */
static struct js_node *update(struct js_parser *p, struct js_node *target, struct js_node *operand)
{
    return js_pair(p, JS_ASSIGN, target, js_node(p, JS_OPAQUE, operand));
}

static struct js_node *parse_unary(struct js_parser *p)
{
    bool is_opaque = false;
    bool is_incremented = false;
    while (js_sees(p, TOKEN_UNARY) || js_sees(p, '+') || js_sees(p, '-') ||
           js_sees(p, TOKEN_INCREMENT) || sees_await(p)) {
        is_opaque |= !js_sees(p, TOKEN_NAME);
        is_incremented = js_sees(p, TOKEN_INCREMENT);
        js_advance(p);
    }
    struct js_node *operand = js_parse_chain(p);
    if ((!p->lexer.token.starts_line && js_accept(p, TOKEN_INCREMENT)) || is_incremented)
        return update(p, operand, NULL);
    return is_opaque ? js_node(p, JS_OPAQUE, operand) : operand;
}

static struct js_node *parse_binary(struct js_parser *p, enum precedence least)
{
    static const enum js_kind kinds[] = {[PREC_OR] = JS_OR, JS_AND, JS_OPAQUE, JS_SUM, JS_OPAQUE};
    struct js_node *left = parse_unary(p);
    for (enum precedence precedence; (precedence = precedence_of(p)) >= least;) {
        struct js_list operands = {left, left};
        while (precedence_of(p) == precedence) {
            js_advance(p);
            js_append(&operands, parse_binary(p, precedence + 1));
        }
        left = js_node(p, kinds[precedence], operands.first);
    }
    return left;
}

static struct js_node *parse_conditional(struct js_parser *p, struct js_node *condition)
{
    p->brackets++; /* `in` is an operator between ? and : */
    struct js_node *one = js_parse_assignment(p);
    p->brackets--;
    js_expect(p, ':', ":");
    return js_pair(p, JS_SEQUENCE, condition,
                   js_pair(p, JS_CONDITIONAL, one, js_parse_assignment(p)));
}

static struct js_node *parse_yield(struct js_parser *p)
{
    bool has_operand =
        !p->lexer.token.starts_line && (js_accept(p, '*') || !is_no_operand(p->lexer.token.type));
    return js_node(p, JS_OPAQUE, has_operand ? js_parse_assignment(p) : NULL);
}

static struct js_node *parse_assignment(struct js_parser *p)
{
    if ((p->traits & JS_GENERATOR) && js_accept_word(p, "yield"))
        return parse_yield(p);
    struct js_node *left = parse_binary(p, PREC_OR);
    if (p->is_after_arrow)
        return left;
    if (js_accept(p, '?'))
        return parse_conditional(p, left);
    if (js_accept(p, '='))
        return js_pair(p, JS_ASSIGN, left, js_parse_assignment(p));
    if (js_accept(p, TOKEN_ADD_ASSIGN))
        return js_pair(p, JS_ADD_ASSIGN, left, js_parse_assignment(p));
    if (js_accept(p, TOKEN_LOGICAL_ASSIGN))
        return js_pair(p, JS_LOGICAL_ASSIGN, left, js_parse_assignment(p));
    return js_accept(p, TOKEN_OTHER_ASSIGN) ? update(p, left, js_parse_assignment(p)) : left;
}

struct js_node *js_parse_assignment(struct js_parser *p)
{
    js_descend(p);
    struct js_node *node = parse_assignment(p);
    p->depth--;
    return node;
}

struct js_node *js_parse_expression(struct js_parser *p)
{
    struct js_list list = {0};
    do
        js_append(&list, js_parse_assignment(p));
    while (js_accept(p, ','));
    return js_collapse(p, JS_SEQUENCE, list);
}
