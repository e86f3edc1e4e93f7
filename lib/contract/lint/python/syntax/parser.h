/* What the parser's files share. It takes what any Python from 3.8 to 3.14 takes.
 *
 * The first error is kept, and every token after it is TOKEN_END. So loops end by themselves, and
 * each function returns a node that is safe to add to. */
#pragma once

#include "contract/lint/python/syntax/ast.h"

struct py_parser {
    struct py_module *module;
    struct py_lexer lexer;
    const struct token *token;
    struct scope *scope;
    unsigned depth;
};

typedef struct ast *parse_function(struct py_parser *p);

void py_next_line(struct py_parser *p);
void py_fail_at(struct py_parser *p, uint32_t offset, const char *what);
void py_fail(struct py_parser *p, const char *what);
void py_expect(struct py_parser *p, uint8_t kind);
struct symbol *py_expect_name(struct py_parser *p);
/* Whether the token is that soft keyword. */
bool py_at_word(const struct py_parser *p, const char *word);
/* Before each recursion that neither brackets nor indentation bound. Decrement `depth` after it. */
void py_descend(struct py_parser *p);

static inline bool at(const struct py_parser *p, uint8_t kind)
{
    return p->token->kind == kind;
}

static inline bool at_pair(const struct py_parser *p, uint8_t kind, uint8_t next)
{
    return at(p, kind) && p->token[1].kind == next;
}

static inline void advance(struct py_parser *p)
{
    if (p->token->kind <= TOKEN_NEWLINE) /* the last of its line */
        py_next_line(p);
    else
        p->token++;
}

static inline bool take(struct py_parser *p, uint8_t kind)
{
    if (!at(p, kind))
        return false;
    advance(p);
    return true;
}

/* A node that starts at the current token. */
static inline struct ast *new_node(struct py_parser *p, enum ast_kind kind)
{
    struct ast *node = ARENA_NEW(&p->module->arena, struct ast);
    node->kind = (uint8_t)kind;
    node->offset = p->token->offset;
    p->module->node_count++;
    return node;
}

/* The same, but takes the token, whose kind becomes the node's `detail`. */
static inline struct ast *take_node(struct py_parser *p, enum ast_kind kind)
{
    struct ast *node = new_node(p, kind);
    node->detail = p->token->kind;
    advance(p);
    return node;
}

/* Overwrites the parent's `name` or `scope`, so set those afterwards. Returns the child. */
static inline struct ast *add(struct ast *parent, struct ast *child)
{
    *(parent->first ? &parent->last->next : &parent->first) = child;
    return parent->last = child;
}

/* A node that starts at its first child. */
static inline struct ast *wrap(struct py_parser *p, enum ast_kind kind, struct ast *first)
{
    struct ast *node = new_node(p, kind);
    node->offset = add(node, first)->offset;
    return node;
}

/* parser.c */
void py_bind(struct py_parser *p, struct symbol *name, enum binding_kind kind);
struct ast *py_parse_name(struct py_parser *p, enum ast_kind kind);
parse_function py_parse_bound_name;

enum target_use { TARGET_ASSIGN, TARGET_DELETE, TARGET_COMPREHENSION };
/* Checks that the expression can be a target, and notes the names that it binds. */
struct ast *py_as_target(struct py_parser *p, struct ast *node, enum target_use use);

/* expression.c */
bool py_at_expression(const struct py_parser *p);
parse_function py_parse_expression, py_parse_named, py_parse_starred, py_parse_starred_named;
/* One item, or a tuple of them without parentheses. */
struct ast *py_parse_tuple(struct py_parser *p, parse_function *parse_item);
/* What may follow "=": a yield, or starred expressions. */
parse_function py_parse_value;
/* "x in y", after "for". */
struct ast *py_parse_for_in(struct py_parser *p, enum target_use use);
parse_function py_parse_target;
struct ast *py_parse_arguments(struct py_parser *p, bool allows_generator);

/* literal.c, definition.c, pattern.c */
parse_function py_parse_number, py_parse_strings;
parse_function py_parse_lambda, py_parse_definition, py_parse_type_alias;
parse_function py_parse_match;

/* statement.c */
void py_parse_statement(struct py_parser *p, struct ast *block);
/* From the colon on. */
parse_function py_parse_block;
