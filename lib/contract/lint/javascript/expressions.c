/* Operands and operators. A run of operators of one precedence is one node, so a long sum is no
 * deep tree. */
#include <string.h>

#include "contract/lint/javascript/parser.h"

static struct js_node *parse_primary(struct js_parser *p);

/* A long table of data costs no nodes beyond those whose values are kept. */
static bool skip_surplus_literal(struct js_parser *p, size_t count)
{
    if (count <= JS_PROPERTIES_MAX || *p->lexer.at != ',' ||
        !(js_sees(p, TOKEN_NUMBER) || js_sees(p, TOKEN_STRING)))
        return false;
    js_advance(p);
    return true;
}

struct js_node *js_parse_elements(struct js_parser *p, enum js_kind kind, int bracket)
{
    struct js_node *node = js_node(p, kind, NULL);
    struct js_token opener = js_open(p, bracket);
    struct js_list list = {0};
    for (size_t count = 0; js_is_inside(p, opener); count++) {
        if (bracket == '[' && js_sees(p, ','))
            js_append(&list, js_node(p, JS_NOTHING, NULL));
        else if (js_accept(p, TOKEN_ELLIPSIS))
            js_append(&list, js_node(p, JS_SPREAD, js_parse_assignment(p)));
        else if (bracket == '{')
            js_append(&list, js_parse_property(p, JS_OBJECT));
        else if (bracket != '[' || !skip_surplus_literal(p, count))
            js_append(&list, js_parse_assignment(p));
        if (!js_accept(p, ','))
            break;
    }
    js_close(p, opener);
    node->child = list.first;
    return node;
}

static struct js_node *parse_template(struct js_parser *p)
{
    struct js_node *sum = js_node(p, JS_SUM, NULL);
    struct js_list parts = {0};
    while (js_lex_template(&p->lexer, sum->at)) {
        js_append(&parts, js_take(p, JS_STRING));
        p->brackets++;
        js_append(&parts, js_parse_expression(p));
        p->brackets--;
        if (!js_sees(p, '}'))
            js_fail_unexpected(p);
    }
    js_append(&parts, js_take(p, JS_STRING));
    sum->child = parts.first;
    return sum;
}

/* They turn out to be parameters if an arrow follows. */
static struct js_node *parse_parentheses(struct js_parser *p)
{
    struct js_node *list = js_parse_elements(p, JS_ARRAY, '(');
    if (js_sees(p, TOKEN_ARROW))
        return js_parse_arrow(p, list, 0);
    if (!list->child)
        js_fail(&p->lexer, JS_RULE_MISSING, list->at, "an expression");
    list->kind = JS_SEQUENCE;
    return list->child && !list->child->next ? list->child : list;
}

/* What follows `async` may be the parameters of an arrow function, or the arguments of a call. */
static struct js_node *parse_name(struct js_parser *p)
{
    bool is_async = js_sees_word(p, "async");
    struct js_node *name = js_take_name(p);
    if (js_sees(p, TOKEN_ARROW))
        return js_parse_arrow(p, js_node(p, JS_ARRAY, name), 0);
    if (!is_async || p->lexer.token.starts_line)
        return name;
    if (js_sees(p, TOKEN_NAME) && js_peek(p).type == TOKEN_ARROW)
        return js_parse_arrow(p, js_node(p, JS_ARRAY, js_take_name(p)), JS_ASYNC);
    if (!js_sees(p, '('))
        return name;
    struct js_node *list = js_parse_elements(p, JS_ARRAY, '(');
    if (js_sees(p, TOKEN_ARROW))
        return js_parse_arrow(p, list, JS_ASYNC);
    list->kind = JS_CALL;
    return js_pair(p, JS_CHAIN, name, list);
}

/* Its name, if it has one, is seen only inside it. */
static struct js_node *parse_function_or_class(struct js_parser *p)
{
    struct js_node *name;
    struct js_node *value =
        js_sees(p, TOKEN_CLASS) ? js_parse_class(p, &name) : js_parse_function(p, &name);
    if (!name)
        return value;
    struct js_node *declaration = js_node(p, JS_LET, js_pair(p, JS_ASSIGN, name, value));
    return js_pair(p, JS_BLOCK, declaration, js_name_again(p, name));
}

/* The next link of a chain, or NULL. */
static struct js_node *parse_link(struct js_parser *p, bool takes_calls)
{
    if (p->is_after_arrow)
        return NULL;
    bool is_optional = js_accept(p, TOKEN_OPTIONAL);
    if (js_sees(p, '(') && takes_calls)
        return js_parse_elements(p, JS_CALL, '(');
    if (js_sees(p, '`'))
        return js_node(p, JS_CALL, parse_template(p));
    if (js_sees(p, '[')) {
        struct js_token opener = js_open(p, '[');
        struct js_node *index = js_node(p, JS_INDEX, js_parse_expression(p));
        js_close(p, opener);
        return index;
    }
    if (!is_optional && !js_accept(p, '.'))
        return NULL;
    if (p->lexer.token.symbol)
        return js_take(p, JS_MEMBER);
    js_fail_unexpected(p);
    return js_node(p, JS_CALL, NULL);
}

static struct js_list parse_links(struct js_parser *p, bool takes_calls)
{
    struct js_list list = {0};
    for (struct js_node *node = parse_primary(p); node; node = parse_link(p, takes_calls))
        js_append(&list, node);
    return list;
}

static struct js_node *parse_new(struct js_parser *p)
{
    uint32_t at = p->lexer.token.at;
    js_advance(p);
    if (js_sees(p, '.')) /* new.target */
        return js_node(p, JS_OPAQUE, NULL);
    js_descend(p);
    struct js_list list = parse_links(p, false);
    js_append(&list,
              js_sees(p, '(') ? js_parse_elements(p, JS_NEW, '(') : js_node(p, JS_NEW, NULL));
    p->depth--;
    struct js_node *chain = js_node(p, JS_CHAIN, list.first);
    chain->at = at;
    return chain;
}

static struct js_node *parse_primary(struct js_parser *p)
{
    if (js_sees_function(p) || js_sees(p, TOKEN_CLASS))
        return parse_function_or_class(p);
    if (!js_sees(p, TOKEN_END) && p->lexer.script->text[p->lexer.token.at] == '/') {
        js_lex_regex(&p->lexer);
        return js_take(p, JS_OPAQUE);
    }
    switch (p->lexer.token.type) {
    case TOKEN_STRING:
        return js_take(p, JS_STRING);
    case TOKEN_NUMBER:
        return js_take(p, JS_NUMBER);
    case TOKEN_VALUE:
        return js_take(p, JS_OPAQUE);
    case TOKEN_NULL:
        return js_take(p, JS_NOTHING);
    case TOKEN_THIS:
        return js_take(p, JS_THIS);
    case TOKEN_IMPORT:
        return js_take(p, JS_IMPORT);
    case TOKEN_NEW:
        return parse_new(p);
    case '(':
        return parse_parentheses(p);
    case '[':
        return js_parse_elements(p, JS_ARRAY, '[');
    case '{':
        return js_parse_elements(p, JS_OBJECT, '{');
    case '`':
        return parse_template(p);
    default:
        return parse_name(p);
    }
}

struct js_node *js_parse_chain(struct js_parser *p)
{
    return js_collapse(p, JS_CHAIN, parse_links(p, true));
}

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
