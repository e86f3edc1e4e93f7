#include "exec/runtime_hooks.h"

#include "jail/jail.h"

#define DIRECTORY ".sbx"
#define HOOK_FILE(name, text) {DIRECTORY "/" name, {text, sizeof(text) - 1}},

static const char sitecustomize[] =
#include "inside_sitecustomize.py.inc"
    ;
static const char stdout_buffer[] =
#include "inside_stdout_buffer.py.inc"
    ;
static const char figures[] =
#include "inside_figures.py.inc"
    ;
static const char node[] =
#include "inside_machine.js.inc"
#include "inside_stdio.js.inc"
    ;

/* clang-format off */
static const struct file hooks[] = {
    HOOK_FILE("sitecustomize.py", sitecustomize)
    HOOK_FILE("stdout_buffer.py", stdout_buffer)
    HOOK_FILE("figures.py", figures)
    HOOK_FILE("node.js", node)
    HOOK_FILE("__pycache__", "") /* a file, so that no bytecode takes the program's space */
#include "stdout_buffer_extensions.inc"
};
/* clang-format on */

void runtime_hooks_provide(struct job *job)
{
    struct provisions *provisions = &job->provisions;
    for (size_t i = 0; i < LEN(hooks); i++)
        POOL_PUSH(job->pool, &provisions->home_files, hooks[i]);
    POOL_PUSH(job->pool, &provisions->env_prefixes,
              (struct pair){"PYTHONPATH", JAIL_HOME "/" DIRECTORY ":"});
    POOL_PUSH(job->pool, &provisions->env_prefixes,
              (struct pair){"NODE_OPTIONS", "--require=" JAIL_HOME "/" DIRECTORY "/node.js "});
}
