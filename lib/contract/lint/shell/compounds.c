/* Compound commands. The tree keeps only what may run, and not which keyword decides it. */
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
        loop->child = sh_parse_bracketed(p, SH_OPAQUE);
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
        return sh_parse_bracketed(p, SH_OPAQUE);
    sh_accept(p, "(");
    struct sh_node *body = parse_body(p, SH_SUBSHELL);
    sh_close(p, ")", "this (", start);
    return body;
}

struct sh_node *sh_parse_compound(struct sh_parser *p)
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
