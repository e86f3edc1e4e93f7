#include "core/base/shebang.h"

#include <string.h>

#include "core/base/path.h"
#include "core/base/text.h"

/* Moves `rest` past one word, and returns that without its quotes. NULL at the end or a comment. */
static const char *take_word(struct pool *pool, const char **rest)
{
    const char *at = *rest + strspn(*rest, " \t");
    if (!*at || *at == '#' || starts_with(at, "-*-"))
        return NULL;
    char *word = pool_alloc(pool, strlen(at) + 1, 1);
    size_t len = 0;
    for (char quote = '\0'; *at && (quote || !strchr(" \t", *at)); at++) {
        if (*at == quote)
            quote = '\0';
        else if (!quote && strchr("'\"", *at))
            quote = *at;
        else
            word[len++] = *at;
    }
    *rest = at;
    return word;
}

/* Takes env's own arguments, and returns the interpreter's name. */
static const char *take_env_arguments(struct pool *pool, const char **rest, struct pairs *env)
{
    static const char *const valued[] = {"-u", "--unset", "-C", "--chdir"};
    static const char *const splitting[] = {"-S", "-vS", "-iS", "--split-string="};
    for (;;) {
        *rest += strspn(*rest, " \t");
        for (size_t i = 0; i < LEN(splitting); i++)
            *rest += starts_with(*rest, splitting[i]) ? strlen(splitting[i]) : 0;
        const char *word = take_word(pool, rest);
        const char *equals = word ? strchr(word, '=') : NULL;
        if (!word || (*word != '-' && !equals))
            return word;
        if (*word != '-')
            pairs_set(pool, env, pool_strndup(pool, word, (size_t)(equals - word)), equals + 1);
        else if (name_index(valued, LEN(valued), word) >= 0)
            take_word(pool, rest);
    }
}

struct shebang shebang_read(struct pool *pool, struct bytes source)
{
    struct shebang shebang = {0};
    source = utf8_without_bom(source);
    if (!bytes_start_with(source, bytes_of("#!")))
        return shebang;
    char line[SHEBANG_MAX] = "";
    memcpy(line, source.data + 2, MIN(source.len, sizeof line) - 2);
    line[strcspn(line, "\r\n")] = '\0';

    const char *rest = line;
    const char *word = take_word(pool, &rest);
    if (word && strcmp(path_basename(word), "env") == 0)
        word = take_env_arguments(pool, &rest, &shebang.env);
    if (!word || !*word || *word == '[') /* #![...] begins a Rust attribute */
        return shebang;
    for (; word; word = take_word(pool, &rest))
        strings_add(pool, &shebang.command, word);
    return shebang;
}

enum lint_language interpreter_language(const char *path)
{
    static const struct {
        const char *name;
        enum lint_language language;
    } interpreters[] = {
        {"python", LINT_PYTHON},   {"pypy", LINT_PYTHON},       {"sh", LINT_SHELL},
        {"bash", LINT_SHELL},      {"dash", LINT_SHELL},        {"ksh", LINT_SHELL},
        {"node", LINT_JAVASCRIPT}, {"nodejs", LINT_JAVASCRIPT},
    };
    const char *name = path_basename(path);
    const size_t len = strcspn(name, "0123456789");
    for (size_t i = 0; i < LEN(interpreters); i++)
        if (strlen(interpreters[i].name) == len && !strncmp(interpreters[i].name, name, len))
            return interpreters[i].language;
    return LINT_NONE;
}
