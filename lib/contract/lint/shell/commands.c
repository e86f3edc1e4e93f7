/* Lists, pipelines, simple commands and function definitions. */
#include <string.h>

#include "contract/lint/shell/parser.h"

/* The keyword next that can only go on with, or end, a compound command. */
static const char *closing_keyword(struct sh_parser *p)
{
    static const char *const keywords[] = {"then", "elif", "else", "fi", "do", "done", "esac", "}"};
    for (size_t i = 0; sh_is_one_of(*p->at, "tefd}") && i < LEN(keywords); i++)
        if (sh_sees_keyword(p, keywords[i]))
            return keywords[i];
    return NULL;
}

static void fail_unexpected(struct sh_parser *p)
{
    static const char *const operators[] = {";;", ";", "&&", "&", "||", "|", "(", ")", "<", ">"};
    sh_skip_blanks(p);
    const char *what = closing_keyword(p);
    for (size_t i = 0; !what && i < LEN(operators); i++)
        if (sh_sees(p, operators[i]))
            what = operators[i];
    sh_fail(p, SHELL_UNEXPECTED, p->at, what ? what : "this word");
}

void sh_close(struct sh_parser *p, const char *closer, const char *opener, const char *start)
{
    if (*closer == ')' ? sh_accept(p, closer) : sh_accept_keyword(p, closer))
        return;
    if (*p->at)
        fail_unexpected(p);
    else
        sh_fail(p, SHELL_UNCLOSED, start, opener);
}

static struct sh_node *parse_redirected_compound(struct sh_parser *p)
{
    const char *start = p->at;
    struct sh_node *node = sh_parse_compound(p);
    if (!node)
        return NULL;
    struct sh_list list = {0};
    for (; node; node = sh_parse_redirection(p))
        sh_append(&list, node);
    return sh_collapse(p, SH_REDIRECTED, start, list);
}

static struct sh_node *parse_function(struct sh_parser *p, const struct sh_node *name)
{
    const char *start = p->at;
    if (sh_accept(p, "(") && !sh_accept(p, ")"))
        p->at = start; /* the body, after `function NAME` */
    sh_skip_lines(p);
    struct sh_node *function = sh_node(p, SH_FUNCTION, start, parse_redirected_compound(p));
    if (!function->child)
        sh_fail(p, SHELL_MISSING, p->at, "the body of the function");
    function->text = name->text;
    return function;
}

static bool sees_empty_parentheses(struct sh_parser *p)
{
    return sh_sees(p, "(") && p->at[1 + strspn(p->at + 1, " \t")] == ')';
}

static bool is_declaration(const struct sh_node *word)
{
    return word->kind == SH_BARE &&
           is_listed("declare export local readonly typeset", bytes_of(word->text));
}

static struct sh_node *parse_simple(struct sh_parser *p)
{
    const char *start = p->at;
    struct sh_list list = {0};
    struct sh_node *name = NULL;
    for (bool takes_assignments = true;;) {
        struct sh_node *node = sh_parse_redirection(p);
        if (!node && !sh_sees_word(p))
            break;
        if (!node && takes_assignments)
            node = sh_parse_assignment(p);
        if (!node) {
            node = sh_parse_word(p);
            takes_assignments &= name || is_declaration(node);
            name = name ? name : node;
        }
        sh_append(&list, node);
    }
    if (name && list.first == list.last && sees_empty_parentheses(p))
        return parse_function(p, name);
    if (!list.first && *p->at && *p->at != '\n')
        fail_unexpected(p);
    else if (!list.first)
        sh_fail(p, SHELL_MISSING, p->at, "a command");
    return sh_node(p, SH_SIMPLE, start, list.first);
}

static struct sh_node *parse_coprocess(struct sh_parser *p)
{
    sh_skip_blanks(p);
    const char *start = p->at;
    struct sh_node *command = parse_redirected_compound(p);
    if (!command) {
        p->at += sh_name_len(p->at);
        command = sh_is_one_of(*p->at, " \t") ? parse_redirected_compound(p) : NULL;
    }
    if (!command) {
        p->at = start;
        command = parse_simple(p);
    }
    return sh_node(p, SH_SUBSHELL, start, command);
}

static struct sh_node *sh_parse_command(struct sh_parser *p)
{
    sh_skip_blanks(p);
    if (closing_keyword(p))
        fail_unexpected(p);
    if (sh_accept_keyword(p, "function"))
        return parse_function(p, sh_parse_word(p));
    if (sh_accept_keyword(p, "coproc"))
        return parse_coprocess(p);
    struct sh_node *compound = parse_redirected_compound(p);
    return compound ? compound : parse_simple(p);
}

static bool accept_pipeline_prefix(struct sh_parser *p)
{
    if (!sh_accept_keyword(p, "time"))
        return sh_accept_keyword(p, "!");
    sh_accept_keyword(p, "-p");
    sh_accept_keyword(p, "--");
    return true;
}

static struct sh_node *parse_pipeline(struct sh_parser *p)
{
    const char *start = p->at;
    struct sh_list list = {0};
    while (accept_pipeline_prefix(p))
        if (sh_sees(p, ";") || sh_sees(p, ")") || *p->at == '\n' || !*p->at)
            return sh_node(p, SH_SEQUENCE, start, NULL);
    for (;;) {
        sh_append(&list, sh_parse_command(p));
        if (!sh_sees(p, "|") || sh_sees(p, "||"))
            return sh_collapse(p, SH_PIPELINE, start, list);
        if (!sh_accept(p, "|&"))
            sh_accept(p, "|");
        sh_skip_lines(p);
    }
}

/* What follows && may count on all that came before it since the last ||. */
static struct sh_node *parse_and_or(struct sh_parser *p)
{
    const char *start = p->at;
    struct sh_list list = {0};
    struct sh_list branch = {0};
    sh_append(&list, parse_pipeline(p));
    for (bool is_or; (is_or = sh_accept(p, "||")) || sh_accept(p, "&&");) {
        sh_skip_lines(p);
        if (is_or)
            branch = (struct sh_list){0};
        sh_append(&branch, parse_pipeline(p));
        if (branch.first == branch.last)
            sh_append(&list, sh_node(p, SH_BRANCH, start, branch.first));
    }
    return sh_collapse(p, SH_SEQUENCE, start, list);
}

static bool sees_end_of_list(struct sh_parser *p)
{
    sh_skip_lines(p);
    return !*p->at || *p->at == ')' || *p->at == ';' || closing_keyword(p);
}

struct sh_node *sh_parse_list(struct sh_parser *p)
{
    const char *start = p->at;
    struct sh_list list = {0};
    for (bool goes_on = sh_descend(p); goes_on && !sees_end_of_list(p);) {
        struct sh_node *command = parse_and_or(p);
        if (sh_accept(p, "&"))
            command = sh_node(p, SH_SUBSHELL, start, command);
        else
            goes_on =
                !sh_sees(p, ";;") && !sh_sees(p, ";&") && (sh_accept(p, ";") || *p->at == '\n');
        /* Bash never runs a command that it could not read to the end. */
        if (!p->error.what)
            sh_append(&list, command);
    }
    p->depth--;
    return sh_node(p, SH_SEQUENCE, start, list.first);
}

struct sh_node *sh_parse_all(struct sh_parser *p)
{
    struct sh_node *commands = sh_parse_list(p);
    if (*p->at)
        fail_unexpected(p);
    return commands;
}

struct sh_node *sh_parse(struct script *script, struct sh_source source, struct syntax_error *error)
{
    struct sh_parser parser = sh_parser_for(script, source);
    struct sh_node *commands = sh_parse_all(&parser);
    *error = parser.error;
    return commands;
}
