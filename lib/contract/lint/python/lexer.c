#include "contract/lint/python/lexer.h"

#include <stdlib.h>
#include <string.h>

#include "contract/lint/python/unicode.h"

static const char keywords[] = "False None True and as assert async await break class continue def "
                               "del elif else except finally for from global if import in is "
                               "lambda nonlocal not or pass raise return try while with yield";

/* What a character is alone, when doubled, and before "=". */
static const struct punctuation {
    uint8_t alone;
    uint8_t doubled;
    uint8_t before_equals;
} punctuation[128] = {
    [','] = {TOKEN_COMMA},
    [';'] = {TOKEN_SEMICOLON},
    ['.'] = {TOKEN_DOT},
    ['~'] = {TOKEN_TILDE},
    [':'] = {TOKEN_COLON, 0, TOKEN_WALRUS},
    ['='] = {TOKEN_ASSIGN, 0, TOKEN_EQUAL},
    ['!'] = {TOKEN_BANG, 0, TOKEN_NOT_EQUAL},
    ['<'] = {TOKEN_ORDER, TOKEN_SHIFT, TOKEN_ORDER},
    ['>'] = {TOKEN_ORDER, TOKEN_SHIFT, TOKEN_ORDER},
    ['*'] = {TOKEN_STAR, TOKEN_DOUBLE_STAR, TOKEN_AUGMENT},
    ['/'] = {TOKEN_SLASH, TOKEN_DOUBLE_SLASH, TOKEN_AUGMENT},
    ['+'] = {TOKEN_PLUS, 0, TOKEN_AUGMENT},
    ['-'] = {TOKEN_MINUS, 0, TOKEN_AUGMENT},
    ['%'] = {TOKEN_PERCENT, 0, TOKEN_AUGMENT},
    ['@'] = {TOKEN_AT, 0, TOKEN_AUGMENT},
    ['&'] = {TOKEN_AMPERSAND, 0, TOKEN_AUGMENT},
    ['|'] = {TOKEN_BAR, 0, TOKEN_AUGMENT},
    ['^'] = {TOKEN_CARET, 0, TOKEN_AUGMENT},
};

enum character_class { OTHER, LETTER = 1, DIGIT = 2, WIDE = 4 };

static const uint8_t classes[256] = {
    ['a' ... 'z'] = LETTER, ['A' ... 'Z'] = LETTER, ['_'] = LETTER,
    ['0' ... '9'] = DIGIT,  [0x80 ... 0xff] = WIDE,
};

void py_lexer_init(struct lexer *lexer, const char *text, struct symbols *symbols,
                   struct fault *fault)
{
    *lexer = (struct lexer){text, text, symbols, fault, .indent_count = 1};
    uint8_t kind = TOKEN_FALSE;
    for (const char *words = keywords; *words;)
        symbol_intern(symbols, next_word(&words))->keyword = kind++;
}

void py_lexer_free(struct lexer *lexer)
{
    free(lexer->line.items);
}

bool py_lex_fail(struct lexer *lexer, const char *at, const char *what)
{
    *lexer->fault = (struct fault){what, FAULT_SYNTAX, (uint32_t)(at - lexer->text)};
    return false;
}

/* A name that folds to a keyword is still a name. */
static bool lex_wide_name(struct lexer *lexer, struct bytes word)
{
    AUTO_BUF struct buf folded = {0};
    size_t valid = py_fold_name(&folded, word);
    if (valid < word.len)
        return py_lex_fail(lexer, word.data + valid, "a character that belongs only in a string");
    emit_token(lexer, TOKEN_NAME, word.data,
               symbol_intern(lexer->symbols, buf_bytes(&folded))->index);
    return true;
}

static bool lex_word(struct lexer *lexer)
{
    const char *start = lexer->at;
    const char *end = start;
    unsigned seen = 0;
    while (classes[(uint8_t)*end])
        seen |= classes[(uint8_t)*end++];
    lexer->at = end;
    struct bytes word = {start, (size_t)(end - start)};
    if (seen & WIDE)
        return lex_wide_name(lexer, word);
    int prefixes = *end == '"' || *end == '\'' ? py_string_prefixes(word) : -1;
    if (prefixes >= 0)
        return py_lex_string(lexer, start, (unsigned)prefixes);
    const struct symbol *symbol = symbol_intern(lexer->symbols, word);
    emit_token(lexer, symbol->keyword ? symbol->keyword : TOKEN_NAME, start, symbol->index);
    return true;
}

static bool lex_operator(struct lexer *lexer)
{
    const char *at = lexer->at;
    struct punctuation forms = punctuation[*at & 0x7f];
    uint8_t kind = forms.alone;
    size_t len = 1;
    if (!kind)
        return py_lex_fail(lexer, at, "a character that belongs only in a string");
    if (forms.doubled && at[1] == at[0]) {
        forms = (struct punctuation){forms.doubled, 0, TOKEN_AUGMENT};
        kind = forms.alone;
        len = 2;
    }
    if (forms.before_equals && at[len] == '=') {
        kind = forms.before_equals;
        len++;
    } else if (at[0] == '-' && at[1] == '>') {
        kind = TOKEN_ARROW;
        len = 2;
    } else if (at[0] == '.' && at[1] == '.' && at[2] == '.') {
        kind = TOKEN_ELLIPSIS;
        len = 3;
    }
    emit_token(lexer, kind, at, forms.alone);
    lexer->at += len;
    return true;
}

bool py_lex_bracket(struct lexer *lexer)
{
    static const char brackets[] = "([{)]}";
    const unsigned pairs = 3;
    const char *at = lexer->at++;
    unsigned which = 0;
    while (brackets[which] != *at)
        which++;
    emit_token(lexer, TOKEN_OPEN_PAREN + which, at, 0);
    if (which >= pairs) {
        if (lexer->bracket_count == 0 ||
            *lexer->brackets[--lexer->bracket_count] != brackets[which - pairs])
            return py_lex_fail(lexer, at, "a closing bracket that matches no opening one");
    } else if (lexer->bracket_count == MAX_BRACKETS) {
        return py_lex_fail(lexer, at, "a bracket nested more than 200 deep");
    } else {
        lexer->brackets[lexer->bracket_count++] = at;
    }
    return true;
}

static bool skip_continuation(struct lexer *lexer)
{
    if (lexer->at[1] != '\n' || lexer->at[2] == '\0')
        return py_lex_fail(lexer, lexer->at, "a backslash that does not join two lines");
    lexer->at += 2;
    return true;
}

static bool lex_token(struct lexer *lexer)
{
    const char *at = lexer->at;
    switch (*at) {
    case '\n':
    case '\t':
    case '\f':
        lexer->at++;
        return true;
    case '#':
        lexer->at = strchrnul(at, '\n');
        return true;
    case '\\':
        return skip_continuation(lexer);
    case '"':
    case '\'':
        return py_lex_string(lexer, at, 0);
    case '(':
    case '[':
    case '{':
    case ')':
    case ']':
    case '}':
        return py_lex_bracket(lexer);
    case '\0':
        return py_lex_fail(lexer,
                           lexer->bracket_count ? lexer->brackets[lexer->bracket_count - 1] : at,
                           "a bracket that is never closed");
    default:
        if (classes[(uint8_t)at[*at == '.']] == DIGIT)
            return py_lex_number(lexer);
        return classes[(uint8_t)*at] ? lex_word(lexer) : lex_operator(lexer);
    }
}

bool py_lex_code(struct lexer *lexer)
{
    const size_t outer_brackets = lexer->bracket_count;
    do {
        const char *at = lexer->at;
        while (*at == ' ')
            at++;
        lexer->at = at;
        if (lexer->bracket_count == outer_brackets &&
            (outer_brackets ? *at == ':' || *at == '}' : *at == '\n'))
            return true;
    } while (lex_token(lexer));
    return false;
}

/* A backslash cannot spread an indentation over lines: the first that has any decides. */
static bool measure_indent(struct lexer *lexer, struct indent *out)
{
    const uint32_t tab = 8;
    struct indent indent = {0};
    uint32_t before_backslash = 0;
    for (const char *at = lexer->at;; at++) {
        const char *start = at;
        while (*at == ' ')
            at++;
        indent.with_wide_tabs += (uint32_t)(at - start);
        indent.with_narrow_tabs += (uint32_t)(at - start);
        if (*at == '\t') {
            indent.with_wide_tabs += tab - indent.with_wide_tabs % tab;
            indent.with_narrow_tabs++;
        } else if (*at == '\f') {
            indent = (struct indent){0};
        } else if (*at == '\n' || *at == '#') {
            at = strchrnul(at, '\n');
            indent = (struct indent){0};
            before_backslash = 0;
        } else if (*at == '\\') {
            before_backslash = before_backslash ? before_backslash : indent.with_wide_tabs;
            lexer->at = at++;
            if (!skip_continuation(lexer))
                return false;
        } else {
            lexer->at = at;
            *out = before_backslash ? (struct indent){before_backslash, before_backslash} : indent;
            return true;
        }
    }
}

static bool change_indent(struct lexer *lexer, struct indent indent)
{
    static const char mixed[] = "an indentation that mixes tabs and spaces";
    struct indent *top = &lexer->indents[lexer->indent_count - 1];
    if (indent.with_wide_tabs > top->with_wide_tabs) {
        if (lexer->indent_count == MAX_INDENTS)
            return py_lex_fail(lexer, lexer->at, "a block nested 100 deep");
        lexer->indents[lexer->indent_count++] = indent;
        emit_token(lexer, TOKEN_INDENT, lexer->at, 0);
        return indent.with_narrow_tabs > top->with_narrow_tabs ||
               py_lex_fail(lexer, lexer->at, mixed);
    }
    for (; indent.with_wide_tabs < top->with_wide_tabs; top--, lexer->indent_count--)
        emit_token(lexer, TOKEN_DEDENT, lexer->at, 0);
    if (indent.with_wide_tabs != top->with_wide_tabs)
        return py_lex_fail(lexer, lexer->at, "an indentation that matches no outer block");
    return indent.with_narrow_tabs == top->with_narrow_tabs || py_lex_fail(lexer, lexer->at, mixed);
}

bool py_lex_line(struct lexer *lexer)
{
    struct indent indent;
    lexer->line.count = 0;
    if (!measure_indent(lexer, &indent) || !change_indent(lexer, indent))
        return false;
    if (*lexer->at == '\0') {
        emit_token(lexer, TOKEN_END, lexer->at - 1, 0);
        return true;
    }
    if (!py_lex_code(lexer))
        return false;
    emit_token(lexer, TOKEN_NEWLINE, lexer->at++, 0);
    return true;
}
