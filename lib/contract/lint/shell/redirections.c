/* Redirections and here-documents. */
#include <ctype.h>
#include <string.h>

#include "contract/lint/shell/parser.h"
#include "core/base/text.h"

struct sh_heredoc {
    struct sh_node *redirection;
    struct bytes delimiter;
    bool is_quoted;
    bool strips_tabs;
};

/* The body is not read until the line ends. Nothing in the delimiter is expanded. */
static void expect_heredoc(struct sh_parser *p, struct sh_node *redirection, struct bytes word)
{
    char *delimiter = arena_alloc(&p->script->arena, word.len + 1);
    struct sh_heredoc heredoc = {redirection, {delimiter, 0}};
    heredoc.strips_tabs = ends_with(redirection->text, "-");
    char quote = '\0';
    for (size_t i = 0; i < word.len; i++) {
        char c = word.data[i];
        heredoc.is_quoted |= sh_is_one_of(c, "\\'\"");
        if (c == quote)
            quote = '\0';
        else if (!quote && sh_is_one_of(c, "'\""))
            quote = c;
        else if (c == '\\' && !quote && i + 1 < word.len)
            delimiter[heredoc.delimiter.len++] = word.data[++i];
        else if (c != '$' || quote || !sh_is_one_of(word.data[i + 1], "'\""))
            delimiter[heredoc.delimiter.len++] = c;
    }
    redirection->child = sh_node(p, SH_QUOTED, word.data, NULL);
    ARENA_PUSH(&p->script->arena, &p->heredocs, heredoc);
}

/* The length of the 2 in 2>, or of the {name} in {name}>. */
static size_t descriptor_len(const char *at)
{
    size_t len = 0;
    if (*at == '{' && (len = sh_name_len(at + 1)) > 0)
        len = at[len + 1] == '}' ? len + 2 : 0;
    else
        while (isdigit((unsigned char)at[len]))
            len++;
    return sh_is_one_of(at[len], "<>") ? len : 0;
}

struct sh_node *sh_parse_redirection(struct sh_parser *p)
{
    static const char *const operators[] = {"<<<", "<<-", "<<", "<&", "<>",  "<",
                                            ">>",  ">&",  ">|", ">",  "&>>", "&>"};
    sh_skip_blanks(p);
    const char *start = p->at;
    const char *at = start + descriptor_len(start);
    if (!sh_is_one_of(*at, "<>&") || at[1] == '(')
        return NULL;
    size_t i = 0;
    while (i < LEN(operators) && !starts_with(at, operators[i]))
        i++;
    if (i == LEN(operators))
        return NULL;

    p->at = at + strlen(operators[i]);
    sh_skip_blanks(p);
    const char *word = p->at;
    bool is_standard = at == start || (at == start + 1 && *start <= '1');
    struct sh_node *node =
        sh_node(p, is_standard ? SH_REDIRECTION : SH_OTHER_FD, start, sh_parse_word(p));
    node->text = operators[i];
    struct bytes spelling = {word, (size_t)(p->at - word)};
    if (starts_with(at, "<<") && at[2] != '<' && sh_reread(p, spelling.len))
        expect_heredoc(p, node, spelling);
    return node;
}

/* What follows the delimiter, if that is on the line at p->at. */
static const char *after_delimiter(const struct sh_parser *p, const struct sh_heredoc *heredoc)
{
    const char *at = p->at;
    while (heredoc->strips_tabs && *at == '\t' && *heredoc->delimiter.data != '\t')
        at++;
    for (size_t i = 0; i < heredoc->delimiter.len; i++, at++)
        if (*at != heredoc->delimiter.data[i] || *at == '\n')
            return NULL;
    if (*at == '\n')
        return at + 1;
    const char *rest = at + strspn(at, " \t");
    return !*at || (p->is_in_substitution && *rest == ')') ? at : NULL;
}

static void skip_line(struct sh_parser *p, bool has_continuations)
{
    while (*p->at && *p->at != '\n')
        p->at += has_continuations && *p->at == '\\' && p->at[1] ? 2 : 1;
    p->at += *p->at == '\n';
}

static struct sh_node *parse_body(struct sh_parser *p)
{
    struct sh_list parts = {0};
    sh_parse_parts(p, "\\$`", &parts);
    return parts.first;
}

/* A body that the text ends in is no error: bash only warns of it. */
static void read_heredoc(struct sh_parser *p, const struct sh_heredoc *heredoc)
{
    const char *start = p->at;
    const char *rest = NULL;
    while (*p->at && !(rest = after_delimiter(p, heredoc)))
        skip_line(p, !heredoc->is_quoted);
    struct bytes text = {start, (size_t)(p->at - start)};
    if (rest)
        p->at = rest;
    struct sh_node *body = sh_text_node(p, SH_QUOTED, start, text);
    if (!heredoc->is_quoted)
        body =
            sh_node(p, SH_DOUBLE_QUOTES, start, sh_parse_inner(p, body->text, start, parse_body));
    heredoc->redirection->child = body;
}

void sh_read_heredocs(struct sh_parser *p)
{
    for (size_t i = 0; i < p->heredocs.count; i++)
        read_heredoc(p, &p->heredocs.items[i]);
    p->heredocs.count = 0;
}
