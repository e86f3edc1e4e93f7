/* Tokens, one logical line at a time. */
#pragma once

#include "contract/lint/python/syntax/source.h"
#include "contract/lint/symbol.h"

/* A bracket or an operator of one character, such as '(' or '+', has that character as its kind. */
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

    TOKEN_ELLIPSIS = 128,
    TOKEN_ARROW,
    TOKEN_WALRUS,
    TOKEN_AUG_ASSIGN, /* as += */
    TOKEN_EQUAL,
    TOKEN_NOT_EQUAL,
    TOKEN_RELATIONAL, /* <= or >= */
    TOKEN_SHIFT,
    TOKEN_DOUBLE_SLASH,
    TOKEN_DOUBLE_STAR,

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

struct py_lexer {
    const char *text; /* from py_decode */
    const char *at;
    struct symbols *symbols;
    struct py_error *error;
    struct {
        struct token *items;
        size_t count;
        size_t capacity;
    } line; /* the caller frees its items */
    struct indent indents[MAX_INDENTS];
    size_t indent_count;
    const char *brackets[MAX_BRACKETS];
    size_t bracket_count;
};

void py_lexer_init(struct py_lexer *lexer, const char *text, struct symbols *symbols,
                   struct py_error *error);

/* Replaces `line`, whose last token is then TOKEN_NEWLINE or TOKEN_END. */
MUST_USE bool py_lex_line(struct py_lexer *lexer);
