/* The parser's small steps: looking ahead, skipping, failing and making nodes. */
#include <ctype.h>
#include <string.h>

#include "contract/lint/shell/parser.h"

static struct sh_parser parser_for(struct script *script, struct sh_source source)
{
    const char *line_end = strchrnul(source.text, '\n');
    return (struct sh_parser){.script = script,
                              .has_only_cr = !*line_end || !line_end[1],
                              .source = source,
                              .at = source.text,
                              .end = source.text + strlen(source.text),
                              .depth = source.depth};
}

static uint32_t offset_of(const struct sh_parser *p, const char *at)
{
    return p->source.at + (p->source.is_verbatim ? (uint32_t)(at - p->source.text) : 0);
}

static void stop(struct sh_parser *p, struct syntax_error error)
{
    if (!p->error.what)
        p->error = error;
    p->at = p->end;
}

void sh_fail(struct sh_parser *p, enum shell_rule rule, const char *at, const char *what)
{
    stop(p, (struct syntax_error){rule, offset_of(p, at), what});
}

/* One in the middle of a line may be an argument, as in `tr -d`, unless no line ends otherwise. */
void sh_note_cr(struct sh_parser *p, struct bytes text)
{
    struct syntax_error *noted = &p->script->stray_cr;
    const char *cr = noted->what ? NULL : memrchr(text.data, '\r', text.len);
    if (!cr)
        return;
    if (cr[1] == '\n')
        *noted = (struct syntax_error){.what = "a carriage return at the end of a line"};
    else if (!cr[1] || p->has_only_cr)
        *noted = (struct syntax_error){.what = "a carriage return in place of a line feed"};
    noted->at = offset_of(p, cr);
}

bool sh_descend(struct sh_parser *p)
{
    if (++p->depth > SHELL_DEPTH_MAX)
        sh_fail(p, SHELL_TOO_COMPLEX, p->at, "nesting this deep");
    return !p->error.what;
}

bool sh_reread(struct sh_parser *p, size_t len)
{
    if (!script_spend(p->script, len))
        sh_fail(p, SHELL_TOO_COMPLEX, p->at, "this much nested code");
    return !p->error.what;
}

struct sh_node *sh_parse(struct script *script, struct sh_source source, struct syntax_error *error)
{
    struct sh_parser parser = parser_for(script, source);
    struct sh_node *commands = sh_parse_all(&parser);
    *error = parser.error;
    return commands;
}

struct sh_node *sh_parse_inner(struct sh_parser *p, const char *text, const char *at,
                               struct sh_node *(*parse)(struct sh_parser *inner))
{
    struct sh_source source = {text, offset_of(p, at), p->source.is_verbatim, p->depth + 1};
    if (!sh_reread(p, strlen(text)))
        source.text = "";
    struct sh_parser inner = parser_for(p->script, source);
    struct sh_node *node = parse(&inner);
    if (inner.error.rule == SHELL_TOO_COMPLEX)
        stop(p, inner.error);
    else if (inner.error.what)
        script_warn(p->script, inner.error.rule, inner.error.at, inner.error.what);
    return node;
}

void sh_close_quote(struct sh_parser *p, const char *opener, const char *start)
{
    if (*p->at)
        p->at++;
    else
        sh_fail(p, SHELL_UNCLOSED, start, opener);
}

struct sh_node *sh_node(struct sh_parser *p, enum sh_kind kind, const char *at,
                        struct sh_node *child)
{
    if (++p->script->node_count > SCRIPT_NODES_MAX)
        sh_fail(p, SHELL_TOO_COMPLEX, at, "a script this long");
    struct sh_node *node = ARENA_NEW(&p->script->arena, struct sh_node);
    *node = (struct sh_node){.kind = kind, .at = offset_of(p, at), .text = "", .child = child};
    return node;
}

struct sh_node *sh_text_node(struct sh_parser *p, enum sh_kind kind, const char *at,
                             struct bytes text)
{
    struct sh_node *node = sh_node(p, kind, at, NULL);
    node->text = arena_strndup(&p->script->arena, text.data, text.len);
    return node;
}

void sh_append(struct sh_list *list, struct sh_node *node)
{
    *(list->last ? &list->last->next : &list->first) = node;
    list->last = node;
}

struct sh_node *sh_collapse(struct sh_parser *p, enum sh_kind kind, const char *at,
                            struct sh_list list)
{
    return list.first && list.first == list.last ? list.first : sh_node(p, kind, at, list.first);
}

bool sh_is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

size_t sh_name_len(const char *text)
{
    size_t len = 0;
    while (text[len] == '_' || (len ? isalnum : isalpha)((unsigned char)text[len]))
        len++;
    return len;
}

static const char *after_continuations(const char *at)
{
    while (at[0] == '\\' && at[1] == '\n')
        at += 2;
    return at;
}

void sh_skip_blanks(struct sh_parser *p)
{
    while (*(p->at = after_continuations(p->at)) == ' ' || *p->at == '\t')
        p->at++;
    if (*p->at != '#')
        return;
    /* A carriage return at the end of a comment is harmless, but not in a #! line. */
    const char *end = strchrnul(p->at, '\n');
    const char *cr = memchr(p->at, '\r', (size_t)(end - p->at));
    if (cr && (cr + 1 < end || (p->at == p->source.text && p->at[1] == '!')))
        sh_note_cr(p, (struct bytes){cr, 1});
    p->at = end;
}

void sh_skip_lines(struct sh_parser *p)
{
    for (sh_skip_blanks(p); *p->at == '\n'; sh_skip_blanks(p)) {
        p->at++;
        sh_read_heredocs(p);
    }
}

const char *sh_sees(struct sh_parser *p, const char *text)
{
    sh_skip_blanks(p);
    const char *at = p->at;
    for (; *text; text++, at = after_continuations(at + 1))
        if (*at != *text)
            return NULL;
    return at;
}

static bool begins_word(const char *at)
{
    if (*at == '<' || *at == '>')
        return at[1] == '(';
    return *at && !strchr(" \t\n;&|()", *at);
}

const char *sh_sees_keyword(struct sh_parser *p, const char *keyword)
{
    const char *end = sh_sees(p, keyword);
    return end && !begins_word(end) ? end : NULL;
}

static bool move_to(struct sh_parser *p, const char *end)
{
    if (end)
        p->at = end;
    return end != NULL;
}

bool sh_accept(struct sh_parser *p, const char *symbol)
{
    return move_to(p, sh_sees(p, symbol));
}

bool sh_accept_keyword(struct sh_parser *p, const char *keyword)
{
    return move_to(p, sh_sees_keyword(p, keyword));
}

bool sh_sees_word(struct sh_parser *p)
{
    sh_skip_blanks(p);
    return begins_word(p->at);
}
