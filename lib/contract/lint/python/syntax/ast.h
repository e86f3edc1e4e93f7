/* The abstract syntax tree. What repeats (a + b + c, a.b().c, elif) is one node with many children,
 * so the tree is never much deeper than the source is nested. */
#pragma once

#include "contract/lint/checker.h"
#include "contract/lint/python/syntax/lexer.h"

/* Literals come first. Each is shown with its children; [x] may be left out, and x? may be
 * AST_EMPTY. */
enum ast_kind {
    AST_EMPTY,
    AST_OPAQUE,        /* a literal whose value is of no use, such as 1.5 */
    AST_NONE,          /* None */
    AST_NUMBER,        /* `number`; also True and False */
    AST_TEXT,          /* `text`, of a str or bytes */
    AST_NAME,          /* `name` */
    AST_FORMAT,        /* text, format or field... */
    AST_FIELD,         /* value, [format]; `detail`: it is not shown as str() would */
    AST_CHAIN,         /* value, then attribute, call or subscript... */
    AST_ATTRIBUTE,     /* `name` */
    AST_CALL,          /* value, star, double star or keyword... */
    AST_SUBSCRIPT,     /* value */
    AST_SLICE,         /* start?, stop?, step? */
    AST_KEYWORD,       /* `name`; value */
    AST_STAR,          /* value */
    AST_DOUBLE_STAR,   /* value */
    AST_BINARY,        /* value..., each but the first with its `op` */
    AST_COMPARE,       /* the same; "not in" is TOKEN_NOT, and "is not" TOKEN_NOT_EQUAL */
    AST_BOOL_OP,       /* the same */
    AST_UNARY,         /* value; `detail` is the operator, which may be await */
    AST_CONDITIONAL,   /* value, test, value */
    AST_WALRUS,        /* `name`; value */
    AST_YIELD,         /* [value]; that of `yield from` is in a star */
    AST_TUPLE,         /* value or star... */
    AST_LIST,          /* the same */
    AST_SET,           /* the same */
    AST_DICT,          /* pair or double star... */
    AST_PAIR,          /* key, value */
    AST_COMPREHENSION, /* value or pair, then for-in or test... */
    AST_FOR_IN,        /* target, value */
    AST_LAMBDA,        /* `scope`; parameters, return */
    AST_PARAMETERS,    /* parameter or noescape... */
    AST_PARAMETER,     /* `name`; [default]; `detail` is an enum parameter_kind */
    AST_NOESCAPE,      /* value...: read, but never kept or called, as an annotation is */

    AST_BLOCK,       /* statement or value... */
    AST_ASSIGN,      /* value, target... */
    AST_AUG_ASSIGN,  /* target, value with its `op` */
    AST_DELETE,      /* target */
    AST_RETURN,      /* [value] */
    AST_RAISE,       /* value... */
    AST_JUMP,        /* `detail` is break or continue */
    AST_IMPORT,      /* `name` is dotted; [the name after as] */
    AST_IMPORT_FROM, /* `name` is dotted; alias... */
    AST_ALIAS,       /* `name`, which may be *; [the name after as] */
    AST_IF,          /* test, block, ..., [block] */
    AST_WHILE,       /* `scope`; test, block, [block] */
    AST_FOR,         /* `scope`; for-in, block, [block] */
    AST_TRY,         /* block, else block, finally block, handler... */
    AST_HANDLER,     /* noescape, target?, block */
    AST_WITH,        /* with item..., block */
    AST_WITH_ITEM,   /* value, [target] */
    AST_MATCH,       /* value, case... */
    AST_CASE,        /* pattern, guard?, block */
    AST_OR_PATTERN,  /* pattern...: each meets the subject; a pattern is a target or a literal */
    AST_SUBPATTERNS, /* pattern...: each meets some part of the subject */
    AST_FUNCTION,    /* `scope`; parameters, block, decorator... */
    AST_CLASS,       /* `scope`; call, block, decorator... */
};

enum parameter_kind { PARAMETER_PLAIN, PARAMETER_KEYWORD, PARAMETER_STAR, PARAMETER_DOUBLE_STAR };

struct ast {
    uint8_t kind;
    uint8_t op;
    uint8_t detail;
    uint32_t offset;
    struct ast *first;
    struct ast *next;
    union {
        struct symbol *name;
        const struct known_text *text;
        struct scope *scope;
        int64_t number;
        struct ast *last; /* child, while the parser adds them; a chain keeps it */
    };
};

enum binding_kind { BINDING_LOCAL, BINDING_ANNOTATED, BINDING_GLOBAL, BINDING_NONLOCAL };

struct binding {
    struct symbol *name;
    enum binding_kind kind;
    const struct binding *previous;
};

/* The names that a function, a class or a loop binds: `count` of them, back from `last`. */
struct scope {
    struct symbol *name;
    const struct binding *last;
    size_t count;
    bool is_generator;
    /* The analysis's summary of a function, shared by all that one def makes. */
    bool is_defined;
    bool has_run;
    bool reaches_sink; /* it leads to a write or a request */
    bool is_sensitive; /* what it is given could change a finding in some other way */
};

struct py_module {
    struct arena arena;
    struct symbols symbols;
    struct buf text;
    struct py_error error;
    const struct ast *body;
    size_t node_count;
};

/* `module` starts as all zero, and is freed whether or not this succeeds. */
MUST_USE bool py_parse(struct bytes source, struct py_module *module);
void py_module_free(struct py_module *module);
