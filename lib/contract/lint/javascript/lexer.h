/* JavaScript's tokens. Only the grammar can tell a regular expression from a division, or where a
 * template goes on, so the parser asks for those. After an error there is only TOKEN_END. */
#pragma once

#include "contract/lint/javascript/rules.h"
#include "contract/lint/script.h"

/* A punctuator of one character that is not listed here is that character. */
enum js_token_type {
    TOKEN_END,
    TOKEN_NAME = 128,
    TOKEN_STRING,
    TOKEN_NUMBER,
    TOKEN_ARROW, /* from here to TOKEN_IN, each needs an operand before it */
    TOKEN_OPTIONAL,
    TOKEN_OR,             /* || and ?? */
    TOKEN_AND,            /* && */
    TOKEN_BINARY,         /* what compares, shifts or masks */
    TOKEN_PRODUCT,        /* ** and % */
    TOKEN_ADD_ASSIGN,     /* += */
    TOKEN_LOGICAL_ASSIGN, /* ||= &&= ??= */
    TOKEN_OTHER_ASSIGN,   /* the other assignments */
    TOKEN_IN,
    TOKEN_ELLIPSIS,
    TOKEN_INCREMENT, /* ++ and -- */
    TOKEN_UNARY,     /* ! ~ typeof void delete */
    TOKEN_VALUE,     /* true super */
    TOKEN_CLASS,
    TOKEN_CONST,
    TOKEN_FUNCTION,
    TOKEN_IMPORT,
    TOKEN_NEW,
    TOKEN_NULL, /* and false */
    TOKEN_THIS,
    TOKEN_VAR,
    TOKEN_KEYWORD, /* any other, which is known by its symbol */
};

struct js_token {
    int type;
    uint32_t at;
    bool starts_line;
    struct symbol *symbol; /* of a name or keyword, and otherwise NULL */
    const char *text;      /* of a string or number */
};

struct js_lexer {
    struct script *script;
    const char *at; /* just after `token` */
    struct js_token token;
    struct syntax_error error;
};

struct js_lexer js_lexer_start(struct script *script);
void js_lex(struct js_lexer *lexer);
void js_fail(struct js_lexer *lexer, enum js_rule rule, uint32_t at, const char *what);
/* Reads on after a ` or }. True if it ends in ${. */
bool js_lex_template(struct js_lexer *lexer, uint32_t start);
/* Reads the token again, which begins with a slash. */
void js_lex_regex(struct js_lexer *lexer);
