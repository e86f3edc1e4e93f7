/* From a sandbox's spec to its jail's, and from a job to the jail's run. */
#include <inttypes.h>
#include <unistd.h>

#include "backend/local/diagnosis.h"
#include "backend/local/live.h"
#include "backend/local/toolchain.h"
#include "backend/local/workdir/workdir.h"
#include "core/base/path.h"
#include "core/base/ulid.h"
#include "run/job/process.h"
#include "run/network/proxy_clients.h"

static bool check_backend(const struct local_backend *backend, const struct sandbox_spec *spec,
                          struct error *err)
{
    const struct limits *limits = &spec->limits;
    if (backend->cgroup_err.reason != REASON_NONE) {
        *err = backend->cgroup_err;
        return false;
    }
    if (spec->authority.policy->requires_cgroups && !cgroup_host_is_whole(&backend->cgroups))
        return fail(err, REASON_ISOLATION,
                    "the policy requires cgroups, but %s" FIX_MARK FIX_CGROUPS,
                    backend->cgroups.why_not);
    if (spec->can_freeze && !spec->is_live && !backend->cgroups.of[CONTROLLER_FREEZER])
        return fail(err, REASON_ISOLATION,
                    "a sandbox can be frozen only in a cgroup, and sbx-run can make none that has "
                    "a freezer" FIX_MARK FIX_CGROUPS);
    return limits->of[LIMIT_OPEN_FILES] <= backend->open_files_max ||
           fail(err, REASON_ISOLATION,
                "open_files: %" PRId64
                " is more than the runner's own hard limit of %" PRId64 FIX_MARK
                "ask for fewer, or raise ulimit -Hn",
                limits->of[LIMIT_OPEN_FILES], backend->open_files_max);
}

static bool add_grants(struct pool *pool, const struct authority *authority, struct view *view,
                       struct error *err)
{
    for (size_t i = 0; i < authority->grants.count; i++) {
        const struct capability *grant = &authority->grants.items[i];
        if (grant->kind == CAPABILITY_DATA && !grant->data.host_path)
            return fail(err, REASON_POLICY,
                        "capabilities: the policy gives %s no mount, so only a pod can have it",
                        grant->name);
        if (grant->kind == CAPABILITY_DATA && grant->data.is_workdir)
            continue;
        if (grant->kind == CAPABILITY_DATA && grant->is_operators) {
            if (!view_expose(pool, view, grant->data.host_path, err))
                return fail_in(err, "--read");
        } else if (grant->kind == CAPABILITY_DATA) {
            view_add(pool, view, VIEW_BIND, grant->data.path, grant->data.host_path);
        }
    }
    return true;
}

/* Its mount point would be kept, and be in the way at the next step. */
static bool check_session(const struct sandbox_spec *spec, const struct view *view,
                          struct error *err)
{
    for (size_t i = 0; spec->keeps_workspace && i < view->count; i++)
        if (path_beneath(view->items[i].path, JAIL_WORKSPACE))
            return fail(err, REASON_SESSION,
                        "session: the runtime needs the host's %s, which lies in the workspace "
                        "that a session keeps; move it out of " JAIL_WORKSPACE,
                        view->items[i].path);
    return true;
}

static const char *held_by(const struct local_backend *backend, enum controller controller,
                           const char *otherwise)
{
    const struct hierarchy *hierarchy = backend->cgroups.of[controller];
    return !hierarchy ? otherwise : hierarchy->is_v2 ? "cgroup-v2" : "cgroup-v1";
}

struct enforcement local_enforcement(const struct local_backend *backend)
{
    return (struct enforcement){
        .memory = held_by(backend, CONTROLLER_MEMORY, "supervisor"),
        .pids = held_by(backend, CONTROLLER_PIDS, "rlimit"),
        .cpu = held_by(backend, CONTROLLER_CPU, "supervisor"),
        .network = "namespace",
        .syscalls = "seccomp",
        .filesystem = backend->landlock_abi ? "namespace+landlock" : "namespace",
    };
}

/* These differ in each run, so the cache holds only empty files for them to cover. In a directory
 * that the policy shows, they can cover only what the host has. */
static void add_trust_stores(struct local_sandbox *sandbox)
{
    static const char *const paths[] = {SYSTEM_CA_FILE, SYSTEM_JAVA_FILE};
    struct pool *pool = sandbox->base.pool;
    struct view *view = &sandbox->planned_view;
    for (size_t i = 0; i < LEN(paths); i++) {
        if (!view_shows(view, paths[i]))
            view_add(pool, view, VIEW_TEXT, paths[i], "");
        else if (access(paths[i], F_OK) != 0)
            continue;
        strings_add(pool, &sandbox->trust_stores, paths[i]);
    }
}

int64_t local_cpu_count(const struct local_sandbox *sandbox)
{
    return process_cpu_count(&sandbox->base.spec.limits, sandbox->backend->cpu_count);
}

void local_finish_view(struct local_sandbox *sandbox)
{
    struct sandbox *base = &sandbox->base;
    sandbox->jail_spec.view = sandbox->planned_view;
    const struct machine machine = {local_cpu_count(sandbox), base->spec.limits.of[LIMIT_MEMORY]};
    if (!view_add_cached(base->pool, &sandbox->jail_spec.view, &machine))
        strings_add_once(base->pool, &base->warnings,
                         "the sandbox's /etc could not be cached in /tmp, /dev/shm or ~/.cache, so "
                         "starts are slower and Java does not know its limits; set XDG_CACHE_HOME "
                         "to a directory that is writable and not mounted noexec");
}

void local_add_home_files(struct pool *pool, struct files *root_files, const struct files *home)
{
    for (const struct file *file = home->items; file < home->items + home->count; file++)
        POOL_PUSH(pool, root_files,
                  (struct file){path_join(pool, JAIL_HOME, file->path), file->content});
}

static struct files root_files_of(const struct local_sandbox *sandbox)
{
    const struct job *job = sandbox->job;
    const struct files stores = proxy_trust_stores(job);
    struct files files = {0};
    for (size_t i = 0; i < stores.count; i++)
        if (strings_have(&sandbox->trust_stores, stores.items[i].path))
            POOL_PUSH(job->pool, &files, stores.items[i]);
    local_add_home_files(job->pool, &files, &job->resources.home_files);
    const struct files for_git = workdir_home_files(sandbox);
    local_add_home_files(job->pool, &files, &for_git);
    return files;
}

struct jail_run local_prepare_run(const struct local_sandbox *sandbox)
{
    const struct job *job = sandbox->job;
    const struct endpoints *endpoints = proxy_endpoints(job, (struct listening_rights){true, true});
    const int64_t *limits = job->request.limits.of;
    const int64_t run_ms = limits[LIMIT_WALL_CLOCK] + BACKSTOP_GRACE_MS;
    return (struct jail_run){
        .argv = process_arguments(job, sandbox->runtime.interpreter),
        .env = process_environment(job, sandbox->runtime.path, JAIL_HOME, local_cpu_count(sandbox)),
        .files = job->request.files,
        .inputs = job->request.inputs,
        .root_files = root_files_of(sandbox),
        .endpoints = endpoints ? *endpoints : (struct endpoints){0},
        .deadline_ms = job->began_ms + limits[LIMIT_START_TIMEOUT] + run_ms,
        .run_ms = run_ms,
    };
}

struct sandbox *local_plan(struct backend *base, struct pool *pool, const struct sandbox_spec *spec,
                           struct error *err)
{
    const struct local_backend *backend = (const struct local_backend *)base;
    const struct limits *limits = &spec->limits;
    struct local_sandbox *sandbox = pool_alloc(pool, 1, sizeof *sandbox);
    *sandbox = (struct local_sandbox){
        {base, pool, *spec, .events = -1}, backend, .stdin_file = -1, .jail = JAIL_NONE};
    sandbox->jail_spec = (struct jail_spec){
        .kind = JAIL_PLAIN,
        .launcher = -1,
        .interpreter = -1,
        .workspace_bytes = limits->of[LIMIT_WORKSPACE_BYTES],
        .workspace_files = limits->of[LIMIT_WORKSPACE_FILES],
        .has_memory_cgroup = backend->cgroups.of[CONTROLLER_MEMORY] != NULL,
        .is_sampled = meter_needs_sampler(backend),
        .open_files = limits->of[LIMIT_OPEN_FILES],
        .tasks = backend->cgroups.of[CONTROLLER_PIDS] ? 0 : limits->of[LIMIT_PIDS],
        .landlock_abi = backend->landlock_abi,
        .has_proxy =
            authority_has(&spec->authority, CAPABILITY_HTTP) ||
            (spec->is_live && live_needs_proxy(spec->authority.policy, spec->authority.tenant)),
        .is_live = spec->is_live,
        .has_terminal = spec->has_terminal,
    };
    struct view *view = &sandbox->planned_view;
    view_add_all(pool, view, &backend->system_view);
    const bool has_toolchain = backend->command && spec->authority.runtime->command.count == 0;
    struct ulid ulid;
    if (!check_backend(backend, spec, err) ||
        !(spec->is_live
              ? live_locate_runtimes(sandbox, err)
              : runtime_locate(pool, spec->authority.runtime, view, &sandbox->runtime, err)) ||
        (has_toolchain && !toolchain_expose(pool, backend->command, &spec->authority, view,
                                            &sandbox->runtime, err)) ||
        !add_grants(pool, &spec->authority, view, err) || !check_session(spec, view, err) ||
        !ulid_make(&ulid, err))
        return NULL;

    struct sandbox *planned = &sandbox->base;
    planned->name = pool_printf(pool, "sbx-%s", ulid.text);
    planned->runtime = sandbox->runtime.interpreter;
    planned->arch = OWN_ARCH;
    planned->warnings = sandbox->runtime.warnings;
    planned->enforcement = local_enforcement(backend);
    planned->search_path = sandbox->runtime.path;
    planned->env = sandbox->runtime.env;
    planned->host_cpus = backend->cpu_count;
    if (authority_has(&spec->authority, CAPABILITY_HTTP))
        planned->enforcement.network = "namespace+proxy";
    if (spec->is_live)
        planned->enforcement.freeze = held_by(backend, CONTROLLER_FREEZER, "signal");
    if (sandbox->jail_spec.has_proxy)
        add_trust_stores(sandbox);
    const bool has_freezer =
        (spec->can_freeze || spec->is_live) && backend->cgroups.of[CONTROLLER_FREEZER];
    cgroups_plan(pool, &sandbox->cgroups, &backend->cgroups, planned->name, has_freezer,
                 &planned->resources);
    if (!workdir_plan(sandbox, err))
        return NULL;
    return !spec->is_live || live_finish_plan(sandbox, err) ? planned : NULL;
}
