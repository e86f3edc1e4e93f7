/* Functions, and the classes and objects that hold them. */
#include "contract/lint/javascript/parser.h"
#include "contract/lint/javascript/value.h"

bool js_sees_function(const struct js_parser *p)
{
    if (!js_sees_word(p, "async"))
        return js_sees(p, TOKEN_FUNCTION);
    struct js_token next = js_peek(p);
    return next.type == TOKEN_FUNCTION && !next.starts_line;
}

/* `parameters` is NULL if they come next; otherwise this is an arrow function. */
static struct js_node *parse_rest(struct js_parser *p, struct js_node *parameters, unsigned traits)
{
    struct script *script = p->lexer.script;
    struct js_function *function = ARENA_NEW(&script->arena, struct js_function);
    size_t nodes_before = script->node_count;
    unsigned outer = p->traits;
    p->traits = traits;
    function->is_arrow = parameters != NULL;
    if (!parameters)
        parameters = js_parse_elements(p, JS_ARRAY, '(');
    struct js_node *body = function->is_arrow && !js_sees(p, '{')
                               ? js_node(p, JS_RETURN, js_parse_assignment(p))
                               : js_parse_block(p);
    p->traits = outer;
    struct js_node *node = js_pair(p, JS_FUNCTION, parameters, body);
    node->function = function;
    function->node = node;
    function->size = script->node_count - nodes_before;
    return node;
}

struct js_node *js_parse_function(struct js_parser *p, struct js_node **name)
{
    unsigned traits = js_accept_word(p, "async") ? JS_ASYNC : 0;
    js_advance(p);
    traits |= js_accept(p, '*') ? JS_GENERATOR : 0;
    *name = js_sees(p, TOKEN_NAME) ? js_take_name(p) : NULL;
    return parse_rest(p, NULL, traits);
}

struct js_node *js_parse_arrow(struct js_parser *p, struct js_node *parameters, unsigned traits)
{
    js_advance(p);
    struct js_node *arrow = parse_rest(p, parameters, traits);
    p->is_after_arrow = true;
    return arrow;
}

/* `word` may as well be the name of the property. */
static bool accept_modifier(struct js_parser *p, const char *word)
{
    if (!js_sees_word(p, word))
        return false;
    struct js_token next = js_peek(p);
    bool is_key = next.symbol || next.type == TOKEN_STRING || next.type == TOKEN_NUMBER ||
                  next.type == '[' || next.type == '*' || next.type == '{';
    return is_key && js_accept_word(p, word);
}

/* A JS_PROPERTY whose child is the key, if that is computed. */
static struct js_node *parse_key(struct js_parser *p)
{
    struct js_lexer *lexer = &p->lexer;
    if (js_sees(p, TOKEN_STRING) || js_sees(p, TOKEN_NUMBER))
        lexer->token.symbol = symbol_intern(&lexer->script->symbols, bytes_of(lexer->token.text));
    if (lexer->token.symbol)
        return js_take(p, JS_PROPERTY);
    if (!js_sees(p, '['))
        js_fail_unexpected(p);
    struct js_token opener = js_open(p, '[');
    struct js_node *property = js_node(p, JS_PROPERTY, js_parse_assignment(p));
    js_close(p, opener);
    return property;
}

/* What follows the key of a property that is no method. */
static struct js_node *parse_object_value(struct js_parser *p, const struct js_node *key)
{
    if (js_accept(p, ':'))
        return js_parse_assignment(p);
    if (!key->symbol) {
        js_fail_missing(p, ":");
        return js_node(p, JS_NOTHING, NULL);
    }
    struct js_node *name = js_name_again(p, key);
    return js_accept(p, '=') ? js_pair(p, JS_ASSIGN, name, js_parse_assignment(p)) : name;
}

struct js_node *js_parse_property(struct js_parser *p, enum js_kind owner)
{
    unsigned traits = accept_modifier(p, "async") ? JS_ASYNC : 0;
    if (!accept_modifier(p, "get"))
        accept_modifier(p, "set");
    traits |= js_accept(p, '*') ? JS_GENERATOR : 0;
    struct js_node *property = parse_key(p);
    struct js_node *value;
    if (js_sees(p, '(')) {
        value = parse_rest(p, NULL, traits);
    } else if (owner == JS_OBJECT) {
        value = parse_object_value(p, property);
    } else {
        value = js_accept(p, '=') ? js_parse_assignment(p) : js_node(p, JS_OPAQUE, NULL);
        js_end_statement(p);
    }
    value->next = property->child;
    property->child = value;
    return property;
}

struct js_node *js_parse_class(struct js_parser *p, struct js_node **name)
{
    js_advance(p);
    js_descend(p);
    *name = js_sees(p, TOKEN_NAME) ? js_take_name(p) : NULL;
    struct js_list members = {0};
    js_append(&members,
              js_accept_word(p, "extends") ? js_parse_chain(p) : js_node(p, JS_NOTHING, NULL));
    struct js_token opener = js_open(p, '{');
    while (js_is_inside(p, opener)) {
        if (js_accept(p, ';'))
            continue;
        bool is_block = accept_modifier(p, "static") && js_sees(p, '{');
        js_append(&members, is_block ? js_parse_block(p) : js_parse_property(p, JS_CLASS));
    }
    js_close(p, opener);
    p->depth--;
    return js_node(p, JS_CLASS, members.first);
}
