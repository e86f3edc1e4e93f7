/* The value of $name and ${name...}. */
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

const char *sh_parameter(struct shell *shell, const struct sh_node *parameter)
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
