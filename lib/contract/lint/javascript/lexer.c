#include "contract/lint/javascript/lexer.h"

#include <ctype.h>
#include <string.h>

#include "contract/lint/escape.h"
#include "core/base/text.h"

/* The length of the line terminator at `at`, or 0. */
static size_t line_break_len(const char *at)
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

static void lex_number(struct js_lexer *lexer)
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

/* Reads what follows \u. False if it is malformed. */
static bool read_unicode_escape(const char **at, uint32_t *code_point)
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
    if ((*at == 'u' && read_unicode_escape(&end, &code_point)) ||
        (*at == 'x' && escape_digits(&end, 16, 2, &code_point) == 2)) {
        partial_add_code_point(out, code_point);
        return end;
    }
    if (escape_digits(&at, 8, *at < '4' ? 3 : 2, &code_point) > 0) {
        partial_add_code_point(out, code_point);
        return at;
    }
    if (line_break_len(at))
        return at + line_break_len(at);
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

static void lex_string(struct js_lexer *lexer)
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
        if (!*at || line_break_len(at)) {
            js_fail(lexer, JS_RULE_UNCLOSED, lexer->token.at, "this regular expression");
            return;
        }
    }
    do
        at++;
    while (isalpha((unsigned char)*at));
    lexer->at = at;
}

struct spellings {
    const char *words;
    uint8_t type;
};

static const struct spellings keywords[] = {
    {"break", TOKEN_KEYWORD},     {"case", TOKEN_KEYWORD},
    {"catch", TOKEN_KEYWORD},     {"class", TOKEN_CLASS},
    {"const", TOKEN_CONST},       {"continue", TOKEN_KEYWORD},
    {"debugger", TOKEN_KEYWORD},  {"default", TOKEN_KEYWORD},
    {"delete", TOKEN_UNARY},      {"do", TOKEN_KEYWORD},
    {"else", TOKEN_KEYWORD},      {"export", TOKEN_KEYWORD},
    {"extends", TOKEN_KEYWORD},   {"false", TOKEN_NULL},
    {"finally", TOKEN_KEYWORD},   {"for", TOKEN_KEYWORD},
    {"function", TOKEN_FUNCTION}, {"if", TOKEN_KEYWORD},
    {"import", TOKEN_IMPORT},     {"in", TOKEN_IN},
    {"instanceof", TOKEN_BINARY}, {"new", TOKEN_NEW},
    {"null", TOKEN_NULL},         {"return", TOKEN_KEYWORD},
    {"super", TOKEN_VALUE},       {"switch", TOKEN_KEYWORD},
    {"this", TOKEN_THIS},         {"throw", TOKEN_KEYWORD},
    {"true", TOKEN_VALUE},        {"try", TOKEN_KEYWORD},
    {"typeof", TOKEN_UNARY},      {"var", TOKEN_VAR},
    {"void", TOKEN_UNARY},        {"while", TOKEN_KEYWORD},
    {"with", TOKEN_KEYWORD},
};

/* Each comes before those that it begins with. */
static const struct spellings operators[] = {
    {"...", TOKEN_ELLIPSIS},
    {".", '.'},
    {"=>", TOKEN_ARROW},
    {"=== == !== !=", TOKEN_BINARY},
    {"=", '='},
    {"! ~", TOKEN_UNARY},
    {"++ --", TOKEN_INCREMENT},
    {"+=", TOKEN_ADD_ASSIGN},
    {"&&= ||= ?\?=", TOKEN_LOGICAL_ASSIGN},
    {"&&", TOKEN_AND},
    {"|| ??", TOKEN_OR},
    {"?.", TOKEN_OPTIONAL},
    {"-= **= *= /= %= &= |= ^= <<= >>>= >>=", TOKEN_OTHER_ASSIGN},
    {"<< <= < >>> >> >= > & | ^", TOKEN_BINARY},
    {"** %", TOKEN_PRODUCT},
};

void js_fail(struct js_lexer *lexer, enum js_rule rule, uint32_t at, const char *what)
{
    if (!lexer->error.what)
        lexer->error = (struct syntax_error){rule, at, what};
    lexer->at = lexer->script->text + lexer->script->len;
    lexer->token = (struct js_token){TOKEN_END, at, .text = ""};
}

static uint32_t offset_of(const struct js_lexer *lexer)
{
    return (uint32_t)(lexer->at - lexer->script->text);
}

static size_t blank_len(const char *at)
{
    if (!(*at & 0x80))
        return *at == ' ' || *at == '\t' || *at == '\v' || *at == '\f';
    uint32_t c = 0;
    size_t len = utf8_decode(at, strnlen(at, 4), &c);
    bool is_blank = c == 0xa0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200a) || c == 0x202f ||
                    c == 0x205f || c == 0x3000 || c == 0xfeff;
    return is_blank ? len : 0;
}

static void skip_line(struct js_lexer *lexer)
{
    while (*lexer->at && !line_break_len(lexer->at))
        lexer->at++;
}

/* Returns whether it held a line break. */
static bool skip_block_comment(struct js_lexer *lexer)
{
    bool has_break = false;
    const char *at = lexer->at + 2;
    for (; *at && (at[0] != '*' || at[1] != '/'); at++)
        has_break = has_break || line_break_len(at);
    if (*at)
        lexer->at = at + 2;
    else
        js_fail(lexer, JS_RULE_UNCLOSED, offset_of(lexer), "this comment");
    return has_break;
}

/* Outside a module, HTML's marks begin a comment too. */
static bool begins_line_comment(const char *at, bool starts_line)
{
    return (at[0] == '/' && at[1] == '/') || (*at == '<' && starts_with(at, "<!--")) ||
           (starts_line && *at == '-' && starts_with(at, "-->"));
}

/* Returns whether a line ended. */
static bool skip_blanks(struct js_lexer *lexer)
{
    for (bool starts_line = lexer->token.type == TOKEN_END;;) {
        size_t len = line_break_len(lexer->at);
        starts_line |= len > 0;
        if (len > 0 || (len = blank_len(lexer->at)) > 0)
            lexer->at += len;
        else if (begins_line_comment(lexer->at, starts_line))
            skip_line(lexer);
        else if (lexer->at[0] == '/' && lexer->at[1] == '*')
            starts_line |= skip_block_comment(lexer);
        else
            return starts_line;
    }
}

/* Beyond ASCII, whatever is not a blank passes for a letter. */
static inline bool continues_name(const char *at)
{
    if (*at & 0x80)
        return !blank_len(at) && !line_break_len(at);
    return isalnum((unsigned char)*at) || *at == '_' || *at == '$';
}

static struct bytes read_escaped_name(struct js_lexer *lexer, struct buf *name)
{
    while (continues_name(lexer->at) || *lexer->at == '\\') {
        uint32_t code_point;
        const char *digits = lexer->at + 1;
        if (*lexer->at != '\\') {
            buf_add_char(name, *lexer->at++);
        } else if (*digits++ == 'u' && read_unicode_escape(&digits, &code_point)) {
            partial_add_code_point(name, code_point);
            lexer->at = digits;
        } else {
            js_fail(lexer, JS_RULE_UNEXPECTED, offset_of(lexer), "this backslash");
        }
    }
    return buf_bytes(name);
}

static void lex_name(struct js_lexer *lexer)
{
    AUTO_BUF struct buf unescaped = {0};
    struct bytes name = {lexer->at, *lexer->at == '#'};
    while (continues_name(name.data + name.len))
        name.len++;
    lexer->at += name.len;
    if (*lexer->at == '\\') {
        buf_add(&unescaped, name.data, name.len);
        name = read_escaped_name(lexer, &unescaped);
    }
    if (lexer->error.what)
        return;
    struct symbol *symbol = symbol_intern(&lexer->script->symbols, name);
    lexer->token.symbol = symbol;
    lexer->token.type = symbol->keyword ? symbol->keyword : TOKEN_NAME;
}

static void lex_punctuator(struct js_lexer *lexer)
{
    const char *at = lexer->at;
    /* As in a?.5:1 */
    bool is_conditional = at[0] == '?' && at[1] == '.' && isdigit((unsigned char)at[2]);
    if (strchr("(){}[],;:`", *at) || is_conditional) {
        lexer->token.type = (unsigned char)*lexer->at++;
        return;
    }
    for (size_t i = 0; i < LEN(operators); i++) {
        for (const char *words = operators[i].words; strchr(words, *at);) {
            const struct bytes word = next_word(&words);
            if (strncmp(at, word.data, word.len) == 0) {
                lexer->token.type = operators[i].type;
                lexer->at += word.len;
                return;
            }
        }
    }
    if (strchr("+-*/?", *at))
        lexer->token.type = (unsigned char)*lexer->at++;
    else
        js_fail(lexer, JS_RULE_UNEXPECTED, offset_of(lexer), "this character");
}

void js_lex(struct js_lexer *lexer)
{
    bool starts_line = skip_blanks(lexer);
    const char *at = lexer->at;
    lexer->token = (struct js_token){TOKEN_END, offset_of(lexer), starts_line, .text = ""};
    if (isdigit((unsigned char)at[*at == '.']))
        lex_number(lexer);
    else if (continues_name(at + (*at == '#')) || at[*at == '#'] == '\\')
        lex_name(lexer);
    else if (*at == '"' || *at == '\'')
        lex_string(lexer);
    else if (*at)
        lex_punctuator(lexer);
}

struct js_lexer js_lexer_start(struct script *script)
{
    for (size_t i = 0; i < LEN(keywords); i++)
        symbol_intern(&script->symbols, bytes_of(keywords[i].words))->keyword = keywords[i].type;
    struct js_lexer lexer = {script,
                             utf8_without_bom((struct bytes){script->text, script->len}).data};
    if (starts_with(lexer.at, "#!"))
        skip_line(&lexer);
    js_lex(&lexer);
    return lexer;
}
