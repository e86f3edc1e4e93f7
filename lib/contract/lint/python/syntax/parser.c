#include "contract/lint/python/syntax/parser.h"

#include <stdlib.h>

enum { MAX_DEPTH = 1000 };

static const struct token end_token = {.kind = TOKEN_END};

void py_fail_at(struct py_parser *p, uint32_t offset, const char *what)
{
    if (!p->module->error.what)
        p->module->error = (struct py_error){what, RULE_SYNTAX, offset};
    p->token = &end_token;
}

void py_fail(struct py_parser *p, const char *what)
{
    py_fail_at(p, p->token->offset, at(p, TOKEN_INDENT) ? "an indentation without a cause" : what);
}

void py_next_line(struct py_parser *p)
{
    bool has_line = !p->module->error.what && py_lex_line(&p->lexer);
    p->token = has_line ? p->lexer.line.items : &end_token;
}

void py_expect(struct py_parser *p, uint8_t kind)
{
    if (take(p, kind))
        return;
    if (kind == ':')
        py_fail(p, "code without a colon here");
    else if (kind == TOKEN_NAME)
        py_fail(p, "code without a name here");
    else if (kind == TOKEN_INDENT)
        py_fail(p, "a block that is not indented");
    else if (kind == TOKEN_NEWLINE)
        py_fail(p, "more code after a whole statement");
    else if (kind == ')' || kind == ']' || kind == '}')
        py_fail(p, "code without a comma or a closing bracket here");
    else if (kind == TOKEN_ELSE)
        py_fail(p, "a conditional expression without else");
    else
        py_fail(p, "the code from here on");
}

/* After an error this is the first symbol, which is as good as any. */
struct symbol *py_expect_name(struct py_parser *p)
{
    size_t index = at(p, TOKEN_NAME) ? p->token->detail : 0;
    py_expect(p, TOKEN_NAME);
    return p->module->symbols.by_index.items[index];
}

bool py_at_word(const struct py_parser *p, const char *word)
{
    return at(p, TOKEN_NAME) && p->lexer.text[p->token->offset] == *word &&
           symbol_is(p->module->symbols.by_index.items[p->token->detail], word);
}

void py_descend(struct py_parser *p)
{
    if (++p->depth <= MAX_DEPTH || p->module->error.what)
        return;
    py_fail(p, "an expression nested more than 1,000 deep");
    p->module->error.rule = RULE_TOO_LARGE;
}

void py_bind(struct py_parser *p, struct symbol *name, enum binding_kind kind)
{
    struct binding *binding = ARENA_NEW(&p->module->arena, struct binding);
    *binding = (struct binding){name, kind, p->scope->last};
    p->scope->last = binding;
    p->scope->count++;
    name->is_shared |= kind == BINDING_GLOBAL || kind == BINDING_NONLOCAL;
}

struct ast *py_parse_name(struct py_parser *p, enum ast_kind kind)
{
    struct ast *node = new_node(p, kind);
    node->name = py_expect_name(p);
    return node;
}

struct ast *py_parse_bound_name(struct py_parser *p)
{
    return py_as_target(p, py_parse_name(p, AST_NAME), TARGET_ASSIGN);
}

struct ast *py_as_target(struct py_parser *p, struct ast *node, enum target_use use)
{
    if (node->kind == AST_NAME) {
        if (use != TARGET_COMPREHENSION)
            py_bind(p, node->name, BINDING_LOCAL);
    } else if (node->kind == AST_TUPLE || node->kind == AST_LIST ||
               (node->kind == AST_STAR && use != TARGET_DELETE)) {
        for (struct ast *child = node->first; child; child = child->next)
            py_as_target(p, child, use);
    } else if (node->kind != AST_CHAIN || node->last->kind == AST_CALL) {
        py_fail_at(p, node->offset, "changing what is not a name, an attribute or an item");
    }
    return node;
}

bool py_parse(struct bytes source, struct py_module *module)
{
    if (!py_decode(source, &module->text, &module->error))
        return false;
    symbols_init(&module->symbols, &module->arena, 512);
    struct py_parser p = {.module = module, .scope = ARENA_NEW(&module->arena, struct scope)};
    py_lexer_init(&p.lexer, module->text.data, &module->symbols, &module->error);
    py_next_line(&p);
    struct ast *body = new_node(&p, AST_BLOCK);
    while (!at(&p, TOKEN_END))
        py_parse_statement(&p, body);
    free(p.lexer.line.items);
    module->body = body;
    return !module->error.what;
}

void py_module_free(struct py_module *module)
{
    arena_free(&module->arena);
    buf_free(&module->text);
}
