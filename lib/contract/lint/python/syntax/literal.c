/* The values of numbers and strings. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "contract/lint/escape.h"
#include "contract/lint/python/syntax/parser.h"
#include "core/base/text.h"

enum { MAX_NUMBER_LEN = 15, MAX_CODE_POINT = 0x10ffff };

struct ast *py_parse_number(struct py_parser *p)
{
    struct ast *node = new_node(p, AST_OPAQUE);
    size_t len = p->token->detail;
    if (len <= MAX_NUMBER_LEN) {
        char digits[MAX_NUMBER_LEN + 1] = "";
        char *end;
        memcpy(digits, p->lexer.text + p->token->offset, len);
        node->number = strtoll(digits, &end, 0);
        if (*end == '\0')
            node->kind = AST_NUMBER;
    }
    advance(p);
    return node;
}

struct decoder {
    struct buf text;
    size_t known_len; /* the names in \N{...} are not known, nor is what follows one */
    bool is_bytes;
};

static const char *skip_character_name(struct decoder *out, const char *at)
{
    const char *end = at + 1;
    while (isalnum((uint8_t)*end) || *end == ' ' || *end == '-')
        end++;
    out->known_len = MIN(out->known_len, out->text.len);
    return *at == '{' && *end == '}' && end > at + 1 ? end + 1 : NULL;
}

/* `at` follows the backslash. Returns what follows the escape, or NULL if that is malformed. */
static const char *decode_escape(struct decoder *out, const char *at)
{
    static const char letters[] = "abfnrtv\\'\"";
    static const char meanings[] = "\a\b\f\n\r\t\v\\'\"";
    const char *letter = strchr(letters, *at);
    size_t width = *at == 'x' ? 2 : out->is_bytes ? 0 : *at == 'u' ? 4 : *at == 'U' ? 8 : 0;
    uint32_t c;
    if (*at == '\n')
        return at + 1;
    if (*at == 'N' && !out->is_bytes)
        return skip_character_name(out, at + 1);
    if (letter) {
        c = (uint8_t)meanings[letter - letters];
        at++;
    } else if (width) {
        at++;
        if (escape_digits(&at, 16, width, &c) < width || c > MAX_CODE_POINT)
            return NULL;
    } else if (escape_digits(&at, 8, 3, &c) == 0) {
        c = '\\';
    }
    text_add_utf8(&out->text, out->is_bytes ? c & 0xff : c);
    return at;
}

static struct known_text decode_text(struct py_parser *p, struct bytes source, unsigned prefixes)
{
    struct decoder out = {.known_len = SIZE_MAX, .is_bytes = prefixes & PREFIX_BYTES};
    bool has_fields = prefixes & (PREFIX_FORMAT | PREFIX_TEMPLATE);
    for (const char *at = source.data; at && at < source.data + source.len;) {
        const char *start = at++;
        if (*start == '\\' && !(prefixes & PREFIX_RAW)) {
            if (!(at = decode_escape(&out, at)))
                py_fail_at(p, (uint32_t)(start - p->lexer.text), "a malformed escape");
        } else {
            buf_add_char(&out.text, *start);
            at += has_fields && (*start == '{' || *start == '}');
        }
    }
    size_t len = MIN(out.known_len, out.text.len);
    char *text = arena_strndup(&p->module->arena, out.text.data, len);
    buf_free(&out.text);
    return (struct known_text){{text, len}, out.known_len == SIZE_MAX};
}

static struct ast *parse_text(struct py_parser *p, unsigned prefixes)
{
    uint32_t offset = p->token->offset;
    struct bytes source = {p->lexer.text + offset, p->token[1].offset - offset};
    advance(p);
    for (size_t i = 0; (prefixes & PREFIX_BYTES) && i < source.len; i++)
        if (source.data[i] & 0x80)
            py_fail_at(p, offset, "a bytes literal that is not ASCII");
    bool is_verbatim = prefixes < PREFIX_FORMAT && !memchr(source.data, '\\', source.len);
    struct known_text *text = ARENA_NEW(&p->module->arena, struct known_text);
    *text = is_verbatim ? (struct known_text){source, true} : decode_text(p, source, prefixes);
    struct ast *node = new_node(p, AST_TEXT);
    node->text = text;
    return node;
}

static void parse_string_parts(struct py_parser *p, unsigned prefixes, struct ast *pieces);

static struct ast *parse_field(struct py_parser *p, unsigned prefixes)
{
    struct ast *field = wrap(p, AST_FIELD, py_parse_value(p));
    field->detail = take(p, '=') || (prefixes & PREFIX_TEMPLATE);
    const uint32_t offset = p->token->offset;
    if (take(p, '!')) {
        bool is_adjacent = p->token->offset == offset + 1;
        const struct symbol *letter = py_expect_name(p);
        if (!is_adjacent || letter->len != 1 || !strchr("sra", letter->text[0]))
            py_fail_at(p, offset, "a conversion other than !s, !r or !a");
        field->detail |= letter->text[0] != 's';
    }
    if (take(p, ':'))
        parse_string_parts(p, prefixes, add(field, new_node(p, AST_FORMAT)));
    py_expect(p, '}');
    return field;
}

static void parse_string_parts(struct py_parser *p, unsigned prefixes, struct ast *pieces)
{
    for (;;) {
        if (at(p, TOKEN_STRING_TEXT))
            add(pieces, parse_text(p, prefixes));
        else if (take(p, '{'))
            add(pieces, parse_field(p, prefixes));
        else
            return;
    }
}

struct ast *py_parse_strings(struct py_parser *p)
{
    const unsigned unmixable = PREFIX_BYTES | PREFIX_TEMPLATE;
    unsigned first_prefixes = p->token->detail;
    struct ast whole = {.kind = AST_FORMAT, .offset = p->token->offset};
    while (at(p, TOKEN_STRING_START)) {
        unsigned prefixes = p->token->detail;
        if ((prefixes ^ first_prefixes) & unmixable)
            py_fail(p, "joining bytes or a template to another kind of string");
        advance(p);
        parse_string_parts(p, prefixes, &whole);
        py_expect(p, TOKEN_STRING_END);
    }
    bool is_one_text = whole.first && whole.first->kind == AST_TEXT && !whole.first->next;
    struct ast *node = is_one_text ? whole.first : new_node(p, AST_FORMAT);
    node->first = is_one_text ? NULL : whole.first;
    node->offset = whole.offset;
    return node;
}
