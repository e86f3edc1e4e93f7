/* The syntax tree of a JavaScript file, cut down to what decides names and values. A pattern is
 * kept as the expression that it looks like, with JS_ASSIGN for a default. */
#pragma once

#include "contract/lint/script.h"

enum {
    JS_DEPTH_MAX = 400,
    JS_PROPERTIES_MAX = 64, /* of an object or array; the rest count as unknown */
};

enum js_kind {
    JS_NAME,           /* symbol, until js_resolve puts binding in its place */
    JS_STRING,         /* text */
    JS_NUMBER,         /* text */
    JS_NOTHING,        /* null, false, or a gap in an array */
    JS_THIS,           /* this */
    JS_IMPORT,         /* the import of import() and import.meta */
    JS_MODULE,         /* text: what an import statement names */
    JS_OPAQUE,         /* operands of something with no value worth knowing */
    JS_SUM,            /* operands of +, or the parts of a template */
    JS_OR,             /* operands of || and ?? */
    JS_AND,            /* operands of && */
    JS_CONDITIONAL,    /* the two outcomes of ?: */
    JS_SEQUENCE,       /* statements or expressions; its value is the last one's */
    JS_ASSIGN,         /* target, value */
    JS_ADD_ASSIGN,     /* the same, for += */
    JS_LOGICAL_ASSIGN, /* the same, for ||= and its kin */
    JS_ARRAY,          /* elements */
    JS_OBJECT,         /* properties and spreads */
    JS_CLASS,          /* what it extends, then properties */
    JS_PROPERTY,       /* symbol and a value, or no symbol, a value and a key */
    JS_SPREAD,         /* operand */
    JS_FUNCTION,       /* function; a JS_ARRAY of parameters and the body */
    JS_CHAIN,          /* an operand, then the four kinds of link below */
    JS_MEMBER,         /* symbol */
    JS_INDEX,          /* key */
    JS_CALL,           /* arguments */
    JS_NEW,            /* arguments */
    JS_BLOCK,          /* a JS_SEQUENCE with a scope of its own */
    JS_BRANCH,         /* a JS_BLOCK that may not run */
    JS_VAR,            /* patterns, each alone or in a JS_ASSIGN */
    JS_LET,            /* the same */
    JS_HOISTED, /* a function or module, then the patterns that get it as their block begins */
    JS_FOR_OF,  /* a target or declaration, what is gone through, and the body */
    JS_RETURN,  /* the value, if there is one */
};

struct js_node {
    enum js_kind kind;
    uint32_t at;
    union {
        const char *text;
        struct symbol *symbol;
        struct js_binding *binding;
        struct js_function *function;
    };
    struct js_node *child;
    struct js_node *next;
};

/* A JS_BLOCK with its names resolved. It reports a syntax error, and keeps what came before. */
struct js_node *js_parse(struct script *script);

/* Gives each JS_NAME its binding. */
void js_resolve(struct script *script, struct js_node *program);
