/* The front ends, and which of them reads a file. */
#include <string.h>
#include <strings.h>

#include "base/path.h"
#include "lint/check.h"

static const struct front_end *const front_ends[LINT_LANGUAGE_COUNT] = {
    [LINT_PYTHON] = &python_front_end,
    [LINT_SHELL] = &shell_front_end,
    [LINT_JAVASCRIPT] = &javascript_front_end,
};

static const struct {
    const char *name; /* without a version */
    enum lint_language language;
} interpreters[] = {
    {"python", LINT_PYTHON},   {"pypy", LINT_PYTHON},       {"sh", LINT_SHELL},
    {"bash", LINT_SHELL},      {"dash", LINT_SHELL},        {"ksh", LINT_SHELL},
    {"node", LINT_JAVASCRIPT}, {"nodejs", LINT_JAVASCRIPT},
};

/* Any word of the line may be the interpreter, after env and its options. */
static enum lint_language language_of_shebang(struct bytes head)
{
    if (head.len < 2 || memcmp(head.data, "#!", 2) != 0)
        return LINT_NONE;
    char line[LINT_SHEBANG_MAX] = "";
    memcpy(line, head.data + 2, MIN(head.len, sizeof line) - 2);
    line[strcspn(line, "\r\n")] = '\0';
    for (char *rest = line; rest;) {
        const char *name = path_basename(strsep(&rest, " \t"));
        size_t len = strcspn(name, "0123456789");
        for (size_t i = 0; i < LEN(interpreters); i++)
            if (strlen(interpreters[i].name) == len && !strncmp(interpreters[i].name, name, len))
                return interpreters[i].language;
    }
    return LINT_NONE;
}

enum lint_language lint_language_of(const struct lint_terms *terms, const char *path,
                                    struct bytes head)
{
    const char *extension = strrchr(path_basename(path), '.');
    for (size_t i = terms->extensions.count; extension && i-- > 0;)
        if (strcasecmp(terms->extensions.items[i].text, extension) == 0)
            return terms->extensions.items[i].language;
    return language_of_shebang(head);
}

struct rules lint_rules(enum lint_language language)
{
    return language == LINT_NONE ? common_rules : front_ends[language]->rules;
}

const struct front_end *front_end_of(enum lint_language language)
{
    return front_ends[language];
}
