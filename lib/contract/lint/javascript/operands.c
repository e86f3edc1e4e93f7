/* Operands: literals, names, and the members and calls that follow them. */
#include "contract/lint/javascript/parser.h"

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

static struct js_node *parse_async(struct js_parser *p, struct js_node *name)
{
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

static struct js_node *parse_name(struct js_parser *p)
{
    bool is_async = js_sees_word(p, "async");
    struct js_node *name = js_take_name(p);
    if (js_sees(p, TOKEN_ARROW))
        return js_parse_arrow(p, js_node(p, JS_ARRAY, name), 0);
    return is_async && !p->lexer.token.starts_line ? parse_async(p, name) : name;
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

static struct js_node *parse_member(struct js_parser *p)
{
    if (p->lexer.token.symbol)
        return js_take(p, JS_MEMBER);
    js_fail_unexpected(p);
    return js_node(p, JS_CALL, NULL);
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
    if (!js_sees(p, '['))
        return is_optional || js_accept(p, '.') ? parse_member(p) : NULL;
    struct js_token opener = js_open(p, '[');
    struct js_node *index = js_node(p, JS_INDEX, js_parse_expression(p));
    js_close(p, opener);
    return index;
}

static struct js_list parse_links(struct js_parser *p, bool takes_calls)
{
    struct js_list list = {0};
    for (struct js_node *node = js_parse_primary(p); node; node = parse_link(p, takes_calls))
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

struct js_node *js_parse_primary(struct js_parser *p)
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
        return js_parse_object(p);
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
