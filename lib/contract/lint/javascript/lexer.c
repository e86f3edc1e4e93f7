#include "contract/lint/javascript/lexer.h"

#include <ctype.h>
#include <string.h>

#include "contract/lint/script/partial.h"
#include "core/base/text.h"

struct spellings {
    const char *words;
    uint8_t type;
};

static const struct spellings keywords[] = {
    {"break", TOKEN_JUMP},        {"case", TOKEN_CASE},
    {"catch", TOKEN_CATCH},       {"class", TOKEN_CLASS},
    {"const", TOKEN_CONST},       {"continue", TOKEN_JUMP},
    {"debugger", TOKEN_JUMP},     {"default", TOKEN_DEFAULT},
    {"delete", TOKEN_UNARY},      {"do", TOKEN_DO},
    {"else", TOKEN_ELSE},         {"export", TOKEN_EXPORT},
    {"extends", TOKEN_EXTENDS},   {"false", TOKEN_NULL},
    {"finally", TOKEN_FINALLY},   {"for", TOKEN_FOR},
    {"function", TOKEN_FUNCTION}, {"if", TOKEN_IF},
    {"import", TOKEN_IMPORT},     {"in", TOKEN_IN},
    {"instanceof", TOKEN_BINARY}, {"new", TOKEN_NEW},
    {"null", TOKEN_NULL},         {"return", TOKEN_RETURN},
    {"super", TOKEN_VALUE},       {"switch", TOKEN_SWITCH},
    {"this", TOKEN_THIS},         {"throw", TOKEN_THROW},
    {"true", TOKEN_VALUE},        {"try", TOKEN_TRY},
    {"typeof", TOKEN_UNARY},      {"var", TOKEN_VAR},
    {"void", TOKEN_UNARY},        {"while", TOKEN_WHILE},
    {"with", TOKEN_WITH},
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
    while (*lexer->at && !js_line_break_len(lexer->at))
        lexer->at++;
}

/* Returns whether it held a line break. */
static bool skip_block_comment(struct js_lexer *lexer)
{
    bool has_break = false;
    const char *at = lexer->at + 2;
    for (; *at && (at[0] != '*' || at[1] != '/'); at++)
        has_break = has_break || js_line_break_len(at);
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
        size_t len = js_line_break_len(lexer->at);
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
        return !blank_len(at) && !js_line_break_len(at);
    return isalnum((unsigned char)*at) || *at == '_' || *at == '$';
}

static struct bytes read_escaped_name(struct js_lexer *lexer, struct buf *name)
{
    while (continues_name(lexer->at) || *lexer->at == '\\') {
        uint32_t code_point;
        const char *digits = lexer->at + 1;
        if (*lexer->at != '\\') {
            buf_add_char(name, *lexer->at++);
        } else if (*digits++ == 'u' && js_unicode_escape(&digits, &code_point)) {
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
        js_lex_number(lexer);
    else if (continues_name(at + (*at == '#')) || at[*at == '#'] == '\\')
        lex_name(lexer);
    else if (*at == '"' || *at == '\'')
        js_lex_string(lexer);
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
