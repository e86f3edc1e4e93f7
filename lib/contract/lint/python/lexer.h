/* Tokens, one logical line at a time. */
#pragma once

#include "contract/lint/python/source.h"
#include "contract/lint/symbol.h"

enum token_kind {
    TOKEN_END,
    TOKEN_NEWLINE,
    TOKEN_INDENT,
    TOKEN_DEDENT,
    TOKEN_NAME,
    TOKEN_NUMBER,
    /* Every string is a start, pieces of text and fields in braces, and an end. */
    TOKEN_STRING_START,
    TOKEN_STRING_TEXT, /* reaches to the next token */
    TOKEN_STRING_END,

    TOKEN_OPEN_PAREN,
    TOKEN_OPEN_BRACKET,
    TOKEN_OPEN_BRACE,
    TOKEN_CLOSE_PAREN,
    TOKEN_CLOSE_BRACKET,
    TOKEN_CLOSE_BRACE,
    TOKEN_COMMA,
    TOKEN_COLON,
    TOKEN_SEMICOLON,
    TOKEN_DOT,
    TOKEN_ELLIPSIS,
    TOKEN_ARROW,
    TOKEN_BANG,
    TOKEN_TILDE,
    TOKEN_ASSIGN,
    TOKEN_WALRUS,
    TOKEN_AUGMENT, /* as += */
    TOKEN_EQUAL,
    TOKEN_NOT_EQUAL,
    TOKEN_ORDER, /* < <= > >= */
    TOKEN_BAR,
    TOKEN_CARET,
    TOKEN_AMPERSAND,
    TOKEN_SHIFT,
    TOKEN_PLUS,
    TOKEN_MINUS,
    TOKEN_STAR,
    TOKEN_SLASH,
    TOKEN_DOUBLE_SLASH,
    TOKEN_PERCENT,
    TOKEN_AT,
    TOKEN_DOUBLE_STAR,
    TOKEN_IS_NOT, /* these two are put together by the parser */
    TOKEN_NOT_IN,

    /* In the order of the lexer's list of keywords. */
    TOKEN_FALSE,
    TOKEN_NONE,
    TOKEN_TRUE,
    TOKEN_AND,
    TOKEN_AS,
    TOKEN_ASSERT,
    TOKEN_ASYNC,
    TOKEN_AWAIT,
    TOKEN_BREAK,
    TOKEN_CLASS,
    TOKEN_CONTINUE,
    TOKEN_DEF,
    TOKEN_DEL,
    TOKEN_ELIF,
    TOKEN_ELSE,
    TOKEN_EXCEPT,
    TOKEN_FINALLY,
    TOKEN_FOR,
    TOKEN_FROM,
    TOKEN_GLOBAL,
    TOKEN_IF,
    TOKEN_IMPORT,
    TOKEN_IN,
    TOKEN_IS,
    TOKEN_LAMBDA,
    TOKEN_NONLOCAL,
    TOKEN_NOT,
    TOKEN_OR,
    TOKEN_PASS,
    TOKEN_RAISE,
    TOKEN_RETURN,
    TOKEN_TRY,
    TOKEN_WHILE,
    TOKEN_WITH,
    TOKEN_YIELD,
    TOKEN_KINDS,
};

enum string_prefix { PREFIX_RAW = 1, PREFIX_BYTES = 2, PREFIX_FORMAT = 4, PREFIX_TEMPLATE = 8 };

struct token {
    uint32_t offset;
    uint32_t kind : 8;
    /* A name's symbol index, a string's prefixes, a number's length, or the operator of +=. */
    uint32_t detail : 24;
};

/* CPython's own limits. */
enum { MAX_INDENTS = 100, MAX_BRACKETS = 200 };

/* Measured twice, since a line's depth must not depend on how wide a tab is. */
struct indent {
    uint32_t with_wide_tabs;
    uint32_t with_narrow_tabs;
};

struct lexer {
    const char *text; /* from py_decode */
    const char *at;
    struct symbols *symbols;
    struct fault *fault;
    struct {
        struct token *items;
        size_t count;
        size_t capacity;
    } line;
    struct indent indents[MAX_INDENTS];
    size_t indent_count;
    const char *brackets[MAX_BRACKETS];
    size_t bracket_count;
};

void py_lexer_init(struct lexer *lexer, const char *text, struct symbols *symbols,
                   struct fault *fault);
void py_lexer_free(struct lexer *lexer);

/* Replaces `line`, whose last token is then TOKEN_NEWLINE or TOKEN_END. */
MUST_USE bool py_lex_line(struct lexer *lexer);

/* Between lexer.c and lex_literal.c. Each starts at `lexer->at` and leaves it after what it read.
 */

static inline void emit_token(struct lexer *lexer, enum token_kind kind, const char *at,
                              size_t detail)
{
    STACK_PUSH(&lexer->line,
               (struct token){(uint32_t)(at - lexer->text), kind & 0xff, detail & 0xffffff});
}

bool py_lex_fail(struct lexer *lexer, const char *at, const char *what);
bool py_lex_bracket(struct lexer *lexer);
/* To the end of the logical line or, inside a string's field, to the ":" or "}" that ends it. */
bool py_lex_code(struct lexer *lexer);
bool py_lex_number(struct lexer *lexer);
/* The prefixes that `word` spells, or -1. */
int py_string_prefixes(struct bytes word);
bool py_lex_string(struct lexer *lexer, const char *start, unsigned prefixes);
