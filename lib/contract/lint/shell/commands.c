/* Lists, pipelines, and simple and compound commands. The tree keeps only what may run, and not
 * which keyword decides it. */
#include <string.h>

#include "contract/lint/shell/parser.h"

static struct sh_node *parse_body(struct sh_parser *p, enum sh_kind kind)
{
    struct sh_node *body = sh_parse_list(p);
    if (!body->child && *p->at)
        sh_fail(p, SHELL_MISSING, p->at, "a command");
    body->kind = kind;
    return body;
}

static void expect(struct sh_parser *p, const char *keyword)
{
    if (!sh_accept_keyword(p, keyword))
        sh_fail(p, SHELL_MISSING, p->at, keyword);
}

static struct sh_node *parse_group(struct sh_parser *p, const char *start)
{
    struct sh_node *body = parse_body(p, SH_SEQUENCE);
    sh_close(p, "}", "this {", start);
    return body;
}

static struct sh_node *parse_if(struct sh_parser *p, const char *start)
{
    struct sh_list list = {0};
    do {
        sh_append(&list, parse_body(p, list.first ? SH_BRANCH : SH_SEQUENCE));
        expect(p, "then");
        sh_append(&list, parse_body(p, SH_BRANCH));
    } while (sh_accept_keyword(p, "elif"));
    if (sh_accept_keyword(p, "else"))
        sh_append(&list, parse_body(p, SH_BRANCH));
    sh_close(p, "fi", "this if", start);
    return sh_node(p, SH_SEQUENCE, start, list.first);
}

static struct sh_node *parse_loop_body(struct sh_parser *p, const char *start)
{
    expect(p, "do");
    struct sh_node *body = parse_body(p, SH_BRANCH);
    sh_close(p, "done", "this loop", start);
    return body;
}

static struct sh_node *parse_while(struct sh_parser *p, const char *start)
{
    struct sh_node *condition = parse_body(p, SH_SEQUENCE);
    condition->next = parse_loop_body(p, start);
    return sh_node(p, SH_SEQUENCE, start, condition);
}

static struct sh_node *parse_loop_words(struct sh_parser *p)
{
    const char *start = p->at;
    struct sh_list words = {0};
    sh_skip_lines(p);
    if (sh_accept_keyword(p, "in"))
        while (sh_sees_word(p))
            sh_append(&words, sh_parse_word(p));
    else
        sh_append(&words, sh_text_node(p, SH_PARAMETER, start, bytes_of("@")));
    return sh_node(p, SH_ARRAY, start, words.first);
}

static struct sh_node *parse_for(struct sh_parser *p, const char *start)
{
    struct sh_node *loop = sh_node(p, SH_SEQUENCE, start, NULL);
    if (sh_sees(p, "((")) {
        loop->child = sh_parse_bracketed(p);
    } else {
        loop->kind = SH_FOR;
        loop->text = sh_parse_word(p)->text;
        loop->child = parse_loop_words(p);
    }
    sh_accept(p, ";");
    sh_skip_lines(p);
    loop->child->next =
        sh_accept_keyword(p, "{") ? parse_group(p, start) : parse_loop_body(p, start);
    return loop;
}

static struct sh_node *parse_patterns(struct sh_parser *p)
{
    const char *start = p->at;
    struct sh_list patterns = {0};
    sh_accept(p, "(");
    do
        sh_append(&patterns, sh_parse_word(p));
    while (sh_accept(p, "|"));
    if (!sh_accept(p, ")"))
        sh_fail(p, SHELL_MISSING, p->at, "the ) after the pattern");
    return sh_node(p, SH_OPAQUE, start, patterns.first);
}

static struct sh_node *parse_case(struct sh_parser *p, const char *start)
{
    struct sh_list list = {0};
    sh_append(&list, sh_node(p, SH_OPAQUE, start, sh_parse_word(p)));
    sh_skip_lines(p);
    expect(p, "in");
    do {
        sh_skip_lines(p);
        if (!*p->at || sh_sees_keyword(p, "esac"))
            break;
        sh_append(&list, parse_patterns(p));
        sh_append(&list, sh_node(p, SH_BRANCH, start, sh_parse_list(p)));
    } while (sh_accept(p, ";;&") || sh_accept(p, ";;") || sh_accept(p, ";&"));
    sh_close(p, "esac", "this case", start);
    return sh_node(p, SH_SEQUENCE, start, list.first);
}

/* Between [[ and ]], < and > compare. */
static struct sh_node *parse_test(struct sh_parser *p, const char *start)
{
    struct sh_list words = {0};
    for (sh_skip_lines(p); *p->at && *p->at != ';' && !sh_sees_keyword(p, "]]"); sh_skip_lines(p)) {
        if (sh_accept_keyword(p, "=~"))
            sh_append(&words, sh_parse_regex(p));
        else if (sh_sees_word(p))
            sh_append(&words, sh_parse_word(p));
        else
            p->at++;
    }
    sh_close(p, "]]", "this [[", start);
    return sh_node(p, SH_OPAQUE, start, words.first);
}

static struct sh_node *parse_parentheses(struct sh_parser *p, const char *start)
{
    if (sh_sees_arithmetic(p))
        return sh_parse_bracketed(p);
    sh_accept(p, "(");
    struct sh_node *body = parse_body(p, SH_SUBSHELL);
    sh_close(p, ")", "this (", start);
    return body;
}

/* NULL if none is there. */
static struct sh_node *parse_compound(struct sh_parser *p)
{
    static const struct {
        const char *keyword;
        struct sh_node *(*parse)(struct sh_parser *p, const char *start);
    } compounds[] = {
        {"{", parse_group}, {"if", parse_if},      {"while", parse_while}, {"until", parse_while},
        {"for", parse_for}, {"select", parse_for}, {"case", parse_case},   {"[[", parse_test},
    };
    sh_skip_blanks(p);
    const char *start = p->at;
    if (*start == '(')
        return parse_parentheses(p, start);
    for (size_t i = 0; i < LEN(compounds); i++)
        if (*start == *compounds[i].keyword && sh_accept_keyword(p, compounds[i].keyword))
            return compounds[i].parse(p, start);
    return NULL;
}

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
    struct sh_node *node = parse_compound(p);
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

static struct sh_node *parse_command(struct sh_parser *p)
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
        sh_append(&list, parse_command(p));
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
