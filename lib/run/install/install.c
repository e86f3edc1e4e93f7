#include "run/install/install.h"

#include <string.h>

#include "core/base/clock.h"
#include "core/base/path.h"
#include "run/install/bundle.h"
#include "run/job/process.h"
#include "run/job/scan.h"
#include "run/network/access.h"
#include "run/supervise/supervise.h"

static const char python_script[] =
#include "inside_install.py.inc"
    ;
static const char npm_script[] =
#include "inside_install.js.inc"
    ;

static const struct installer {
    const char *language;
    enum lint_language front_end;
    const char *script_name;
    const char *script;
} installers[ECOSYSTEM_COUNT] = {
    {"python", LINT_PYTHON, "install.py", python_script},
    {"javascript", LINT_JAVASCRIPT, "install.js", npm_script},
};

struct install_phase {
    struct authority authority;
    struct result result;
    struct job job;
    const struct mirror *mirror;
};

static struct bytes installer_input(const struct job *job, const struct mirror *mirror)
{
    json_auto_t *doc = json_object();
    put_text(doc, "url", mirror->url);
    put(doc, "build_hooks", json_boolean(mirror->runs_build_hooks));
    put_strings(doc, "allow", &mirror->allow);
    json_t *list = put_array(doc, "packages");
    for (size_t i = 0; i < job->authority->packages.count; i++) {
        const struct package *package = &job->authority->packages.items[i];
        if (package->ecosystem != mirror->ecosystem)
            continue;
        json_t *entry = append_object(list);
        put_text(entry, "name", package->name);
        put_text(entry, "extras", package->extras);
        put_text(entry, "version", package->version);
    }
    AUTO_BUF struct buf line = {0};
    doc_add_line(&line, doc);
    return buf_keep(&line, job->pool);
}

/* A request's limits are for its program. Only the time and the CPU rate are shared. */
static struct limits installer_limits(const struct job *job, const struct mirror *mirror)
{
    const int64_t disk_bytes = 2 * mirror->max_bytes + 16 * MIB; /* the downloads too */
    return (struct limits){{
        [LIMIT_WALL_CLOCK] = MAX(start_deadline_ms(job) - steady_ms(), 1),
        [LIMIT_CPU_RATE] = job->request.limits.of[LIMIT_CPU_RATE],
        [LIMIT_MEMORY] = disk_bytes + 384 * MIB,
        [LIMIT_PIDS] = 128,
        [LIMIT_OPEN_FILES] = 1024,
        [LIMIT_WORKSPACE_BYTES] = disk_bytes,
        [LIMIT_WORKSPACE_FILES] = INT64_C(4) * FILES_COUNT_MAX,
        [LIMIT_OUTPUT] = mirror->max_bytes + BUNDLE_HEAD_BYTES_MAX,
    }};
}

/* The credential is for the first host, the URL's, and not for those that only hold its files. */
static void grant_mirror(struct pool *pool, struct capability grant, struct authority *authority)
{
    const struct strings hosts = grant.http.hosts;
    grant.kind = CAPABILITY_HTTP;
    for (size_t i = 0; i < hosts.count; i++) {
        grant.http.hosts = (struct strings){0};
        strings_add(pool, &grant.http.hosts, hosts.items[i]);
        POOL_PUSH(pool, &authority->grants, grant);
        grant.http.credential = NULL;
    }
}

/* In the program's own runtime if that is of the same language, so that native code fits it. */
static struct install_phase *plan_phase(const struct job *job, const struct capability *grant)
{
    const struct installer *installer = &installers[grant->mirror.ecosystem];
    const struct request *request = &job->request;
    const struct runtime *runtime = job->authority->runtime;
    if (runtime->front_end != installer->front_end)
        runtime = policy_runtime(job->policy, installer->language);

    struct install_phase *phase = pool_alloc(job->pool, 1, sizeof *phase);
    *phase = (struct install_phase){
        .authority = {job->authority->tier, runtime, job->authority->tenant},
        .result = *job->result,
        .job = {job->pool, job->policy, job->state_id, job->contract, &phase->authority,
                &phase->result, job->cleanup_err, job->record, job->gate, .began_ms = steady_ms(),
                .is_installer = true},
        .mirror = &grant->mirror,
    };
    phase->job.request = (struct request){
        .identity = request->identity,
        .language = runtime->language,
        .entrypoint = installer->script_name,
        .standard_input = installer_input(job, &grant->mirror),
        .limits = installer_limits(job, &grant->mirror),
        .effect = EFFECT_READ,
        .risk = request->risk,
        .network = NETWORK_CAPABILITIES,
        .arch = request->arch,
    };
    POOL_PUSH(job->pool, &phase->job.request.files,
              (struct file){installer->script_name, bytes_of(installer->script)});
    grant_mirror(job->pool, *grant, &phase->authority);
    phase->result.denials = (struct denials){0};
    return phase;
}

static const char *last_line(struct pool *pool, struct bytes text)
{
    enum { LINE_MAX_BYTES = 400 };
    while (text.len > 0 && text.data[text.len - 1] == '\n')
        text.len--;
    if (text.len == 0)
        return NULL;
    const char *start = memrchr(text.data, '\n', text.len);
    start = start ? start + 1 : text.data;
    return pool_strndup(pool, start, MIN((size_t)(text.data + text.len - start), LINE_MAX_BYTES));
}

/* Time, cancellation and the host's troubles keep their own reasons. */
static void explain_failure(const struct job *job, const struct result *phase,
                            const char *ecosystem)
{
    struct error *err = &job->result->ending;
    const enum status status = result_status(phase);
    const char *last_words = last_line(job->pool, phase->standard_error);
    *err = phase->ending;
    if (start_is_called_off(job))
        return;
    if (status == STATUS_KILLED)
        error_set(err, REASON_INSTALL,
                  "the installer reached its %s limit, which follows from the policy's "
                  "mirror.%s.max_bytes",
                  reason_name(phase->ending.reason), ecosystem);
    else if (status == STATUS_FAILED)
        error_set(err, REASON_INSTALL, "%s", last_words ? last_words : phase->ending.message);
    else if (status == STATUS_LOST) /* the program itself has not run */
        err->reason = REASON_INSTALL;
}

/* Appends to `files` and `installed`. */
static bool run_phase(struct backend *backend, struct job *job, struct install_phase *phase,
                      struct files *files, struct installed_list *installed)
{
    struct result *result = job->result;
    struct leases leases = {0};
    if (access_open(&phase->job, backend->highest_tier, &leases, &phase->result.ending))
        supervise_alone(backend, &phase->job);
    access_close(&phase->job, &leases);
    result->egress = phase->result.egress;
    result->is_cleanup_pending = phase->result.is_cleanup_pending;
    for (size_t i = 0; i < phase->result.denials.count; i++)
        if (strcmp(phase->result.denials.items[i].limit, "egress") == 0)
            POOL_PUSH(job->pool, &result->denials, phase->result.denials.items[i]);

    if (result_status(&phase->result) != STATUS_SUCCEEDED) {
        explain_failure(job, &phase->result, ecosystem_names[phase->mirror->ecosystem]);
        return false;
    }
    if (bundle_open(job->pool, phase->result.standard_output, phase->mirror, files, installed,
                    &result->ending))
        return true;
    result->ending.reason = REASON_INSTALL;
    return false;
}

/* Where npm has hooks to run, its first phase runs none and gives only this file. */
static const struct file *find_lock(const struct mirror *mirror, const struct files *files)
{
    const bool may_be = mirror->ecosystem == ECOSYSTEM_NPM && mirror->runs_build_hooks;
    return may_be && files->count == 1 &&
                   strcmp(files->items->path, "node_modules/package-lock.json") == 0
               ? files->items
               : NULL;
}

static bool fetch(struct backend *backend, struct job *job, const struct capability *grant,
                  struct files *files)
{
    if (!run_phase(backend, job, plan_phase(job, grant), files, &job->result->installed))
        return false;
    const struct file *lock = find_lock(&grant->mirror, files);
    if (!lock)
        return true;
    struct install_phase *hooks = plan_phase(job, grant);
    POOL_PUSH(job->pool, &hooks->job.request.files,
              (struct file){path_basename(lock->path), lock->content});
    *files = (struct files){0};
    struct installed_list untrusted = {0};
    return run_phase(backend, job, hooks, files, &untrusted);
}

static bool install_from(struct backend *backend, struct job *job, const struct capability *grant)
{
    struct result *result = job->result;
    const enum ecosystem ecosystem = grant->mirror.ecosystem;
    struct files added = {0};
    if (!fetch(backend, job, grant, &added) || !scan_packages(job, &added, &result->ending)) {
        result->installed.count = 0;
        return fail_in(&result->ending, "installing %s packages", ecosystem_names[ecosystem]);
    }
    process_add_package_paths(job, ecosystem);
    job->request.files = files_concat(job->pool, &job->request.files, &added);
    return true;
}

static bool is_needed(const struct authority *authority, const struct capability *grant)
{
    for (size_t i = 0; grant->kind == CAPABILITY_MIRROR && i < authority->packages.count; i++)
        if (authority->packages.items[i].ecosystem == grant->mirror.ecosystem)
            return true;
    return false;
}

bool install_packages(struct backend *backend, struct job *job)
{
    for (size_t i = 0; i < job->authority->grants.count; i++) {
        const struct capability *grant = &job->authority->grants.items[i];
        if (is_needed(job->authority, grant) && !install_from(backend, job, grant))
            return false;
    }
    return true;
}
