/* Statements without a block. */
#include "contract/lint/python/parser.h"

static void check_single_target(struct parser *p, struct ast *target)
{
    if (target->kind != AST_NAME && target->kind != AST_CHAIN)
        py_fail_at(p, target->offset, "this target for an annotation or an operator");
    py_as_target(p, target, TARGET_ASSIGN);
}

static void parse_annotated(struct parser *p, struct children *block, struct ast *target)
{
    check_single_target(p, target);
    if (target->kind == AST_NAME)
        py_bind(p, target->name, BINDING_ANNOTATED);
    add(block, wrap(p, AST_MENTION, py_parse_expression(p)));
    if (take(p, TOKEN_ASSIGN))
        add(block, wrap(p, AST_ASSIGN, py_parse_value(p)))->first->next = target;
    else if (target->kind == AST_CHAIN)
        add(block, wrap(p, AST_MENTION, target));
}

static struct ast *parse_augmented(struct parser *p, struct ast *target)
{
    uint8_t joiner = (uint8_t)p->token->detail;
    advance(p);
    check_single_target(p, target);
    target->next = py_parse_value(p);
    target->next->joiner = joiner;
    return wrap(p, AST_AUGMENT, target);
}

static struct ast *parse_assignment(struct parser *p, struct ast *last)
{
    struct ast targets = {0};
    struct children list = children_of(&targets);
    while (take(p, TOKEN_ASSIGN)) {
        add(&list, py_as_target(p, last, TARGET_ASSIGN));
        last = py_parse_value(p);
    }
    last->next = targets.first;
    return wrap(p, AST_ASSIGN, last);
}

static void parse_expression_statement(struct parser *p, struct children *block)
{
    struct ast *first = py_parse_value(p);
    if (take(p, TOKEN_COLON))
        parse_annotated(p, block, first);
    else if (at(p, TOKEN_AUGMENT))
        add(block, parse_augmented(p, first));
    else
        add(block, at(p, TOKEN_ASSIGN) ? parse_assignment(p, first) : first);
}

/* Appends to `dotted`, and returns the first part. */
static struct symbol *parse_dotted(struct parser *p, struct buf *dotted)
{
    struct symbol *first = py_expect_name(p);
    buf_add_text(dotted, first->text);
    while (take(p, TOKEN_DOT)) {
        buf_add_char(dotted, '.');
        buf_add_text(dotted, py_expect_name(p)->text);
    }
    return first;
}

static void parse_alias(struct parser *p, struct ast *node, struct symbol *plain_name)
{
    if (take(p, TOKEN_AS))
        node->first = py_parse_bound_name(p);
    else
        py_bind(p, plain_name, BINDING_LOCAL);
}

static void parse_import(struct parser *p, struct children *block)
{
    advance(p);
    do {
        AUTO_BUF struct buf dotted = {0};
        struct ast *node = add(block, new_node(p, AST_IMPORT));
        parse_alias(p, node, parse_dotted(p, &dotted));
        node->name = symbol_intern(&p->module->symbols, buf_bytes(&dotted));
    } while (take(p, TOKEN_COMMA));
}

static void parse_members(struct parser *p, struct ast *import)
{
    struct children members = children_of(import);
    if (at(p, TOKEN_STAR)) {
        add(&members, new_node(p, AST_MEMBER))->name =
            symbol_intern(&p->module->symbols, bytes_of("*"));
        advance(p);
        return;
    }
    bool has_parentheses = take(p, TOKEN_OPEN_PAREN);
    do {
        struct ast *member = add(&members, py_parse_name(p));
        member->kind = AST_MEMBER;
        parse_alias(p, member, member->name);
    } while (take(p, TOKEN_COMMA) && !(has_parentheses && at(p, TOKEN_CLOSE_PAREN)));
    if (has_parentheses)
        py_expect(p, TOKEN_CLOSE_PAREN);
}

static struct ast *parse_import_from(struct parser *p)
{
    AUTO_BUF struct buf dotted = {0};
    struct ast *node = new_node(p, AST_IMPORT_FROM);
    for (advance(p); at(p, TOKEN_DOT) || at(p, TOKEN_ELLIPSIS); advance(p))
        buf_add_text(&dotted, at(p, TOKEN_DOT) ? "." : "...");
    if (dotted.len == 0 || !at(p, TOKEN_IMPORT))
        parse_dotted(p, &dotted);
    node->name = symbol_intern(&p->module->symbols, buf_bytes(&dotted));
    py_expect(p, TOKEN_IMPORT);
    parse_members(p, node);
    return node;
}

static void parse_declaration(struct parser *p)
{
    enum binding_kind kind = at(p, TOKEN_GLOBAL) ? BINDING_GLOBAL : BINDING_NONLOCAL;
    advance(p);
    do
        py_bind(p, py_expect_name(p), kind);
    while (take(p, TOKEN_COMMA));
}

static struct ast *take_keyword(struct parser *p, enum ast_kind kind)
{
    struct ast *node = new_node(p, kind);
    node->detail = p->token->kind;
    advance(p);
    return node;
}

/* An expression, and perhaps another after `separator`. */
static struct ast *parse_one_or_two(struct parser *p, enum token_kind separator)
{
    struct ast *first = py_parse_expression(p);
    if (take(p, separator))
        first->next = py_parse_expression(p);
    return first;
}

static void parse_simple(struct parser *p, struct children *block)
{
    struct ast *node;
    switch (p->token->kind) {
    case TOKEN_PASS:
        advance(p);
        break;
    case TOKEN_BREAK:
    case TOKEN_CONTINUE:
        add(block, take_keyword(p, AST_JUMP));
        break;
    case TOKEN_RETURN:
        node = add(block, take_keyword(p, AST_RETURN));
        node->first = py_at_expression(p) ? py_parse_tuple(p, py_parse_starred) : NULL;
        break;
    case TOKEN_RAISE:
        node = add(block, take_keyword(p, AST_RAISE));
        node->first = py_at_expression(p) ? parse_one_or_two(p, TOKEN_FROM) : NULL;
        break;
    case TOKEN_ASSERT:
        node = add(block, take_keyword(p, AST_MENTION));
        node->first = parse_one_or_two(p, TOKEN_COMMA);
        break;
    case TOKEN_DEL:
        node = add(block, take_keyword(p, AST_DELETE));
        node->first = py_as_target(p, py_parse_tuple(p, py_parse_target), TARGET_DELETE);
        break;
    case TOKEN_GLOBAL:
    case TOKEN_NONLOCAL:
        parse_declaration(p);
        break;
    case TOKEN_IMPORT:
        parse_import(p, block);
        break;
    case TOKEN_FROM:
        add(block, parse_import_from(p));
        break;
    default:
        if (at_pair(p, TOKEN_NAME, TOKEN_NAME) && py_at_word(p, "type"))
            add(block, py_parse_type_alias(p));
        else
            parse_expression_statement(p, block);
    }
}

void py_parse_simple_line(struct parser *p, struct children *block)
{
    do
        parse_simple(p, block);
    while (take(p, TOKEN_SEMICOLON) && !at(p, TOKEN_NEWLINE));
    py_expect(p, TOKEN_NEWLINE);
}
