/* The parser's small steps: looking ahead, matching brackets, failing and making nodes. */
#include <string.h>

#include "contract/lint/javascript/parser.h"

void js_advance(struct js_parser *p)
{
    p->is_after_arrow = false;
    js_lex(&p->lexer);
}

struct js_token js_peek(const struct js_parser *p)
{
    struct js_lexer ahead = p->lexer;
    js_lex(&ahead);
    return ahead.token;
}

bool js_sees_word(const struct js_parser *p, const char *word)
{
    const struct symbol *symbol = p->lexer.token.symbol;
    return symbol && symbol_is(symbol, word);
}

bool js_accept(struct js_parser *p, int type)
{
    if (!js_sees(p, type))
        return false;
    js_advance(p);
    return true;
}

bool js_accept_word(struct js_parser *p, const char *word)
{
    return js_sees_word(p, word) && js_accept(p, p->lexer.token.type);
}

void js_fail_missing(struct js_parser *p, const char *what)
{
    js_fail(&p->lexer, JS_RULE_MISSING, p->lexer.token.at, what);
}

void js_expect(struct js_parser *p, int type, const char *what)
{
    if (!js_accept(p, type))
        js_fail_missing(p, what);
}

void js_fail_unexpected(struct js_parser *p)
{
    const struct js_token *token = &p->lexer.token;
    const char *text = p->lexer.script->text + token->at;
    const char *what = "this literal";
    if (token->symbol)
        what = token->type == TOKEN_NAME ? "this name" : token->symbol->text;
    else if (token->type != TOKEN_STRING && token->type != TOKEN_NUMBER && !p->lexer.error.what)
        what = arena_strndup(&p->lexer.script->arena, text, (size_t)(p->lexer.at - text));
    if (token->type == TOKEN_END)
        js_fail_missing(p, "the rest of the statement");
    else
        js_fail(&p->lexer, JS_RULE_UNEXPECTED, token->at, what);
}

static int closer_of(int bracket)
{
    return bracket == '(' ? ')' : bracket == '[' ? ']' : '}';
}

static const char *name_of(int bracket)
{
    return bracket == '(' ? "this (" : bracket == '[' ? "this [" : "this {";
}

struct js_token js_open(struct js_parser *p, int bracket)
{
    struct js_token opener = {bracket, p->lexer.token.at};
    js_expect(p, bracket, name_of(bracket) + strlen("this "));
    p->brackets++;
    return opener;
}

bool js_is_inside(const struct js_parser *p, struct js_token opener)
{
    return !js_sees(p, closer_of(opener.type)) && !js_sees(p, TOKEN_END);
}

void js_close(struct js_parser *p, struct js_token opener)
{
    p->brackets--;
    if (js_sees(p, TOKEN_END))
        js_fail(&p->lexer, JS_RULE_UNCLOSED, opener.at, name_of(opener.type));
    else if (!js_accept(p, closer_of(opener.type)))
        js_fail_unexpected(p);
}

void js_end_statement(struct js_parser *p)
{
    p->is_after_arrow = false;
    if (!js_accept(p, ';') && !js_sees(p, '}') && !js_sees(p, TOKEN_END) &&
        !p->lexer.token.starts_line)
        js_fail_unexpected(p);
}

void js_descend(struct js_parser *p)
{
    if (++p->depth > JS_DEPTH_MAX)
        js_fail(&p->lexer, JS_RULE_TOO_COMPLEX, p->lexer.token.at, "nesting this deep");
}

struct js_node *js_node(struct js_parser *p, enum js_kind kind, struct js_node *child)
{
    if (++p->lexer.script->node_count > SCRIPT_NODES_MAX)
        js_fail(&p->lexer, JS_RULE_TOO_COMPLEX, p->lexer.token.at, "a file this long");
    struct js_node *node = ARENA_NEW(&p->lexer.script->arena, struct js_node);
    *node = (struct js_node){kind, child ? child->at : p->lexer.token.at, .child = child};
    return node;
}

struct js_node *js_pair(struct js_parser *p, enum js_kind kind, struct js_node *first,
                        struct js_node *second)
{
    first->next = second;
    return js_node(p, kind, first);
}

struct js_node *js_take(struct js_parser *p, enum js_kind kind)
{
    struct js_token token = p->lexer.token;
    struct js_node *node = js_node(p, kind, NULL);
    if (token.symbol)
        node->symbol = token.symbol;
    else
        node->text = token.text;
    js_advance(p);
    return node;
}

struct js_node *js_take_name(struct js_parser *p)
{
    if (js_sees(p, TOKEN_NAME))
        return js_take(p, JS_NAME);
    js_fail_unexpected(p);
    return js_node(p, JS_NOTHING, NULL);
}

struct js_node *js_name_again(struct js_parser *p, const struct js_node *name)
{
    struct js_node *again = js_node(p, JS_NAME, NULL);
    again->at = name->at;
    again->symbol = name->symbol;
    return again;
}

void js_append(struct js_list *list, struct js_node *node)
{
    *(list->last ? &list->last->next : &list->first) = node;
    list->last = node;
}

struct js_node *js_collapse(struct js_parser *p, enum js_kind kind, struct js_list list)
{
    return list.first && list.first == list.last ? list.first : js_node(p, kind, list.first);
}
