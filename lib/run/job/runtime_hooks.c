#include "run/job/runtime_hooks.h"

#include "sandbox/jail/hook_files.h"

#define EXTENSION(arch, bytes) [ARCH_##arch] = {bytes, sizeof(bytes) - 1},

static const struct bytes python_extensions[ARCH_END] = {
    {0},
#include "python_extensions.inc"
};

static const char node_script[] =
#include "inside_machine.js.inc"
#include "inside_stdio.js.inc"
    ;

void runtime_hooks_provide(struct job *job, enum arch arch)
{
    struct run_resources *resources = &job->resources;
    POOL_PUSH(job->pool, &resources->home_files,
              (struct file){HOOKS_DIRECTORY "/node.js", bytes_of(node_script)});
    POOL_PUSH(job->pool, &resources->env_prefixes,
              (struct pair){"NODE_OPTIONS", "--require=" HOOKS_PATH "/node.js "});
    if (python_extensions[arch].len == 0) /* then there is no agent for it either */
        return;
    POOL_PUSH(job->pool, &resources->home_files,
              (struct file){HOOKS_DIRECTORY "/sitecustomize.abi3.so", python_extensions[arch]});
    POOL_PUSH(job->pool, &resources->env_prefixes, (struct pair){"PYTHONPATH", HOOKS_PATH ":"});
}
