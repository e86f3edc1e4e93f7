/* The tokens of numbers and strings. Formatted strings nest as in PEP 701. */
#include <ctype.h>
#include <string.h>

#include "contract/lint/python/lexer.h"

enum { MAX_FORMAT_DEPTH = 3 };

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

bool py_lex_number(struct lexer *lexer)
{
    const char *start = lexer->at;
    int letter = *start == '0' ? tolower((uint8_t)start[1]) : 0;
    int base = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 10;
    const char *end = base == 10 ? decimal_end(start) : skip_digits(start + 2, base);
    if (!end || (base != 10 && end == start + 2))
        return py_lex_fail(lexer, start, "a malformed number");
    emit_token(lexer, TOKEN_NUMBER, start, (size_t)MIN(end - start, UINT16_MAX));
    lexer->at = end;
    return true;
}

int py_string_prefixes(struct bytes word)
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
    if (!string->has_fields)
        return at + 2;
    if (at[1] == '{' || at[1] == '}')
        return at + 1;
    if (at[1] == 'N' && at[2] == '{' && !(string->prefixes & PREFIX_RAW)) {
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

static bool lex_pieces(struct lexer *lexer, const struct string *string, int depth);

static bool lex_field(struct lexer *lexer, const struct string *string, int depth)
{
    if (depth == MAX_FORMAT_DEPTH)
        return py_lex_fail(lexer, lexer->at, "a format nested this deep");
    if (!py_lex_bracket(lexer) || !py_lex_code(lexer))
        return false;
    if (*lexer->at == ':') {
        emit_token(lexer, TOKEN_COLON, lexer->at++, 0);
        if (!lex_pieces(lexer, string, depth + 1))
            return false;
    }
    if (*lexer->at != '}')
        return py_lex_fail(lexer, lexer->at, "a field without its closing brace");
    return py_lex_bracket(lexer);
}

/* `depth` is 0 in the string itself, and more in the format of a field. */
static bool lex_pieces(struct lexer *lexer, const struct string *string, int depth)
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

bool py_lex_string(struct lexer *lexer, const char *start, unsigned prefixes)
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
    if (!lex_pieces(lexer, &string, 0))
        return false;
    if (*lexer->at == '}')
        return py_lex_fail(lexer, lexer->at, "a single closing brace in a formatted string");
    if (*lexer->at != string.quote)
        return py_lex_fail(lexer, start, "an unterminated string");
    emit_token(lexer, TOKEN_STRING_END, lexer->at, 0);
    lexer->at += string.quote_len;
    return true;
}
