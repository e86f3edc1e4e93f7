/* Words: quotes, escapes, brackets, assignments, and what begins with $ or a backtick. */
#include <ctype.h>
#include <string.h>

#include "contract/lint/escape.h"
#include "contract/lint/shell/parser.h"
#include "core/base/text.h"

#define SPECIAL_PARAMETERS "@*#?-$!0123456789"

/* `at` is just after the backslash. Returns what follows the escape. */
static const char *add_ansi_escape(struct buf *out, const char *at)
{
    const char *digits = at + 1;
    uint32_t value;
    size_t most = *at == 'x' ? 2 : *at == 'u' ? 4 : *at == 'U' ? 8 : 0;
    if (escape_digits(&digits, 16, most, &value) > 0) {
        partial_add_code_point(out, value);
        return digits;
    }
    if (escape_digits(&at, 8, 3, &value) > 0) {
        partial_add_code_point(out, value);
        return at;
    }
    if (!sh_is_one_of(*at, "bfnrtv\\'\"?"))
        buf_add_char(out, '\\');
    buf_add_char(out, escape_letter(*at));
    return at + 1;
}

static struct sh_node *parse_ansi_quotes(struct sh_parser *p, const char *start)
{
    AUTO_BUF struct buf text = {0};
    for (p->at++; *p->at && *p->at != '\'';) {
        if (*p->at == '\\' && p->at[1])
            p->at = add_ansi_escape(&text, p->at + 1);
        else
            buf_add_char(&text, *p->at++);
    }
    sh_close_quote(p, "this $'", start);
    return sh_text_node(p, SH_QUOTED, start, buf_bytes(&text));
}

static struct sh_node *parse_backticks(struct sh_parser *p, bool is_quoted)
{
    const char *start = p->at++;
    AUTO_BUF struct buf code = {0};
    for (; *p->at && *p->at != '`'; p->at++) {
        if (*p->at == '\\' && sh_is_one_of(p->at[1], is_quoted ? "$`\\\"" : "$`\\"))
            p->at++;
        buf_add_char(&code, *p->at);
    }
    sh_close_quote(p, "this `", start);
    struct sh_node *commands = sh_parse_inner(p, buf_text(&code), start + 1, sh_parse_all);
    return sh_node(p, SH_SUBSTITUTION, start, commands);
}

/* From the ( of a command or process substitution. */
static struct sh_node *parse_substitution(struct sh_parser *p, enum sh_kind kind)
{
    const char *start = p->at++ - 1;
    bool was_in_substitution = p->is_in_substitution;
    const struct sh_heredocs waiting = p->heredocs;
    p->is_in_substitution = true;
    p->heredocs.count = 0;
    struct sh_node *commands = sh_parse_list(p);
    sh_close(p, ")", "this substitution", start);
    p->is_in_substitution = was_in_substitution;
    if (waiting.count > 0)
        p->heredocs = waiting;
    return sh_node(p, kind, start, commands);
}

/* The last character of the escape or the quotes that begin at `at`. */
static const char *end_of_quoting(const char *at)
{
    if (*at == '\\')
        return at[1] ? at + 1 : at;
    const char *end = at + 1;
    while (*end && *end != *at)
        end += *at == '"' && *end == '\\' && end[1] ? 2 : 1;
    return *end ? end : end - 1;
}

bool sh_sees_arithmetic(struct sh_parser *p)
{
    if (p->at[0] != '(' || p->at[1] != '(')
        return false;
    const char *at = p->at + 2;
    for (size_t open = 1; open > 0 && *at; at++) {
        if (*at == '\\' || *at == '\'' || *at == '"')
            at = end_of_quoting(at);
        else if (*at == '(' || *at == ')')
            open = *at == '(' ? open + 1 : open - 1;
    }
    return sh_reread(p, (size_t)(at - p->at)) && (*at == ')' || !*at);
}

static struct sh_node *parse_operator(struct sh_parser *p)
{
    static const char *const operators[] = {":-", ":=", ":?", "-", "=", "?",
                                            "##", "#",  "%%", "%", ""};
    const char *start = p->at;
    size_t i = 0;
    while (!starts_with(start, operators[i]))
        i++;
    p->at += strlen(operators[i]);
    struct sh_list parts = {0};
    sh_parse_parts(p, SH_QUOTING "}", &parts);
    struct sh_node *node = sh_node(p, SH_OPERATOR, start, parts.first);
    node->text = operators[i];
    return node;
}

/* Brackets mean nothing to bash's parser here, so one that is left open is no error. */
static struct sh_node *parse_subscript(struct sh_parser *p)
{
    const char *start = p->at++;
    struct sh_list parts = {0};
    sh_parse_parts(p, SH_QUOTING "]}", &parts);
    p->at += *p->at == ']';
    return sh_node(p, SH_SUBSCRIPT, start, parts.first);
}

static struct sh_node *parse_braces(struct sh_parser *p, const char *start)
{
    struct bytes name = {++p->at, 0};
    if (isdigit((unsigned char)*p->at))
        name.len = strspn(p->at, "0123456789");
    else
        name.len = sh_is_one_of(*p->at, "@*") ? 1 : sh_name_len(p->at);
    p->at += name.len;
    struct sh_list details = {0};
    if (*p->at == '[')
        sh_append(&details, parse_subscript(p));
    if (*p->at != '}')
        sh_append(&details, parse_operator(p));
    sh_close_quote(p, "this ${", start);
    struct sh_node *node = sh_text_node(p, name.len ? SH_PARAMETER : SH_OPAQUE, start, name);
    node->child = details.first;
    return node;
}

static struct sh_node *parse_expansion(struct sh_parser *p, const char *start)
{
    if (*p->at == '{')
        return parse_braces(p, start);
    if (*p->at == '[' || sh_sees_arithmetic(p))
        return sh_parse_bracketed(p);
    return *p->at ? parse_substitution(p, SH_SUBSTITUTION) : sh_node(p, SH_OPAQUE, start, NULL);
}

static struct sh_node *parse_dollar(struct sh_parser *p, bool is_quoted)
{
    const char *start = p->at++;
    if (sh_is_one_of(*p->at, "{[(")) {
        sh_descend(p);
        struct sh_node *node = parse_expansion(p, start);
        p->depth--;
        return node;
    }
    if (!is_quoted && *p->at == '\'')
        return parse_ansi_quotes(p, start);
    if (!is_quoted && *p->at == '"')
        return sh_node(p, SH_QUOTED, start, NULL);
    struct bytes name = {p->at, sh_is_one_of(*p->at, SPECIAL_PARAMETERS) ? 1 : sh_name_len(p->at)};
    p->at += name.len;
    return name.len ? sh_text_node(p, SH_PARAMETER, start, name)
                    : sh_text_node(p, SH_QUOTED, start, bytes_of("$"));
}

#define WORD_STOPS SH_QUOTING " \t\n;&|()<>"

static void parse_escape(struct sh_parser *p, bool is_quoted, struct sh_list *parts)
{
    const char *start = p->at++;
    bool escapes = is_quoted ? sh_is_one_of(*p->at, "$`\"\\\n") : *p->at != '\0';
    const char *meant = escapes ? p->at++ : start;
    if (!is_quoted && meant[0] == '\r' && meant[1] == '\n')
        sh_note_cr(p, (struct bytes){meant, 1});
    if (*meant != '\n')
        sh_append(parts, sh_text_node(p, SH_QUOTED, start, (struct bytes){meant, 1}));
}

static struct sh_node *parse_single_quotes(struct sh_parser *p)
{
    const char *start = p->at;
    const char *end = strchrnul(start + 1, '\'');
    p->at = end;
    sh_close_quote(p, "this '", start);
    return sh_text_node(p, SH_QUOTED, start, (struct bytes){start + 1, (size_t)(end - start - 1)});
}

static struct sh_node *parse_double_quotes(struct sh_parser *p)
{
    const char *start = p->at++;
    struct sh_list parts = {0};
    sh_parse_parts(p, "\\\"$`", &parts);
    sh_close_quote(p, "this \"", start);
    return sh_node(p, SH_DOUBLE_QUOTES, start, parts.first);
}

void sh_parse_parts(struct sh_parser *p, const char *stops, struct sh_list *parts)
{
    bool is_quoted = !strchr(stops, '\'');
    while (*p->at) {
        struct bytes plain = {p->at, strcspn(p->at, stops)};
        p->at += plain.len;
        if (!is_quoted)
            sh_note_cr(p, plain);
        if (plain.len > 0)
            sh_append(parts, sh_text_node(p, is_quoted ? SH_QUOTED : SH_BARE, plain.data, plain));
        else if (*p->at == '\\')
            parse_escape(p, is_quoted, parts);
        else if (*p->at == '\'')
            sh_append(parts, parse_single_quotes(p));
        else if (*p->at == '"' && !is_quoted)
            sh_append(parts, parse_double_quotes(p));
        else if (*p->at == '$')
            sh_append(parts, parse_dollar(p, is_quoted));
        else if (*p->at == '`')
            sh_append(parts, parse_backticks(p, is_quoted));
        else
            break;
    }
}

struct sh_node *sh_parse_bracketed(struct sh_parser *p)
{
    const char *start = p->at++;
    bool is_round = *start == '(';
    struct sh_list parts = {0};
    for (size_t open = 1; open > 0; p->at++) {
        sh_parse_parts(p, is_round ? SH_QUOTING "()" : SH_QUOTING "[]", &parts);
        if (!*p->at) {
            sh_fail(p, SHELL_UNCLOSED, start, is_round ? "this (" : "this [");
            break;
        }
        open = *p->at == *start ? open + 1 : open - 1;
    }
    return sh_node(p, SH_OPAQUE, start, parts.first);
}

static struct sh_node *parse_array(struct sh_parser *p)
{
    const char *start = p->at++;
    struct sh_list words = {0};
    if (sh_descend(p))
        for (sh_skip_lines(p); sh_sees_word(p); sh_skip_lines(p))
            sh_append(&words, *p->at == '[' ? sh_parse_bracketed(p) : sh_parse_word(p));
    p->depth--;
    sh_close(p, ")", "this (", start);
    return sh_node(p, SH_ARRAY, start, words.first);
}

/* The part that goes on where the word would otherwise end, or NULL. */
static struct sh_node *parse_joined(struct sh_parser *p, const struct sh_node *last)
{
    if (sh_is_one_of(*p->at, "<>") && p->at[1] == '(') {
        p->at++;
        return parse_substitution(p, SH_PROCESS);
    }
    if (*p->at != '(' || !last || last->kind == SH_QUOTED)
        return NULL;
    if (sh_is_one_of(p->at[-1], "?*+@!")) /* extglob may be on by the time bash gets here */
        return sh_parse_bracketed(p);
    return p->at[-1] == '=' ? parse_array(p) : NULL;
}

static struct sh_node *parse_rest_of_word(struct sh_parser *p, const char *start,
                                          struct sh_list parts)
{
    for (;;) {
        sh_parse_parts(p, WORD_STOPS, &parts);
        struct sh_node *joined = parse_joined(p, parts.last);
        if (!joined)
            return sh_collapse(p, SH_WORD, start, parts);
        sh_append(&parts, joined);
    }
}

struct sh_node *sh_parse_word(struct sh_parser *p)
{
    if (!sh_sees_word(p))
        sh_fail(p, SHELL_MISSING, p->at, "a word");
    return parse_rest_of_word(p, p->at, (struct sh_list){0});
}

struct sh_node *sh_parse_regex(struct sh_parser *p)
{
    sh_skip_blanks(p);
    const char *start = p->at;
    struct sh_list parts = {0};
    for (;;) {
        sh_parse_parts(p, SH_QUOTING " \t\n;&()<>", &parts);
        if (*p->at != '(')
            return sh_node(p, SH_OPAQUE, start, parts.first);
        sh_append(&parts, sh_parse_bracketed(p));
    }
}

/* Whether the [ at `open` is closed and followed by = or +=. */
static bool is_assigned_element(struct sh_parser *p, const char *open)
{
    const char *at = open + 1;
    for (size_t depth = 1; depth > 0 && *at; at++)
        if (*at == '[' || *at == ']')
            depth = *at == '[' ? depth + 1 : depth - 1;
    return sh_reread(p, (size_t)(at - open)) && at[*at == '+'] == '=';
}

struct sh_node *sh_parse_assignment(struct sh_parser *p)
{
    struct bytes name = {p->at, sh_name_len(p->at)};
    const char *end = name.data + name.len;
    bool is_element = name.len > 0 && *end == '[' && is_assigned_element(p, end);
    if (name.len == 0 || !(is_element || end[*end == '+'] == '='))
        return NULL;
    struct sh_list parts = {0};
    p->at = end;
    if (is_element)
        sh_append(&parts, sh_parse_bracketed(p));
    p->at += *p->at == '+';
    p->at += *p->at == '=';
    const char *start = p->at;
    if (*p->at == '(')
        sh_append(&parts, parse_array(p));
    struct sh_node *value = parse_rest_of_word(p, start, parts);
    enum sh_kind kind = is_element ? SH_ELEMENT : *end == '+' ? SH_APPENDING : SH_ASSIGNMENT;
    struct sh_node *node = sh_text_node(p, kind, name.data, name);
    node->child = value;
    return node;
}
