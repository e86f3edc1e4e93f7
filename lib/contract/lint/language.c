/* The front ends, and which of them reads a file. */
#include <string.h>
#include <strings.h>

#include "contract/lint/internal.h"
#include "core/base/path.h"

const struct front_end *const front_ends[LINT_LANGUAGE_COUNT] = {
    [LINT_NONE] = &common_front_end,
    [LINT_PYTHON] = &python_front_end,
    [LINT_SHELL] = &shell_front_end,
    [LINT_JAVASCRIPT] = &javascript_front_end,
};

/* Any word of the line may be the interpreter, as in `busybox sh`. */
static enum lint_language language_of_shebang(struct bytes head)
{
    AUTO_POOL struct pool pool = {0};
    const struct strings words = shebang_read(&pool, head).command;
    enum lint_language language = LINT_NONE;
    for (size_t i = 0; language == LINT_NONE && i < words.count; i++)
        language = interpreter_language(words.items[i]);
    return language;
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
