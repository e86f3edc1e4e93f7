#include "contract/lint/python/syntax/lexer.h"

#include <ctype.h>
#include <string.h>

enum { MAX_FORMAT_DEPTH = 3 };

static const char keywords[] = "False None True and as assert async await break class continue def "
                               "del elif else except finally for from global if import in is "
                               "lambda nonlocal not or pass raise return try while with yield";

/* The operators of several characters, other than augmented assignments. */
static const struct {
    char text[4];
    uint8_t kind;
} operators[] = {
    {"<=", TOKEN_RELATIONAL},  {"<<", TOKEN_SHIFT},        {">=", TOKEN_RELATIONAL},
    {">>", TOKEN_SHIFT},       {"==", TOKEN_EQUAL},        {"!=", TOKEN_NOT_EQUAL},
    {":=", TOKEN_WALRUS},      {"->", TOKEN_ARROW},        {"...", TOKEN_ELLIPSIS},
    {"**", TOKEN_DOUBLE_STAR}, {"//", TOKEN_DOUBLE_SLASH},
};

enum character_class { OTHER, LETTER = 1, DIGIT = 2, WIDE = 4 };

static const uint8_t classes[256] = {
    ['a' ... 'z'] = LETTER, ['A' ... 'Z'] = LETTER, ['_'] = LETTER,
    ['0' ... '9'] = DIGIT,  [0x80 ... 0xff] = WIDE,
};

void py_lexer_init(struct py_lexer *lexer, const char *text, struct symbols *symbols,
                   struct py_error *error)
{
    *lexer = (struct py_lexer){text, text, symbols, error, .indent_count = 1};
    uint8_t kind = TOKEN_FALSE;
    for (const char *words = keywords; *words;)
        symbol_intern(symbols, next_word(&words))->keyword = kind++;
}

static inline void emit_token(struct py_lexer *lexer, uint8_t kind, const char *at, size_t detail)
{
    STACK_PUSH(&lexer->line, (struct token){(uint32_t)(at - lexer->text), kind, detail & 0xffffff});
}

static bool reject(struct py_lexer *lexer, const char *at, const char *what)
{
    *lexer->error = (struct py_error){what, RULE_SYNTAX, (uint32_t)(at - lexer->text)};
    return false;
}

static bool open_bracket(struct py_lexer *lexer)
{
    const char *at = lexer->at++;
    if (lexer->bracket_count == MAX_BRACKETS)
        return reject(lexer, at, "a bracket nested more than 200 deep");
    lexer->brackets[lexer->bracket_count++] = at;
    emit_token(lexer, (uint8_t)*at, at, 0);
    return true;
}

static bool close_bracket(struct py_lexer *lexer, char opening)
{
    const char *at = lexer->at++;
    if (lexer->bracket_count == 0 || *lexer->brackets[--lexer->bracket_count] != opening)
        return reject(lexer, at, "a closing bracket that matches no opening one");
    emit_token(lexer, (uint8_t)*at, at, 0);
    return true;
}

static bool is_digit(char c, int base)
{
    return base == 16 ? isxdigit((uint8_t)c) : c >= '0' && c < '0' + base;
}

/* An underscore may come before any digit. */
static const char *skip_digits(const char *at, int base)
{
    while (is_digit(at[*at == '_'], base))
        at++;
    return at;
}

/* NULL if it is an integer with a leading zero. */
static const char *decimal_end(const char *start)
{
    const char *whole_end = skip_digits(start, 10);
    const char *at = whole_end;
    if (*at == '.' && is_digit(*++at, 10))
        at = skip_digits(at, 10);
    if (*at == 'e' || *at == 'E') {
        const char *exponent = at + 1 + (at[1] == '+' || at[1] == '-');
        if (is_digit(*exponent, 10))
            at = skip_digits(exponent, 10);
    }
    if (*at == 'j' || *at == 'J')
        at++;
    return at == whole_end && *start == '0' && skip_digits(start, 1) != at ? NULL : at;
}

static bool lex_number(struct py_lexer *lexer)
{
    const char *start = lexer->at;
    int letter = *start == '0' ? tolower((uint8_t)start[1]) : 0;
    int base = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
    const char *end = base == 10 ? decimal_end(start) : skip_digits(start + 2, base);
    if (!end || (base != 10 && end == start + 2))
        return reject(lexer, start, "a malformed number");
    emit_token(lexer, TOKEN_NUMBER, start, (size_t)MIN(end - start, UINT16_MAX));
    lexer->at = end;
    return true;
}

/* The prefixes that `word` spells, or -1. */
static int string_prefixes(struct bytes word)
{
    static const char letters[] = "rbft"; /* in the order of enum string_prefix */
    int prefixes = 0;
    if (word.len == 1 && tolower((uint8_t)word.data[0]) == 'u')
        return 0;
    for (size_t i = 0; i < word.len; i++) {
        const char *letter = strchr(letters, tolower((uint8_t)word.data[i]));
        int prefix = letter ? 1 << (letter - letters) : 0;
        if (!prefix || (prefixes & prefix) || (prefix > PREFIX_RAW && prefixes > PREFIX_RAW))
            return -1;
        prefixes |= prefix;
    }
    return prefixes;
}

/* Formatted strings nest as in PEP 701. */
struct string {
    unsigned prefixes;
    bool has_fields;
    char quote;
    size_t quote_len;
};

static bool is_at_quotes(const struct string *string, const char *at)
{
    return at[0] == string->quote && (string->quote_len == 1 || (at[1] == *at && at[2] == *at));
}

static const char *skip_escape(const struct string *string, const char *at)
{
    if (string->has_fields && (at[1] == '{' || at[1] == '}'))
        return at + 1;
    if (string->has_fields && at[1] == 'N' && at[2] == '{' && !(string->prefixes & PREFIX_RAW)) {
        const char *end = at + 3 + strcspn(at + 3, "{}\"'\\\n");
        return end + (*end == '}');
    }
    return at + 2;
}

/* Stops at the closing quotes, at a brace that is not doubled, or where the string breaks off. */
static const char *text_end(const struct string *string, const char *at, bool is_format)
{
    const char *stops = string->has_fields ? "\\\n\"'{}" : "\\\n\"'";
    for (;;) {
        at += strcspn(at, stops);
        if (*at == '\\') {
            at = skip_escape(string, at);
        } else if (*at == '{' || *at == '}') {
            if (is_format || at[1] != at[0])
                return at;
            at += 2;
        } else if (!*at || is_at_quotes(string, at) || (*at == '\n' && string->quote_len == 1)) {
            return at;
        } else {
            at++;
        }
    }
}

static bool lex_code(struct py_lexer *lexer);
static bool lex_string_parts(struct py_lexer *lexer, const struct string *string, int depth);

static bool lex_field(struct py_lexer *lexer, const struct string *string, int depth)
{
    if (depth == MAX_FORMAT_DEPTH)
        return reject(lexer, lexer->at, "a format nested this deep");
    if (!open_bracket(lexer) || !lex_code(lexer))
        return false;
    if (*lexer->at == ':') {
        emit_token(lexer, ':', lexer->at++, 0);
        if (!lex_string_parts(lexer, string, depth + 1))
            return false;
    }
    if (*lexer->at != '}')
        return reject(lexer, lexer->at, "a field without its closing brace");
    return close_bracket(lexer, '{');
}

/* `depth` is 0 in the string itself, and more in the format of a field. */
static bool lex_string_parts(struct py_lexer *lexer, const struct string *string, int depth)
{
    do {
        const char *end = text_end(string, lexer->at, depth > 0);
        if (end > lexer->at)
            emit_token(lexer, TOKEN_STRING_TEXT, lexer->at, 0);
        lexer->at = end;
        if (*end != '{')
            return true;
    } while (lex_field(lexer, string, depth));
    return false;
}

static bool lex_string(struct py_lexer *lexer, const char *start, unsigned prefixes)
{
    const char *at = lexer->at;
    struct string string = {
        .prefixes = prefixes,
        .has_fields = prefixes & (PREFIX_FORMAT | PREFIX_TEMPLATE),
        .quote = *at,
        .quote_len = at[1] == *at && at[2] == *at ? 3 : 1,
    };
    emit_token(lexer, TOKEN_STRING_START, start, prefixes);
    lexer->at += string.quote_len;
    if (!lex_string_parts(lexer, &string, 0))
        return false;
    if (*lexer->at == '}')
        return reject(lexer, lexer->at, "a single closing brace in a formatted string");
    if (*lexer->at != string.quote)
        return reject(lexer, start, "an unterminated string");
    emit_token(lexer, TOKEN_STRING_END, lexer->at, 0);
    lexer->at += string.quote_len;
    return true;
}

static bool lex_word(struct py_lexer *lexer)
{
    const char *start = lexer->at;
    const char *end = start;
    unsigned seen = 0;
    while (classes[(uint8_t)*end])
        seen |= classes[(uint8_t)*end++];
    lexer->at = end;
    struct bytes word = {start, (size_t)(end - start)};
    if (seen & WIDE) { /* a name that folds to a keyword is still a name */
        AUTO_BUF struct buf folded = {0};
        size_t valid = py_fold_name(&folded, word);
        if (valid < word.len)
            return reject(lexer, word.data + valid, "a character that belongs only in a string");
        emit_token(lexer, TOKEN_NAME, word.data,
                   symbol_intern(lexer->symbols, buf_bytes(&folded))->index);
        return true;
    }
    int prefixes = *end == '"' || *end == '\'' ? string_prefixes(word) : -1;
    if (prefixes >= 0)
        return lex_string(lexer, start, (unsigned)prefixes);
    const struct symbol *symbol = symbol_intern(lexer->symbols, word);
    emit_token(lexer, symbol->keyword ? symbol->keyword : TOKEN_NAME, start, symbol->index);
    return true;
}

static bool is_augmentable(uint8_t kind)
{
    return kind == TOKEN_SHIFT || kind == TOKEN_DOUBLE_STAR || kind == TOKEN_DOUBLE_SLASH ||
           strchr("+-*/%@&|^", kind);
}

static bool lex_operator(struct py_lexer *lexer)
{
    const char *at = lexer->at++;
    uint8_t kind = (uint8_t)*at;
    if (!ispunct(kind) || kind == '$' || kind == '?' || kind == '`')
        return reject(lexer, at, "a character that belongs only in a string");
    for (size_t i = 0; ispunct((uint8_t)at[1]) && i < LEN(operators); i++) {
        const char *text = operators[i].text;
        if (at[0] == text[0] && at[1] == text[1] && (!text[2] || at[2] == text[2])) {
            kind = operators[i].kind;
            lexer->at = at + strlen(text);
        }
    }
    bool is_augment = *lexer->at == '=' && is_augmentable(kind);
    lexer->at += is_augment;
    emit_token(lexer, is_augment ? TOKEN_AUG_ASSIGN : kind, at, kind);
    return true;
}

static bool skip_continuation(struct py_lexer *lexer)
{
    if (lexer->at[1] != '\n' || lexer->at[2] == '\0')
        return reject(lexer, lexer->at, "a backslash that does not join two lines");
    lexer->at += 2;
    return true;
}

static bool lex_token(struct py_lexer *lexer)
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
        return lex_string(lexer, at, 0);
    case '(':
    case '[':
    case '{':
        return open_bracket(lexer);
    case ')':
        return close_bracket(lexer, '(');
    case ']':
        return close_bracket(lexer, '[');
    case '}':
        return close_bracket(lexer, '{');
    case '\0':
        return reject(lexer, lexer->bracket_count ? lexer->brackets[lexer->bracket_count - 1] : at,
                      "a bracket that is never closed");
    default:
        if (classes[(uint8_t)at[*at == '.']] == DIGIT)
            return lex_number(lexer);
        return classes[(uint8_t)*at] ? lex_word(lexer) : lex_operator(lexer);
    }
}

/* To the end of the logical line or, inside a string's field, to the ":" or "}" that ends it. */
static bool lex_code(struct py_lexer *lexer)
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
static bool measure_indent(struct py_lexer *lexer, struct indent *out)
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

static bool change_indent(struct py_lexer *lexer, struct indent indent)
{
    static const char mixed[] = "an indentation that mixes tabs and spaces";
    struct indent *top = &lexer->indents[lexer->indent_count - 1];
    if (indent.with_wide_tabs > top->with_wide_tabs) {
        if (lexer->indent_count == MAX_INDENTS)
            return reject(lexer, lexer->at, "a block nested 100 deep");
        lexer->indents[lexer->indent_count++] = indent;
        emit_token(lexer, TOKEN_INDENT, lexer->at, 0);
        return indent.with_narrow_tabs > top->with_narrow_tabs || reject(lexer, lexer->at, mixed);
    }
    for (; indent.with_wide_tabs < top->with_wide_tabs; top--, lexer->indent_count--)
        emit_token(lexer, TOKEN_DEDENT, lexer->at, 0);
    if (indent.with_wide_tabs != top->with_wide_tabs)
        return reject(lexer, lexer->at, "an indentation that matches no outer block");
    return indent.with_narrow_tabs == top->with_narrow_tabs || reject(lexer, lexer->at, mixed);
}

bool py_lex_line(struct py_lexer *lexer)
{
    struct indent indent;
    lexer->line.count = 0;
    if (!measure_indent(lexer, &indent) || !change_indent(lexer, indent))
        return false;
    if (*lexer->at == '\0') {
        emit_token(lexer, TOKEN_END, lexer->at - 1, 0);
        return true;
    }
    if (!lex_code(lexer))
        return false;
    emit_token(lexer, TOKEN_NEWLINE, lexer->at++, 0);
    return true;
}
