/* Blocks, and the statements that have them. */
#include "contract/lint/python/parser.h"

struct ast *py_parse_block(struct parser *p)
{
    struct ast *block = new_node(p, AST_BLOCK);
    struct children statements = children_of(block);
    py_expect(p, TOKEN_COLON);
    if (!take(p, TOKEN_NEWLINE)) {
        py_parse_simple_line(p, &statements);
        return block;
    }
    py_expect(p, TOKEN_INDENT);
    while (!take(p, TOKEN_DEDENT) && !at(p, TOKEN_END))
        py_parse_statement(p, &statements);
    return block;
}

static struct ast *parse_if(struct parser *p)
{
    struct ast *node = new_node(p, AST_IF);
    struct children parts = children_of(node);
    advance(p);
    do {
        add(&parts, py_parse_named(p));
        add(&parts, py_parse_block(p));
    } while (take(p, TOKEN_ELIF));
    if (take(p, TOKEN_ELSE))
        add(&parts, py_parse_block(p));
    return node;
}

static struct ast *parse_loop(struct parser *p)
{
    struct ast *node = new_node(p, at(p, TOKEN_FOR) ? AST_FOR : AST_WHILE);
    struct children parts = children_of(node);
    advance(p);
    add(&parts, node->kind == AST_FOR ? py_parse_each(p, TARGET_ASSIGN) : py_parse_named(p));
    size_t bound_before = p->scope->count;
    add(&parts, py_parse_block(p));
    node->scope = ARENA_NEW(&p->module->arena, struct scope);
    *node->scope = (struct scope){.last = p->scope->last, .count = p->scope->count - bound_before};
    if (take(p, TOKEN_ELSE))
        add(&parts, py_parse_block(p));
    return node;
}

/* Since 3.14 several types need no parentheses, unless a name follows. */
static struct ast *parse_handler(struct parser *p, bool is_group)
{
    struct ast *types = new_node(p, AST_MENTION);
    struct children list = children_of(types);
    bool has_name = false;
    if (is_group || !at(p, TOKEN_COLON)) {
        add(&list, py_parse_expression(p));
        has_name = take(p, TOKEN_AS);
        while (!has_name && take(p, TOKEN_COMMA) && !at(p, TOKEN_COLON))
            add(&list, py_parse_expression(p));
    }
    types->next = has_name ? py_parse_bound_name(p) : new_node(p, AST_ABSENT);
    types->next->next = py_parse_block(p);
    return wrap(p, AST_HANDLER, types);
}

static struct ast *parse_try(struct parser *p)
{
    struct ast *node = new_node(p, AST_TRY);
    struct ast handlers = {0};
    struct children list = children_of(&handlers);
    struct children parts = children_of(node);
    advance(p);
    add(&parts, py_parse_block(p));
    if (!at(p, TOKEN_EXCEPT) && !at(p, TOKEN_FINALLY))
        py_fail(p, "a try without except or finally");
    bool is_group = at_pair(p, TOKEN_EXCEPT, TOKEN_STAR);
    while (take(p, TOKEN_EXCEPT)) {
        if (take(p, TOKEN_STAR) != is_group)
            py_fail(p, "mixing except and except*");
        add(&list, parse_handler(p, is_group));
    }
    add(&parts, take(p, TOKEN_ELSE) ? py_parse_block(p) : new_node(p, AST_BLOCK));
    add(&parts, take(p, TOKEN_FINALLY) ? py_parse_block(p) : new_node(p, AST_BLOCK));
    *parts.end = handlers.first;
    return node;
}

/* Without an "as" in them, the parentheses can be read as an expression's. */
static bool at_items_in_parentheses(const struct parser *p)
{
    if (!at(p, TOKEN_OPEN_PAREN))
        return false;
    int depth = 1;
    for (const struct token *token = p->token + 1; depth > 0 && !is_last(token); token++) {
        if (token->kind == TOKEN_AS)
            return true;
        if (token->kind >= TOKEN_OPEN_PAREN && token->kind <= TOKEN_CLOSE_BRACE)
            depth += token->kind < TOKEN_CLOSE_PAREN ? 1 : -1;
    }
    return false;
}

static struct ast *parse_with(struct parser *p)
{
    struct ast *node = new_node(p, AST_WITH);
    struct children parts = children_of(node);
    advance(p);
    bool has_parentheses = at_items_in_parentheses(p) && take(p, TOKEN_OPEN_PAREN);
    do {
        struct ast *item = add(&parts, wrap(p, AST_ITEM, py_parse_expression(p)));
        if (take(p, TOKEN_AS))
            item->first->next = py_as_target(p, py_parse_target(p), TARGET_ASSIGN);
    } while (take(p, TOKEN_COMMA) && !(has_parentheses && at(p, TOKEN_CLOSE_PAREN)));
    if (has_parentheses)
        py_expect(p, TOKEN_CLOSE_PAREN);
    add(&parts, py_parse_block(p));
    return node;
}

static parse_function *compound_parser(const struct parser *p)
{
    switch (p->token->kind) {
    case TOKEN_IF:
        return parse_if;
    case TOKEN_WHILE:
    case TOKEN_FOR:
        return parse_loop;
    case TOKEN_TRY:
        return parse_try;
    case TOKEN_WITH:
        return parse_with;
    case TOKEN_AT:
    case TOKEN_ASYNC:
    case TOKEN_DEF:
    case TOKEN_CLASS:
        return py_parse_definition;
    default:
        return py_at_match(p) ? py_parse_match : NULL;
    }
}

void py_parse_statement(struct parser *p, struct children *block)
{
    if (at_pair(p, TOKEN_ASYNC, TOKEN_FOR) || at_pair(p, TOKEN_ASYNC, TOKEN_WITH))
        advance(p);
    parse_function *parse = compound_parser(p);
    if (parse)
        add(block, parse(p));
    else
        py_parse_simple_line(p, block);
}
