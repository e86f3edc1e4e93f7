/* import and export statements. What they name is bound as a pattern would be. */
#include "contract/lint/javascript/parser.h"

/* Reads to the end of the statement. */
static struct js_node *parse_source(struct js_parser *p, struct js_node *patterns)
{
    if (!js_sees(p, TOKEN_STRING))
        js_fail(&p->lexer, JS_RULE_MISSING, p->lexer.token.at, "the name of the module");
    struct js_node *module = js_take(p, JS_MODULE);
    if (js_accept(p, TOKEN_WITH) || (!p->lexer.token.starts_line && js_accept_word(p, "assert")))
        js_parse_object(p);
    js_end_statement(p);
    return js_pair(p, JS_HOISTED, module, patterns);
}

static struct js_node *parse_from(struct js_parser *p, struct js_node *patterns)
{
    if (!js_accept_word(p, "from"))
        js_fail(&p->lexer, JS_RULE_MISSING, p->lexer.token.at, "from");
    return parse_source(p, patterns);
}

/* A keyword or a string can name an export too. */
static struct js_node *take_export_name(struct js_parser *p, enum js_kind kind)
{
    struct js_lexer *lexer = &p->lexer;
    if (!lexer->token.symbol && !js_sees(p, TOKEN_STRING))
        js_fail_unexpected(p);
    if (!lexer->token.symbol)
        lexer->token.symbol = symbol_intern(&lexer->script->symbols, bytes_of(lexer->token.text));
    return js_take(p, kind);
}

/* { a, b as c }, as the pattern { a, b: c }. */
static struct js_node *parse_names(struct js_parser *p)
{
    struct js_token opener = js_open(p, '{');
    struct js_list properties = {0};
    while (js_is_inside(p, opener)) {
        struct js_node *property = take_export_name(p, JS_PROPERTY);
        property->child =
            js_accept_word(p, "as") ? take_export_name(p, JS_NAME) : js_name_again(p, property);
        js_append(&properties, property);
        if (!js_accept(p, ','))
            break;
    }
    js_close(p, opener);
    return js_node(p, JS_OBJECT, properties.first);
}

struct js_node *js_parse_import(struct js_parser *p)
{
    js_advance(p);
    if (js_sees(p, TOKEN_STRING))
        return parse_source(p, NULL);
    struct js_list patterns = {0};
    do {
        if (js_accept(p, '*'))
            js_accept_word(p, "as");
        js_append(&patterns, js_sees(p, '{') ? parse_names(p) : js_take_name(p));
    } while (js_accept(p, ','));
    return parse_from(p, patterns.first);
}

struct js_node *js_parse_export(struct js_parser *p)
{
    if (js_accept(p, '*')) {
        if (js_accept_word(p, "as"))
            take_export_name(p, JS_NOTHING);
        return parse_from(p, NULL);
    }
    if (js_sees(p, '{')) {
        parse_names(p);
        if (js_sees_word(p, "from"))
            return parse_from(p, NULL);
        js_end_statement(p);
        return js_node(p, JS_NOTHING, NULL);
    }
    if (!js_accept(p, TOKEN_DEFAULT) || js_sees_function(p) || js_sees(p, TOKEN_CLASS))
        return js_parse_statement(p);
    struct js_node *value = js_parse_assignment(p);
    js_end_statement(p);
    return value;
}
