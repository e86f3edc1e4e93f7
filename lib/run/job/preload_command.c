#include "run/job/preload_command.h"

#include "run/job/process.h"
#include "run/job/runtime_hooks.h"
#include "sandbox/jail/hook_files.h"
#include "sandbox/jail/preload/preload.h"

struct preload_command preload_command_for(const struct sandbox *sandbox,
                                           const struct preload_host *host)
{
    struct pool *pool = sandbox->pool;
    const struct sandbox_spec *spec = &sandbox->spec;
    struct job job = {pool, .authority = &spec->authority, .request = {.limits = spec->limits}};
    struct run_resources *resources = &job.resources;
    runtime_hooks_provide(&job, sandbox->arch);
    POOL_PUSH(pool, &resources->home_files,
              (struct file){HOOKS_DIRECTORY "/" PRELOAD_LIBRARY_FILE, host->library});
    POOL_PUSH(pool, &resources->home_files,
              (struct file){HOOKS_DIRECTORY "/" PRELOAD_SCRIPT_FILE, bytes_of(PRELOAD_SCRIPT)});
    POOL_PUSH(pool, &resources->env_prefixes,
              (struct pair){"LD_PRELOAD", HOOKS_PATH "/" PRELOAD_LIBRARY_FILE ":"});

    struct preload_command command = {
        .env = process_environment(&job, host->path, JAIL_HOME, host->cpu_count),
        .home_files = resources->home_files,
    };
    strings_add_all(pool, &command.argv, &host->command);
    strings_add(pool, &command.argv, HOOKS_PATH "/" PRELOAD_SCRIPT_FILE);
    strings_add_all(pool, &command.argv, &spec->authority.runtime->preload);
    return command;
}
