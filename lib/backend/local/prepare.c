/* From a contract to the plan of a sandbox. */
#include <inttypes.h>
#include <unistd.h>

#include "backend/local/diagnosis.h"
#include "backend/local/runtime.h"
#include "backend/local/sandbox.h"
#include "core/base/path.h"
#include "core/base/ulid.h"
#include "run/lifecycle/process.h"
#include "run/lifecycle/proxy_clients.h"
#include "run/lifecycle/proxy_endpoints.h"

static bool check_site(const struct site *site, const struct limits *limits, struct error *err)
{
    if (site->cgroup_err.reason != REASON_NONE) {
        *err = site->cgroup_err;
        return false;
    }
    if (site->policy->requires_cgroups && !cgroup_host_is_whole(&site->cgroups))
        return fail(err, REASON_ISOLATION,
                    "the policy requires cgroups, but %s" FIX_MARK FIX_CGROUPS,
                    site->cgroups.why_not);
    return limits->of[LIMIT_OPEN_FILES] <= site->open_files_max ||
           fail(err, REASON_ISOLATION,
                "open_files: %" PRId64
                " is more than the runner's own hard limit of %" PRId64 FIX_MARK
                "ask for fewer, or raise ulimit -Hn",
                limits->of[LIMIT_OPEN_FILES], site->open_files_max);
}

static bool add_grants(const struct job *job, struct view *view, struct error *err)
{
    for (size_t i = 0; i < job->authority->grants.count; i++) {
        const struct capability *grant = &job->authority->grants.items[i];
        if (grant->kind == CAPABILITY_DATA && !grant->data.host_path)
            return fail(err, REASON_POLICY,
                        "capabilities: the policy gives %s no mount, so only a pod can have it",
                        grant->name);
        if (grant->kind == CAPABILITY_DATA)
            view_add(job->pool, view, VIEW_BIND, grant->data.path, grant->data.host_path);
    }
    return true;
}

/* Its mount point would be kept, and be in the way at the next step. */
static bool check_session(const struct job *job, const struct view *view, struct error *err)
{
    for (size_t i = 0; job->contract->request.session && i < view->count; i++)
        if (path_beneath(view->items[i].path, JAIL_WORKSPACE))
            return fail(err, REASON_SESSION,
                        "session: the runtime needs the host's %s, which lies in the workspace "
                        "that a session keeps; move it out of " JAIL_WORKSPACE,
                        view->items[i].path);
    return true;
}

static const char *held_by(const struct site *site, enum controller controller,
                           const char *otherwise)
{
    const struct hierarchy *hierarchy = site->cgroups.of[controller];
    return !hierarchy ? otherwise : hierarchy->is_v2 ? "cgroup-v2" : "cgroup-v1";
}

struct enforcement local_enforcement(const struct site *site)
{
    return (struct enforcement){
        .memory = held_by(site, CONTROLLER_MEMORY, "supervisor"),
        .pids = held_by(site, CONTROLLER_PIDS, "rlimit"),
        .cpu = held_by(site, CONTROLLER_CPU, "supervisor"),
        .network = "namespace",
        .syscalls = "seccomp",
        .filesystem = site->landlock_abi ? "namespace+landlock" : "namespace",
    };
}

static void add_cached(const struct job *job, struct view *view, const struct machine *machine)
{
    /* These differ in each run, so the cache holds only empty files for them to cover. In a
     * directory that the policy shows, they can cover only what the host has. */
    const struct files offered = proxy_trust_stores(job);
    struct files stores = {0};
    for (size_t i = 0; i < offered.count; i++) {
        const char *path = offered.items[i].path;
        if (!view_shows(view, path))
            view_add(job->pool, view, VIEW_TEXT, path, "");
        else if (access(path, F_OK) != 0)
            continue;
        POOL_PUSH(job->pool, &stores, offered.items[i]);
    }
    if (!view_add_cached(job->pool, view, machine))
        strings_add_once(job->pool, &job->result->warnings,
                         "the sandbox's /etc could not be cached in /tmp, /dev/shm or ~/.cache, so "
                         "starts are slower and Java does not know its limits; set XDG_CACHE_HOME "
                         "to a directory that is writable and not mounted noexec");
    for (size_t i = 0; i < stores.count; i++)
        view_add_file(job->pool, view, stores.items[i].path, stores.items[i].content);
}

static bool plan_program(const struct site *site, const struct job *job, struct jail_plan *plan,
                         struct error *err)
{
    for (size_t i = 0; i < site->system_view.count; i++)
        POOL_PUSH(job->pool, &plan->view, site->system_view.items[i]);
    struct located_runtime runtime;
    if (!runtime_locate(job->pool, job->authority->runtime, &plan->view, &runtime, err) ||
        !add_grants(job, &plan->view, err) || !check_session(job, &plan->view, err))
        return false;

    const struct machine machine = {process_cpu_count(job, site->cpu_count),
                                    job->contract->request.limits.of[LIMIT_MEMORY]};
    add_cached(job, &plan->view, &machine);

    const struct files *home = &job->provisions.home_files;
    for (size_t i = 0; i < home->count; i++)
        view_add_file(job->pool, &plan->view,
                      pool_printf(job->pool, JAIL_HOME "/%s", home->items[i].path),
                      home->items[i].content);

    plan->argv = process_arguments(job, runtime.interpreter);
    plan->env = process_environment(job, runtime.path, JAIL_HOME, machine.cpu_count);
    for (size_t i = 0; i < runtime.warnings.count; i++)
        strings_add_once(job->pool, &job->result->warnings, runtime.warnings.items[i]);
    job->result->runtime = plan->argv.items[0];
    return true;
}

struct sandbox *sandbox_prepare(struct site *site, const struct job *job, struct pairs *resources,
                                struct error *err)
{
    const struct request *request = &job->contract->request;
    const struct limits *limits = &request->limits;
    struct sandbox *sandbox = pool_alloc(job->pool, 1, sizeof *sandbox);
    *sandbox = (struct sandbox){.site = site, .job = job, .jail = JAIL_NONE};
    sandbox->plan = (struct jail_plan){
        .files = &request->files,
        .inputs = &request->inputs,
        .workspace_bytes = limits->of[LIMIT_WORKSPACE_BYTES],
        .workspace_files = limits->of[LIMIT_WORKSPACE_FILES],
        .has_memory_cgroup = site->cgroups.of[CONTROLLER_MEMORY] != NULL,
        .is_sampled = meter_needs_sampler(site),
        .open_files = limits->of[LIMIT_OPEN_FILES],
        .tasks = site->cgroups.of[CONTROLLER_PIDS] ? 0 : limits->of[LIMIT_PIDS],
        .landlock_abi = site->landlock_abi,
        .endpoints = proxy_endpoints(job, (struct listening_rights){true, true}),
    };
    struct ulid name;
    if (!check_site(site, limits, err) || !plan_program(site, job, &sandbox->plan, err) ||
        !ulid_make(&name, err))
        return NULL;
    cgroups_plan(job->pool, &sandbox->cgroups, &site->cgroups,
                 pool_printf(job->pool, "sbx-%s", name.text), resources);
    job->result->enforcement = local_enforcement(site);
    if (authority_has(job->authority, CAPABILITY_HTTP))
        job->result->enforcement.network = "namespace+proxy";
    return sandbox;
}
