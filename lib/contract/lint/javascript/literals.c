/* Numbers, strings, templates and regular expressions. */
#include <ctype.h>
#include <string.h>

#include "contract/lint/escape.h"
#include "contract/lint/javascript/lexer.h"
#include "contract/lint/script/partial.h"

size_t js_line_break_len(const char *at)
{
    if (*at == '\n' || *at == '\r')
        return at[0] == '\r' && at[1] == '\n' ? 2 : 1;
    return at[0] == '\xe2' && at[1] == '\x80' && (at[2] == '\xa8' || at[2] == '\xa9') ? 3 : 0;
}

static const char *after_digits(const char *at)
{
    while (isdigit((unsigned char)*at) || *at == '_')
        at++;
    return at;
}

void js_lex_number(struct js_lexer *lexer)
{
    const char *start = lexer->at;
    const char *at = after_digits(start);
    bool is_octal = *start == '0' && at > start + 1 && start + strspn(start, "01234567") == at;
    if (*at == '.' && !is_octal)
        at = after_digits(at + 1);
    if ((*at == 'e' || *at == 'E') && (at[1] == '+' || at[1] == '-'))
        at += 2;
    while (isalnum((unsigned char)*at) || *at == '_')
        at++;
    lexer->at = at;
    lexer->token.type = TOKEN_NUMBER;
    lexer->token.text =
        arena_strndup(&lexer->script->arena, start, MIN((size_t)(at - start), PARTIAL_MAX));
}

bool js_unicode_escape(const char **at, uint32_t *code_point)
{
    if (**at != '{')
        return escape_digits(at, 16, 4, code_point) == 4;
    ++*at;
    if (escape_digits(at, 16, SIZE_MAX, code_point) == 0 || **at != '}')
        return false;
    ++*at;
    return true;
}

/* `at` is just after the backslash. Returns what follows the escape. */
static const char *add_escape(struct buf *out, const char *at)
{
    const char *end = at + 1;
    uint32_t code_point;
    if ((*at == 'u' && js_unicode_escape(&end, &code_point)) ||
        (*at == 'x' && escape_digits(&end, 16, 2, &code_point) == 2)) {
        partial_add_code_point(out, code_point);
        return end;
    }
    if (escape_digits(&at, 8, *at < '4' ? 3 : 2, &code_point) > 0) {
        partial_add_code_point(out, code_point);
        return at;
    }
    if (js_line_break_len(at))
        return at + js_line_break_len(at);
    buf_add_char(out, escape_letter(*at));
    return at + 1;
}

/* Reads up to one of `stops`, of which the backslash must be one. A $ stops it only before a {. */
static void read_text(struct js_lexer *lexer, const char *stops)
{
    AUTO_BUF struct buf text = {0};
    for (const char *at = lexer->at;;) {
        size_t len = strcspn(at, stops);
        buf_add(&text, at, len);
        lexer->at = at += len;
        if (*at == '\\' && at[1])
            at = add_escape(&text, at + 1);
        else if (*at == '$' && at[1] != '{')
            buf_add_char(&text, *at++);
        else
            break;
    }
    if (text.len > PARTIAL_MAX) {
        buf_resize(&text, PARTIAL_MAX);
        buf_add_text(&text, HOLE);
    }
    lexer->token.text = arena_strndup(&lexer->script->arena, buf_text(&text), text.len);
}

void js_lex_string(struct js_lexer *lexer)
{
    char quote = *lexer->at++;
    read_text(lexer, quote == '"' ? "\"\\\n\r" : "'\\\n\r");
    lexer->token.type = TOKEN_STRING;
    if (*lexer->at == quote)
        lexer->at++;
    else
        js_fail(lexer, JS_RULE_UNCLOSED, lexer->token.at, "this string");
}

bool js_lex_template(struct js_lexer *lexer, uint32_t start)
{
    read_text(lexer, "`\\$");
    bool goes_on = *lexer->at == '$';
    if (goes_on || *lexer->at == '`')
        lexer->at += goes_on ? 2 : 1;
    else
        js_fail(lexer, JS_RULE_UNCLOSED, start, "this template");
    return goes_on;
}

void js_lex_regex(struct js_lexer *lexer)
{
    const char *at = lexer->script->text + lexer->token.at + 1;
    for (bool is_in_class = false; *at != '/' || is_in_class; at++) {
        if (*at == '[' || *at == ']')
            is_in_class = *at == '[';
        else if (*at == '\\')
            at++;
        if (!*at || js_line_break_len(at)) {
            js_fail(lexer, JS_RULE_UNCLOSED, lexer->token.at, "this regular expression");
            return;
        }
    }
    do
        at++;
    while (isalpha((unsigned char)*at));
    lexer->at = at;
}
