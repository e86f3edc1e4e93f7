/* From a word to its fields. A pattern stays as it is, standing for the paths that it matches. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "contract/lint/shell/walk.h"
#include "core/base/text.h"

const char *sh_elements_from(const char *array, size_t index)
{
    for (; index > 0; index--) {
        const char *end = strchr(array, *ELEMENT_SEP);
        if (!end)
            return partial_is_whole(array) ? "" : HOLE;
        array = end + 1;
    }
    return array;
}

static const char *element(struct shell *shell, const char *array, const char *index)
{
    if (strcmp(index, "@") == 0)
        return array;
    if (strcmp(index, "*") == 0) {
        char *joined = arena_strndup(&shell->script.arena, array, strlen(array));
        for (char *c = joined; (c = strchr(c, *ELEMENT_SEP));)
            *c = ' ';
        return joined;
    }
    if (index[strspn(index, "0123456789")])
        return HOLE;
    const char *start = sh_elements_from(array, strtoul(index, NULL, 10));
    const char *end = strchr(start, *ELEMENT_SEP);
    return end ? arena_strndup(&shell->script.arena, start, (size_t)(end - start)) : start;
}

static const char *look_up(struct shell *shell, const char *name, const char *index)
{
    if (*name == '@' || *name == '*')
        return element(shell, sh_get(shell, "@"), name);
    if (*name == '0' || !isdigit((unsigned char)*name))
        return element(shell, sh_get(shell, name), index);
    return element(shell, sh_elements_from(sh_get(shell, "@"), strtoul(name, NULL, 10) - 1), "0");
}

/* Knows the patterns that take paths apart: plain text, and a star beside one character. */
static const char *trim(struct shell *shell, const char *value, const char *how,
                        const char *pattern)
{
    bool is_suffix = *how == '%';
    bool is_longest = how[1] != '\0';
    size_t len = strlen(value);
    size_t cut = strlen(pattern);
    size_t plain_len = strcspn(pattern + !is_suffix, "*?[" HOLE);
    if (strpbrk(value, HOLE ELEMENT_SEP) || cut == 0)
        return HOLE;
    if (cut == 2 && plain_len == 1 && pattern[is_suffix] == '*') {
        const char c = pattern[!is_suffix];
        const char *mark = is_suffix != is_longest ? strrchr(value, c) : strchr(value, c);
        cut = !mark ? 0 : is_suffix ? strlen(mark) : (size_t)(mark + 1 - value);
    } else if (strpbrk(pattern, "*?[" HOLE)) {
        return HOLE;
    } else if (!(is_suffix ? ends_with(value, pattern) : starts_with(value, pattern))) {
        cut = 0;
    }
    return is_suffix ? arena_strndup(&shell->script.arena, value, len - cut) : value + cut;
}

static const char *expand_parameter(struct shell *shell, const struct sh_node *parameter)
{
    const struct sh_node *detail = parameter->child;
    const char *index = "0";
    if (detail && detail->kind == SH_SUBSCRIPT) {
        index = sh_expand(shell, detail);
        detail = detail->next;
    }
    const char *value = look_up(shell, parameter->text, index);
    if (!detail)
        return value;

    const char *operand = sh_expand(shell, detail);
    const char *how = detail->text;
    if (*how == '#' || *how == '%')
        return trim(shell, value, how, operand);
    if (!*how)
        return HOLE;
    if (*value || strchr(how, '?'))
        return value;
    if (strchr(how, '='))
        sh_set(shell, parameter->text, operand);
    return partial_bounded(&shell->script, operand);
}

/* Separates fields, where an expansion outside quotes has a blank. */
#define FIELD_SEP "\3"

enum splitting { KEEP_BLANKS, SPLIT_AT_BLANKS };
enum { BRACE_GROUPS_MAX = 4 };

static void add_value(struct buf *out, const char *value, enum splitting splitting)
{
    size_t start = out->len;
    buf_add_text(out, value);
    for (size_t i = start; splitting == SPLIT_AT_BLANKS && i < out->len; i++)
        if (out->data[i] == ' ' || out->data[i] == '\t' || out->data[i] == '\n')
            out->data[i] = *FIELD_SEP;
}

static void add_part(struct shell *shell, const struct sh_node *part, enum splitting splitting,
                     struct buf *out)
{
    size_t start = out->len;
    script_spend_if_repeating(&shell->script, NODE_COST + strlen(part->text));
    switch (part->kind) {
    case SH_BARE:
    case SH_QUOTED:
        buf_add_text(out, part->text);
        return;
    case SH_PARAMETER:
        add_value(out, expand_parameter(shell, part), splitting);
        return;
    case SH_SUBSTITUTION:
        add_value(out, sh_capture(shell, part->child), splitting);
        return;
    case SH_PROCESS:
        sh_capture(shell, part->child);
        buf_add_text(out, PROCESS_PATH);
        return;
    default:
        for (const struct sh_node *child = part->child; child; child = child->next)
            add_part(shell, child, part->kind == SH_WORD ? splitting : KEEP_BLANKS, out);
    }
    if (part->kind == SH_OPAQUE || part->kind == SH_ARRAY) {
        buf_resize(out, start);
        buf_add_text(out, HOLE);
    }
}

static bool starts_at_home(const struct sh_node *word)
{
    const struct sh_node *first = word->kind == SH_WORD ? word->child : word;
    return first && first->kind == SH_BARE && first->text[0] == '~' &&
           (first->text[1] == '/' || (!first->text[1] && first == word));
}

static char *expand_word(struct shell *shell, const struct sh_node *word, enum splitting splitting)
{
    AUTO_BUF struct buf text = {0};
    bool has_tilde = starts_at_home(word);
    buf_add_text(&text, has_tilde ? sh_get(shell, "HOME") : "");
    size_t home_len = text.len;
    add_part(shell, word, splitting, &text);
    char *expanded = arena_strndup(&shell->script.arena, buf_text(&text), text.len);
    if (has_tilde)
        memmove(expanded + home_len, expanded + home_len + 1, text.len - home_len);
    return expanded;
}

const char *sh_expand(struct shell *shell, const struct sh_node *word)
{
    char *text = expand_word(shell, word, KEEP_BLANKS);
    for (char *c = text; (c = strchr(c, *ELEMENT_SEP));)
        *c = ' ';
    return text;
}

/* Expands up to `groups` of {a,b} that do not nest. */
static void add_field(struct shell *shell, struct sh_word field, unsigned groups,
                      struct buf *fields)
{
    const char *open = groups > 0 ? strchr(field.text, '{') : NULL;
    const char *close = open ? open + 1 + strcspn(open + 1, "{}") : NULL;
    if (!close || *close != '}' || !memchr(open, ',', (size_t)(close - open))) {
        buf_add(fields, &field, sizeof field);
        return;
    }
    size_t len = strlen(field.text);
    for (const char *at = open + 1; at <= close; at += strcspn(at, ",}") + 1) {
        if (!script_spend(&shell->script, len + NODE_COST)) {
            add_field(shell, (struct sh_word){HOLE, field.at}, 0, fields);
            return;
        }
        char *text = arena_strndup(&shell->script.arena, field.text, len);
        stpcpy(mempcpy(text + (open - field.text), at, strcspn(at, ",}")), close + 1);
        add_field(shell, (struct sh_word){text, field.at}, groups - 1, fields);
    }
}

void sh_expand_fields(struct shell *shell, const struct sh_node *word, struct buf *fields)
{
    bool has_quotes = false;
    unsigned groups = 0;
    const struct sh_node *part = word->kind == SH_WORD ? word->child : word;
    for (; part; part = part == word ? NULL : part->next) {
        has_quotes |= part->kind == SH_QUOTED || part->kind == SH_DOUBLE_QUOTES;
        if (part->kind == SH_BARE && strchr(part->text, '{'))
            groups = BRACE_GROUPS_MAX;
    }
    for (char *text = expand_word(shell, word, SPLIT_AT_BLANKS); text;) {
        struct sh_word field = {strsep(&text, ELEMENT_SEP FIELD_SEP), word->at};
        if (text && !script_spend(&shell->script, NODE_COST)) {
            field.text = HOLE;
            text = NULL;
        }
        if (*field.text || has_quotes)
            add_field(shell, field, groups, fields);
    }
}

struct sh_words sh_expand_array(struct shell *shell, const struct sh_node *array,
                                struct buf *fields)
{
    for (const struct sh_node *word = array->child; word; word = word->next)
        sh_expand_fields(shell, word, fields);
    return sh_words_in(fields);
}

struct sh_words sh_words_in(const struct buf *fields)
{
    return (struct sh_words){(const void *)fields->data, fields->len / sizeof(struct sh_word)};
}

struct sh_words sh_words_after(struct sh_words words, size_t count)
{
    if (count >= words.count)
        return (struct sh_words){0};
    return (struct sh_words){words.items + count, words.count - count};
}

struct sh_word sh_shift(struct sh_words *words)
{
    words->count--;
    return *words->items++;
}
