/* Inside the parser. It accepts all that Node does and somewhat more: it is there to find names
 * and values, and raises a syntax error only where the grammar cannot go on. */
#pragma once

#include "contract/lint/javascript/ast.h"
#include "contract/lint/javascript/lexer.h"

enum js_function_trait { JS_ASYNC = 1, JS_GENERATOR = 2, JS_TOP_LEVEL = 4 };

struct js_parser {
    struct js_lexer lexer;
    unsigned depth;
    unsigned traits;     /* of the function being read */
    int brackets;        /* that are open */
    int for_brackets;    /* how many were at the head of a for, where `in` is no operator */
    bool is_after_arrow; /* no operator can follow an arrow function */
};

/* Nodes being linked, in order. */
struct js_list {
    struct js_node *first;
    struct js_node *last;
};

static inline bool js_sees(const struct js_parser *p, int type)
{
    return p->lexer.token.type == type;
}

/* parser.c */
void js_advance(struct js_parser *p);
struct js_token js_peek(const struct js_parser *p);
bool js_sees_word(const struct js_parser *p, const char *word);
bool js_accept(struct js_parser *p, int type);
bool js_accept_word(struct js_parser *p, const char *word);
void js_fail_missing(struct js_parser *p, const char *what);
void js_expect(struct js_parser *p, int type, const char *what);
void js_fail_unexpected(struct js_parser *p);
/* Reads an opening bracket, and returns it for js_close. */
struct js_token js_open(struct js_parser *p, int bracket);
/* Whether there is more before the bracket that closes `opener`. */
bool js_is_inside(const struct js_parser *p, struct js_token opener);
void js_close(struct js_parser *p, struct js_token opener);
void js_end_statement(struct js_parser *p);
/* Goes one level deeper, or fails. The caller lowers p->depth again. */
void js_descend(struct js_parser *p);

/* A node that stands at its first child, or else at the token. */
struct js_node *js_node(struct js_parser *p, enum js_kind kind, struct js_node *child)
    __attribute__((returns_nonnull));
struct js_node *js_pair(struct js_parser *p, enum js_kind kind, struct js_node *first,
                        struct js_node *second) __attribute__((returns_nonnull));
/* A node with the token's symbol or text. Moves past it. */
struct js_node *js_take(struct js_parser *p, enum js_kind kind) __attribute__((returns_nonnull));
struct js_node *js_take_name(struct js_parser *p) __attribute__((returns_nonnull));
struct js_node *js_name_again(struct js_parser *p, const struct js_node *name);
void js_append(struct js_list *list, struct js_node *node);
/* The only node in `list`, or else a node of `kind` that holds them. */
struct js_node *js_collapse(struct js_parser *p, enum js_kind kind, struct js_list list)
    __attribute__((returns_nonnull));

/* expressions.c */
struct js_node *js_parse_expression(struct js_parser *p) __attribute__((returns_nonnull));
/* An expression with no comma. */
struct js_node *js_parse_assignment(struct js_parser *p) __attribute__((returns_nonnull));
/* An operand with its members and calls. */
struct js_node *js_parse_chain(struct js_parser *p) __attribute__((returns_nonnull));
/* A list with commas in ( ), [ ] or { }, as the children of a node of `kind`. */
struct js_node *js_parse_elements(struct js_parser *p, enum js_kind kind, int bracket)
    __attribute__((returns_nonnull));

/* functions.c */
bool js_sees_function(const struct js_parser *p);
/* From `async` or `function`. Sets `name` to NULL if it has none. */
struct js_node *js_parse_function(struct js_parser *p, struct js_node **name);
/* From the =>. */
struct js_node *js_parse_arrow(struct js_parser *p, struct js_node *parameters, unsigned traits);
struct js_node *js_parse_class(struct js_parser *p, struct js_node **name);
/* A member of a JS_OBJECT or of a JS_CLASS. */
struct js_node *js_parse_property(struct js_parser *p, enum js_kind owner);

/* statements.c */
struct js_node *js_parse_block(struct js_parser *p) __attribute__((returns_nonnull));
