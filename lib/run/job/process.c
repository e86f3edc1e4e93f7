#include "run/job/process.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "contract/request/environment.h"
#include "contract/request/request.h"
#include "run/job/workdir.h"
#include "sandbox/jail/jail.h"

static struct strings arguments_after(const struct job *job, const struct strings *command)
{
    const struct request *request = &job->request;
    struct strings argv = {0};
    strings_add_all(job->pool, &argv, command);
    if (request->entrypoint) {
        const struct strings options =
            entrypoint_options(job->pool, job->authority->runtime, request);
        strings_add_all(job->pool, &argv, &options);
        /* An interpreter would take "-c" for an option, or "inspect" for a subcommand. */
        const char *path = request->entrypoint;
        bool is_plainly_a_file = isalnum((unsigned char)*path) && strchr(path, '.');
        strings_add(job->pool, &argv,
                    is_plainly_a_file ? path : pool_printf(job->pool, "./%s", path));
    }
    strings_add_all(job->pool, &argv, &request->command);
    strings_add_all(job->pool, &argv, &request->args);
    return argv;
}

struct strings process_arguments(const struct job *job, const char *interpreter)
{
    struct strings argv = arguments_after(job, &job->authority->runtime->command);
    if (interpreter && job->authority->runtime->command.count > 0)
        argv.items[0] = interpreter;
    return argv;
}

struct strings process_image_arguments(const struct job *job)
{
    return arguments_after(job, &job->authority->runtime->image_command);
}

/* Node's `import` ignores NODE_PATH, and looks in each directory above the module. */
const char *process_package_dir(const struct job *job, enum ecosystem ecosystem)
{
    return pool_printf(job->pool, "%s/%s", workdir_grant(job->authority) ? "" : JAIL_WORKSPACE,
                       package_dirs[ecosystem]);
}

void process_add_package_paths(struct job *job, enum ecosystem ecosystem)
{
    static const struct {
        const char *variable; /* where the language looks for modules */
        const char *programs;
    } paths[ECOSYSTEM_COUNT] = {{"PYTHONPATH", "bin"}, {"NODE_PATH", ".bin"}};
    struct pairs *prefixes = &job->resources.env_prefixes;
    const char *dir = process_package_dir(job, ecosystem);
    const char *prefix = pool_printf(job->pool, "%s:", dir);
    for (size_t i = 0; i < prefixes->count; i++)
        if (strcmp(prefixes->items[i].value, prefix) == 0)
            return;
    POOL_PUSH(job->pool, prefixes, (struct pair){paths[ecosystem].variable, prefix});
    POOL_PUSH(
        job->pool, prefixes,
        (struct pair){"PATH", pool_printf(job->pool, "%s/%s:", dir, paths[ecosystem].programs)});
}

int64_t process_cpu_count(const struct limits *limits, int64_t host_cpus)
{
    enum { POOLS = 4 }; /* numpy, SciPy, OpenMP and the program may each start one */
    int64_t count = MIN((limits->of[LIMIT_CPU_RATE] + 999) / 1000, limits->of[LIMIT_PIDS] / POOLS);
    return MAX(MIN(count, host_cpus), 1);
}

static void put_before(struct pool *pool, struct pairs *env, const struct pair *prefix)
{
    const char *rest = pairs_get(env, prefix->name);
    const char *value = rest ? pool_printf(pool, "%s%s", prefix->value, rest)
                             : pool_strndup(pool, prefix->value, strlen(prefix->value) - 1);
    pairs_set(pool, env, prefix->name, value);
}

static const char *first_directory(const struct authority *authority)
{
    const struct data_mount *workdir = workdir_grant(authority);
    return workdir ? workdir->path : JAIL_WORKSPACE;
}

struct strings process_environment(const struct job *job, const char *path, const char *home,
                                   int64_t cpu_count)
{
    const char *cpus = pool_printf(job->pool, "%" PRId64, cpu_count);
    /* The rest is for the runtime itself, and for the workspace, which is in memory. */
    const int64_t heap_mib = MAX(job->request.limits.of[LIMIT_MEMORY] / MIB * 2 / 3, 16);
    struct pair defaults[] = {
        {"PATH", path},
        {"HOME", home},
        {"USER", "sandbox"},
        {"LOGNAME", "sandbox"},
        {"SHELL", "/bin/sh"},
        {"PWD", first_directory(job->authority)},
        {"HOSTNAME", JAIL_HOSTNAME},
        {"TERM", "dumb"},
        {"LANG", "C.UTF-8"},
        {"PYTHONUNBUFFERED", "1"},
        {"CPU_COUNT", cpus},
        {"PYTHON_CPU_COUNT", cpus},
        {"OMP_NUM_THREADS", cpus},
        {"OPENBLAS_NUM_THREADS", cpus},
        {"MKL_NUM_THREADS", cpus},
        {"NUMEXPR_NUM_THREADS", cpus},
        {"GOMAXPROCS", cpus},
        {"GOMEMLIMIT", pool_printf(job->pool, "%" PRId64 "MiB", heap_mib)},
    };
    struct pairs all = {0};
    pairs_set_all(job->pool, &all, &(struct pairs){defaults, LEN(defaults)});
    pairs_set_all(job->pool, &all, &job->authority->runtime->env);
    environment_apply(job->pool, &all, &job->request.env);
    pairs_set_all(job->pool, &all, &job->resources.env);
    for (size_t i = 0; i < job->resources.env_prefixes.count; i++)
        put_before(job->pool, &all, &job->resources.env_prefixes.items[i]);
    /* First, so that the program's own setting wins. */
    put_before(
        job->pool, &all,
        &(struct pair){"NODE_OPTIONS",
                       pool_printf(job->pool, "--max-old-space-size=%" PRId64 " ", heap_mib)});
    return pairs_as_variables(job->pool, &all);
}
