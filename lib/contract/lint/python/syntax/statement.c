/* Statements and blocks. */
#include "contract/lint/python/syntax/parser.h"

static void check_single_target(struct py_parser *p, struct ast *target)
{
    if (target->kind != AST_NAME && target->kind != AST_CHAIN)
        py_fail_at(p, target->offset, "this target for an annotation or an operator");
    py_as_target(p, target, TARGET_ASSIGN);
}

static void parse_expression_statement(struct py_parser *p, struct ast *block)
{
    struct ast *node = py_parse_value(p);
    if (take(p, ':')) {
        check_single_target(p, node);
        if (node->kind == AST_NAME)
            py_bind(p, node->name, BINDING_ANNOTATED);
        add(block, wrap(p, AST_NOESCAPE, py_parse_expression(p)));
        if (take(p, '='))
            add(add(block, wrap(p, AST_ASSIGN, py_parse_value(p))), node);
        else if (node->kind == AST_CHAIN)
            add(block, wrap(p, AST_NOESCAPE, node));
    } else if (at(p, TOKEN_AUG_ASSIGN)) {
        uint8_t op = (uint8_t)p->token->detail;
        advance(p);
        check_single_target(p, node);
        add(add(block, wrap(p, AST_AUG_ASSIGN, node)), py_parse_value(p))->op = op;
    } else {
        struct ast targets = {0};
        for (; take(p, '='); node = py_parse_value(p))
            add(&targets, py_as_target(p, node, TARGET_ASSIGN));
        node->next = targets.first;
        add(block, targets.first ? wrap(p, AST_ASSIGN, node) : node);
    }
}

/* Appends to `dotted`, and returns the first part. */
static struct symbol *parse_dotted(struct py_parser *p, struct buf *dotted)
{
    struct symbol *first = py_expect_name(p);
    buf_add_text(dotted, first->text);
    while (take(p, '.')) {
        buf_add_char(dotted, '.');
        buf_add_text(dotted, py_expect_name(p)->text);
    }
    return first;
}

static void parse_alias(struct py_parser *p, struct ast *node, struct symbol *plain_name)
{
    if (take(p, TOKEN_AS))
        node->first = py_parse_bound_name(p);
    else
        py_bind(p, plain_name, BINDING_LOCAL);
}

static void parse_import(struct py_parser *p, struct ast *block)
{
    advance(p);
    do {
        AUTO_BUF struct buf dotted = {0};
        struct ast *node = add(block, new_node(p, AST_IMPORT));
        parse_alias(p, node, parse_dotted(p, &dotted));
        node->name = symbol_intern(&p->module->symbols, buf_bytes(&dotted));
    } while (take(p, ','));
}

static struct ast *parse_import_from(struct py_parser *p)
{
    AUTO_BUF struct buf dotted = {0};
    struct ast *node = take_node(p, AST_IMPORT_FROM);
    for (; at(p, '.') || at(p, TOKEN_ELLIPSIS); advance(p))
        buf_add_text(&dotted, at(p, '.') ? "." : "...");
    if (dotted.len == 0 || !at(p, TOKEN_IMPORT))
        parse_dotted(p, &dotted);
    py_expect(p, TOKEN_IMPORT);
    if (at(p, '*')) {
        add(node, take_node(p, AST_ALIAS))->name =
            symbol_intern(&p->module->symbols, bytes_of("*"));
    } else {
        bool has_parentheses = take(p, '(');
        do {
            struct ast *member = add(node, py_parse_name(p, AST_ALIAS));
            parse_alias(p, member, member->name);
        } while (take(p, ',') && !(has_parentheses && at(p, ')')));
        if (has_parentheses)
            py_expect(p, ')');
    }
    node->name = symbol_intern(&p->module->symbols, buf_bytes(&dotted));
    return node;
}

/* An expression, and perhaps another after `separator`. */
static struct ast *parse_one_or_two(struct py_parser *p, uint8_t separator)
{
    struct ast *first = py_parse_expression(p);
    if (take(p, separator))
        first->next = py_parse_expression(p);
    return first;
}

static void parse_simple(struct py_parser *p, struct ast *block)
{
    struct ast *node;
    switch (p->token->kind) {
    case TOKEN_PASS:
        advance(p);
        break;
    case TOKEN_BREAK:
    case TOKEN_CONTINUE:
        add(block, take_node(p, AST_JUMP));
        break;
    case TOKEN_RETURN:
        node = add(block, take_node(p, AST_RETURN));
        node->first = py_at_expression(p) ? py_parse_tuple(p, py_parse_starred) : NULL;
        break;
    case TOKEN_RAISE:
        node = add(block, take_node(p, AST_RAISE));
        node->first = py_at_expression(p) ? parse_one_or_two(p, TOKEN_FROM) : NULL;
        break;
    case TOKEN_ASSERT:
        node = add(block, take_node(p, AST_NOESCAPE));
        node->first = parse_one_or_two(p, ',');
        break;
    case TOKEN_DEL:
        node = add(block, take_node(p, AST_DELETE));
        node->first = py_as_target(p, py_parse_tuple(p, py_parse_target), TARGET_DELETE);
        break;
    case TOKEN_GLOBAL:
    case TOKEN_NONLOCAL: {
        enum binding_kind kind = at(p, TOKEN_GLOBAL) ? BINDING_GLOBAL : BINDING_NONLOCAL;
        advance(p);
        do
            py_bind(p, py_expect_name(p), kind);
        while (take(p, ','));
        break;
    }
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

static void parse_simple_line(struct py_parser *p, struct ast *block)
{
    do
        parse_simple(p, block);
    while (take(p, ';') && !at(p, TOKEN_NEWLINE));
    py_expect(p, TOKEN_NEWLINE);
}

struct ast *py_parse_block(struct py_parser *p)
{
    struct ast *block = new_node(p, AST_BLOCK);
    py_expect(p, ':');
    if (!take(p, TOKEN_NEWLINE)) {
        parse_simple_line(p, block);
        return block;
    }
    py_expect(p, TOKEN_INDENT);
    while (!take(p, TOKEN_DEDENT) && !at(p, TOKEN_END))
        py_parse_statement(p, block);
    return block;
}

static struct ast *parse_if(struct py_parser *p)
{
    struct ast *node = take_node(p, AST_IF);
    do {
        add(node, py_parse_named(p));
        add(node, py_parse_block(p));
    } while (take(p, TOKEN_ELIF));
    if (take(p, TOKEN_ELSE))
        add(node, py_parse_block(p));
    return node;
}

static struct ast *parse_loop(struct py_parser *p)
{
    struct ast *node = take_node(p, at(p, TOKEN_FOR) ? AST_FOR : AST_WHILE);
    add(node, node->kind == AST_FOR ? py_parse_for_in(p, TARGET_ASSIGN) : py_parse_named(p));
    size_t bound_before = p->scope->count;
    add(node, py_parse_block(p));
    struct scope *assigned = ARENA_NEW(&p->module->arena, struct scope);
    *assigned = (struct scope){.last = p->scope->last, .count = p->scope->count - bound_before};
    if (take(p, TOKEN_ELSE))
        add(node, py_parse_block(p));
    node->scope = assigned;
    return node;
}

/* Since 3.14 several types need no parentheses, unless a name follows. */
static struct ast *parse_handler(struct py_parser *p, bool is_group)
{
    struct ast *types = new_node(p, AST_NOESCAPE);
    bool has_name = false;
    if (is_group || !at(p, ':')) {
        add(types, py_parse_expression(p));
        has_name = take(p, TOKEN_AS);
        while (!has_name && take(p, ',') && !at(p, ':'))
            add(types, py_parse_expression(p));
    }
    types->next = has_name ? py_parse_bound_name(p) : new_node(p, AST_EMPTY);
    types->next->next = py_parse_block(p);
    return wrap(p, AST_HANDLER, types);
}

static struct ast *parse_try(struct py_parser *p)
{
    struct ast *node = take_node(p, AST_TRY);
    struct ast handlers = {0};
    add(node, py_parse_block(p));
    if (!at(p, TOKEN_EXCEPT) && !at(p, TOKEN_FINALLY))
        py_fail(p, "a try without except or finally");
    bool is_group = at_pair(p, TOKEN_EXCEPT, '*');
    while (take(p, TOKEN_EXCEPT)) {
        if (take(p, '*') != is_group)
            py_fail(p, "mixing except and except*");
        add(&handlers, parse_handler(p, is_group));
    }
    add(node, take(p, TOKEN_ELSE) ? py_parse_block(p) : new_node(p, AST_BLOCK));
    add(node, take(p, TOKEN_FINALLY) ? py_parse_block(p) : new_node(p, AST_BLOCK));
    node->last->next = handlers.first;
    return node;
}

/* Without an "as" in them, the parentheses can be read as an expression's. */
static bool at_items_in_parentheses(const struct py_parser *p)
{
    int depth = at(p, '(');
    for (const struct token *token = p->token + 1; depth > 0 && token->kind > TOKEN_NEWLINE;
         token++) {
        if (token->kind == TOKEN_AS)
            return true;
        depth += token->kind == '(' || token->kind == '[' || token->kind == '{';
        depth -= token->kind == ')' || token->kind == ']' || token->kind == '}';
    }
    return false;
}

static struct ast *parse_with(struct py_parser *p)
{
    struct ast *node = take_node(p, AST_WITH);
    bool has_parentheses = at_items_in_parentheses(p) && take(p, '(');
    do {
        struct ast *item = add(node, wrap(p, AST_WITH_ITEM, py_parse_expression(p)));
        if (take(p, TOKEN_AS))
            add(item, py_as_target(p, py_parse_target(p), TARGET_ASSIGN));
    } while (take(p, ',') && !(has_parentheses && at(p, ')')));
    if (has_parentheses)
        py_expect(p, ')');
    add(node, py_parse_block(p));
    return node;
}

void py_parse_statement(struct py_parser *p, struct ast *block)
{
    if (at_pair(p, TOKEN_ASYNC, TOKEN_FOR) || at_pair(p, TOKEN_ASYNC, TOKEN_WITH))
        advance(p);
    if (at(p, TOKEN_IF))
        add(block, parse_if(p));
    else if (at(p, TOKEN_WHILE) || at(p, TOKEN_FOR))
        add(block, parse_loop(p));
    else if (at(p, TOKEN_TRY))
        add(block, parse_try(p));
    else if (at(p, TOKEN_WITH))
        add(block, parse_with(p));
    else if (at(p, TOKEN_DEF) || at(p, TOKEN_CLASS) || at(p, TOKEN_ASYNC) || at(p, '@'))
        add(block, py_parse_definition(p));
    /* No other statement that starts with a name ends in a colon. */
    else if (py_at_word(p, "match") && p->lexer.line.items[p->lexer.line.count - 2].kind == ':')
        add(block, py_parse_match(p));
    else
        parse_simple_line(p, block);
}
