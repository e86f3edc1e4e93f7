/* The modules that a runner imports ahead of a Python program. */
#include <string.h>

#include "contract/policy/reader.h"
#include "core/base/shebang.h"
#include "core/base/text.h"

enum { MODULES_MAX = 64, MODULE_NAME_MAX = 128 };

bool runtime_is_python(const struct runtime *runtime)
{
    return runtime->front_end == LINT_PYTHON ||
           (runtime->command.count > 0 &&
            interpreter_language(runtime->command.items[0]) == LINT_PYTHON);
}

static bool is_dotted_name(const char *name)
{
    if (!is_word(name, "_.") || strlen(name) > MODULE_NAME_MAX)
        return false;
    for (const char *part = name;; part++) {
        if (strchr(".0123456789", *part)) /* or the end */
            return false;
        part = strchr(part, '.');
        if (!part)
            return true;
    }
}

static const char *advice_for(const char *name)
{
    if (strpbrk(name, ", \t\n"))
        return "; give each module by itself";
    if (ends_with(name, ".py") || strchr(name, '/'))
        return "; give the name that follows import, not a file's";
    if (strpbrk(name, "-=<>["))
        return "; give the name that follows import, not pip's: sklearn for scikit-learn";
    return "";
}

static bool add_module(struct pool *pool, struct runtime *runtime, const char *name,
                       struct error *err)
{
    if (!is_dotted_name(name) || ends_with(name, ".py"))
        return fail(err, REASON_BAD_INPUT,
                    "expected a module such as pandas or matplotlib.pyplot, but found \"%.80s\"%s",
                    name, advice_for(name));
    strings_add_once(pool, &runtime->preload, name);
    return runtime->preload.count <= MODULES_MAX ||
           fail(err, REASON_BAD_INPUT, "at most %d modules can be preloaded", MODULES_MAX);
}

bool runtime_add_preload(struct pool *pool, struct runtime *runtime, const struct strings *modules,
                         struct error *err)
{
    if (modules->count > 0 && !runtime_is_python(runtime))
        return fail(err, REASON_BAD_INPUT,
                    "only Python can preload modules, and the runtime \"%.40s\" is not Python",
                    runtime->language);
    for (size_t i = 0; i < modules->count; i++)
        if (!add_module(pool, runtime, modules->items[i], err))
            return false;
    return true;
}

bool policy_add_preload(struct pool *pool, struct policy *policy, const struct strings *modules,
                        struct error *err)
{
    /* A policy cannot remove a built-in runtime. */
    const ptrdiff_t position = policy_runtime(policy, "python") - policy->runtimes.items;
    return runtime_add_preload(pool, &policy->runtimes.items[position], modules, err);
}
