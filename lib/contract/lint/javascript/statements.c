/* Statements. The tree keeps only what may run, and not which keyword decides it. What an import
 * names is bound as a pattern would be. */
#include "contract/lint/javascript/parser.h"

static struct js_node *parse_statement(struct js_parser *p);

/* Reads to the end of the statement. */
static struct js_node *parse_source(struct js_parser *p, struct js_node *patterns)
{
    if (!js_sees(p, TOKEN_STRING))
        js_fail_missing(p, "the name of the module");
    struct js_node *module = js_take(p, JS_MODULE);
    if (js_accept_word(p, "with") || (!p->lexer.token.starts_line && js_accept_word(p, "assert")))
        js_parse_elements(p, JS_OBJECT, '{');
    js_end_statement(p);
    return js_pair(p, JS_HOISTED, module, patterns);
}

static struct js_node *parse_from(struct js_parser *p, struct js_node *patterns)
{
    if (!js_accept_word(p, "from"))
        js_fail_missing(p, "from");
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

static struct js_node *parse_import(struct js_parser *p)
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

static struct js_node *parse_export(struct js_parser *p)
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
    if (!js_accept_word(p, "default") || js_sees_function(p) || js_sees(p, TOKEN_CLASS))
        return parse_statement(p);
    struct js_node *value = js_parse_assignment(p);
    js_end_statement(p);
    return value;
}

struct js_node *js_parse_block(struct js_parser *p)
{
    struct js_token opener = js_open(p, '{');
    struct js_list statements = {0};
    while (js_is_inside(p, opener))
        js_append(&statements, parse_statement(p));
    js_close(p, opener);
    return js_node(p, JS_BLOCK, statements.first);
}

static struct js_node *parse_branch(struct js_parser *p)
{
    return js_node(p, JS_BRANCH, parse_statement(p));
}

static struct js_node *parse_condition(struct js_parser *p)
{
    struct js_token opener = js_open(p, '(');
    struct js_node *condition = js_parse_expression(p);
    js_close(p, opener);
    return condition;
}

/* `let` and `using` may be names too. */
static bool sees_declaration(const struct js_parser *p)
{
    bool is_let = js_sees_word(p, "let");
    if (!is_let && !js_sees_word(p, "using"))
        return js_sees(p, TOKEN_VAR) || js_sees(p, TOKEN_CONST);
    struct js_token next = js_peek(p);
    if (is_let)
        return next.type == TOKEN_NAME || next.type == '[' || next.type == '{';
    return next.type == TOKEN_NAME && !next.starts_line && !symbol_is(next.symbol, "of");
}

static void skip_await_of_using(struct js_parser *p)
{
    if (!js_sees_word(p, "await"))
        return;
    struct js_parser ahead = *p;
    js_advance(&ahead);
    if (js_sees_word(&ahead, "using") && sees_declaration(&ahead))
        js_advance(p);
}

static struct js_node *parse_pattern(struct js_parser *p)
{
    if (js_sees(p, '['))
        return js_parse_elements(p, JS_ARRAY, '[');
    return js_sees(p, '{') ? js_parse_elements(p, JS_OBJECT, '{') : js_take_name(p);
}

static struct js_node *parse_declaration_or_expression(struct js_parser *p)
{
    skip_await_of_using(p);
    if (!sees_declaration(p))
        return js_parse_expression(p);
    enum js_kind kind = js_sees(p, TOKEN_VAR) ? JS_VAR : JS_LET;
    struct js_list list = {0};
    js_advance(p);
    do {
        struct js_node *pattern = parse_pattern(p);
        js_append(&list, js_accept(p, '=') ? js_pair(p, JS_ASSIGN, pattern, js_parse_assignment(p))
                                           : pattern);
    } while (js_accept(p, ','));
    return js_node(p, kind, list.first);
}

static struct js_node *parse_if(struct js_parser *p)
{
    struct js_list list = {0};
    bool has_else;
    do {
        js_append(&list, parse_condition(p));
        js_append(&list, parse_branch(p));
    } while ((has_else = js_accept_word(p, "else")) && js_accept_word(p, "if"));
    if (has_else)
        js_append(&list, parse_branch(p));
    return js_node(p, JS_SEQUENCE, list.first);
}

static struct js_node *parse_while(struct js_parser *p)
{
    struct js_node *condition = parse_condition(p);
    return js_pair(p, JS_SEQUENCE, condition, parse_branch(p));
}

static struct js_node *parse_do(struct js_parser *p)
{
    struct js_node *body = parse_branch(p);
    if (!js_accept_word(p, "while"))
        js_fail_missing(p, "while");
    struct js_node *loop = js_pair(p, JS_SEQUENCE, body, parse_condition(p));
    js_accept(p, ';');
    return loop;
}

static struct js_node *parse_empty(struct js_parser *p)
{
    return js_node(p, JS_NOTHING, NULL);
}

static struct js_node *parse_optional(struct js_parser *p, int ender)
{
    return js_sees(p, ender) ? parse_empty(p) : js_parse_expression(p);
}

static struct js_node *parse_for(struct js_parser *p)
{
    js_accept_word(p, "await");
    struct js_token opener = js_open(p, '(');
    struct js_list list = {0};
    int outer = p->for_brackets;
    p->for_brackets = p->brackets;
    js_append(&list, js_sees(p, ';') ? parse_empty(p) : parse_declaration_or_expression(p));
    p->for_brackets = outer;

    enum js_kind kind = JS_FOR_OF;
    if (js_accept_word(p, "of")) {
        js_append(&list, js_parse_assignment(p));
    } else if (js_accept(p, TOKEN_IN)) {
        js_append(&list, js_node(p, JS_OPAQUE, js_parse_expression(p)));
    } else {
        kind = JS_BLOCK;
        js_expect(p, ';', ";");
        js_append(&list, parse_optional(p, ';'));
        js_expect(p, ';', ";");
        js_append(&list, parse_optional(p, ')'));
    }
    js_close(p, opener);
    js_append(&list, parse_branch(p));
    return js_node(p, kind, list.first);
}

static struct js_node *parse_case(struct js_parser *p, struct js_token opener)
{
    struct js_list list = {0};
    if (js_accept_word(p, "case"))
        js_append(&list, js_parse_expression(p));
    else if (!js_accept_word(p, "default"))
        js_fail_missing(p, "case");
    js_expect(p, ':', ":");
    while (js_is_inside(p, opener) && !js_sees_word(p, "case") && !js_sees_word(p, "default"))
        js_append(&list, parse_statement(p));
    return js_node(p, JS_BRANCH, list.first);
}

static struct js_node *parse_switch(struct js_parser *p)
{
    struct js_list list = {0};
    js_append(&list, parse_condition(p));
    struct js_token opener = js_open(p, '{');
    while (js_is_inside(p, opener))
        js_append(&list, parse_case(p, opener));
    js_close(p, opener);
    return js_node(p, JS_SEQUENCE, list.first);
}

static struct js_node *parse_catch(struct js_parser *p)
{
    if (!js_sees(p, '('))
        return js_node(p, JS_BRANCH, js_parse_block(p));
    struct js_token opener = js_open(p, '(');
    struct js_node *pattern = parse_pattern(p);
    js_close(p, opener);
    struct js_node *error = js_pair(p, JS_ASSIGN, pattern, js_node(p, JS_OPAQUE, NULL));
    return js_pair(p, JS_BRANCH, js_node(p, JS_LET, error), js_parse_block(p));
}

static struct js_node *parse_try(struct js_parser *p)
{
    struct js_list list = {0};
    js_append(&list, js_parse_block(p));
    if (js_accept_word(p, "catch"))
        js_append(&list, parse_catch(p));
    if (js_accept_word(p, "finally"))
        js_append(&list, js_parse_block(p));
    if (list.first == list.last)
        js_fail_missing(p, "catch or finally");
    return js_node(p, JS_SEQUENCE, list.first);
}

static struct js_node *parse_return(struct js_parser *p)
{
    bool is_bare =
        p->lexer.token.starts_line || js_sees(p, ';') || js_sees(p, '}') || js_sees(p, TOKEN_END);
    struct js_node *node = js_node(p, JS_RETURN, is_bare ? NULL : js_parse_expression(p));
    js_end_statement(p);
    return node;
}

static struct js_node *parse_jump(struct js_parser *p)
{
    if (!p->lexer.token.starts_line)
        js_accept(p, TOKEN_NAME);
    js_end_statement(p);
    return js_node(p, JS_NOTHING, NULL);
}

static struct js_node *parse_plain(struct js_parser *p)
{
    struct js_node *node = parse_declaration_or_expression(p);
    if (node->kind == JS_NAME && js_accept(p, ':')) /* a label */
        return parse_statement(p);
    js_end_statement(p);
    return node;
}

/* Only a default export may lack a name. */
static struct js_node *parse_definition(struct js_parser *p)
{
    struct js_node *name;
    if (js_sees_function(p)) {
        struct js_node *function = js_parse_function(p, &name);
        return js_pair(p, JS_HOISTED, function, name);
    }
    struct js_node *class = js_parse_class(p, &name);
    return name ? js_node(p, JS_LET, js_pair(p, JS_ASSIGN, name, class)) : class;
}

static struct js_node *parse_any(struct js_parser *p)
{
    /* Each goes on after its keyword. */
    static const struct {
        const char *keyword;
        struct js_node *(*parse)(struct js_parser *p);
    } statements[] = {
        {"if", parse_if},         {"return", parse_return}, {"for", parse_for},
        {"while", parse_while},   {"with", parse_while},    {"do", parse_do},
        {"switch", parse_switch}, {"try", parse_try},       {"throw", parse_plain},
        {"break", parse_jump},    {"continue", parse_jump}, {"debugger", parse_jump},
        {"export", parse_export},
    };
    for (size_t i = 0; js_sees(p, TOKEN_KEYWORD) && i < LEN(statements); i++)
        if (js_accept_word(p, statements[i].keyword))
            return statements[i].parse(p);
    if (js_accept(p, ';'))
        return parse_empty(p);
    if (js_sees(p, '{'))
        return js_parse_block(p);
    if (js_sees_function(p) || js_sees(p, TOKEN_CLASS))
        return parse_definition(p);
    int next = js_sees(p, TOKEN_IMPORT) ? js_peek(p).type : '(';
    return next == '(' || next == '.' ? parse_plain(p) : parse_import(p);
}

static struct js_node *parse_statement(struct js_parser *p)
{
    js_descend(p);
    struct js_node *node = js_sees(p, TOKEN_END) ? js_take_name(p) : parse_any(p);
    p->depth--;
    return node;
}

struct js_node *js_parse(struct script *script)
{
    struct js_parser parser = {js_lexer_start(script), .traits = JS_TOP_LEVEL, .for_brackets = -1};
    struct js_list statements = {0};
    while (!js_sees(&parser, TOKEN_END)) {
        struct js_node *statement = parse_statement(&parser);
        if (!parser.lexer.error.what)
            js_append(&statements, statement);
    }
    struct js_node *program = js_node(&parser, JS_BLOCK, statements.first);
    const struct syntax_error error = parser.lexer.error;
    if (error.what)
        script_block(script, error.rule, error.at, error.what);
    js_resolve(script, program);
    return program;
}
