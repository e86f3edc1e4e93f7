#include "run/install/installer.h"

#include <string.h>

#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "run/job/sandbox.h"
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

static struct bytes installer_input(const struct job *job, const struct mirror *mirror,
                                    bool wants_bytecode)
{
    json_auto_t *doc = json_object();
    put_text(doc, "url", mirror->url);
    put(doc, "build_hooks", json_boolean(mirror->runs_build_hooks));
    put_strings(doc, "allow", &mirror->allow);
    if (wants_bytecode) {
        json_t *bounds = put_object(doc, "bytecode");
        put_integer(bounds, "max_bytes", mirror->max_bytes);
        put_integer(bounds, "max_files", FILES_COUNT_MAX);
        put_integer(bounds, "time_left_ms", start_deadline_ms(job) - steady_ms());
    }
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

/* A mirror from the command line may have its files on the hosts that are allowed there. */
static void grant_operators_hosts(const struct job *job, const struct capability *mirror,
                                  struct authority *authority)
{
    for (size_t i = 0; mirror->is_operators && i < job->authority->grants.count; i++) {
        const struct capability *other = &job->authority->grants.items[i];
        if (other->kind != CAPABILITY_HTTP || !other->is_operators || other->http.credential)
            continue;
        struct capability grant = *mirror;
        grant.http.hosts = other->http.hosts;
        grant.http.allows_private = other->http.allows_private;
        grant_mirror(job->pool, grant, authority);
    }
}

/* In the program's own runtime if that is of the same language, so that native code fits it. */
static const struct runtime *runtime_for(const struct job *job, const struct installer *installer)
{
    const struct runtime *own = job->authority->runtime;
    return own->front_end == installer->front_end
               ? own
               : policy_runtime(job->policy, installer->language);
}

static struct install_phase *plan_phase(const struct job *job, const struct capability *grant,
                                        bool wants_bytecode)
{
    const struct installer *installer = &installers[grant->mirror.ecosystem];
    const struct request *request = &job->request;
    const struct runtime *runtime = runtime_for(job, installer);
    struct install_phase *phase = pool_alloc(job->pool, 1, sizeof *phase);
    *phase = (struct install_phase){
        .authority = {job->authority->tier, runtime, job->authority->tenant, .policy = job->policy},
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
        .standard_input = installer_input(job, &grant->mirror, wants_bytecode),
        .limits = installer_limits(job, &grant->mirror),
        .effect = EFFECT_READ,
        .risk = request->risk,
        .network = NETWORK_CAPABILITIES,
        .arch = request->arch,
    };
    POOL_PUSH(job->pool, &phase->job.request.files,
              (struct file){installer->script_name, bytes_of(installer->script)});
    grant_mirror(job->pool, *grant, &phase->authority);
    grant_operators_hosts(job, grant, &phase->authority);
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

/* pip says only that it found no package, where the proxy knows why. NULL if it does not. */
static const char *first_failure(struct pool *pool, const struct install_phase *phase)
{
    const json_t *requests = phase->result.egress.entries;
    for (size_t i = 0; i < json_array_size(requests); i++) {
        const json_t *request = json_array_get(requests, i);
        const char *detail = doc_text(request, "detail");
        const char *host = doc_text(request, "host");
        if (!detail)
            continue;
        if (!host || !is_same_text(doc_text(request, "rule"), "hosts"))
            return detail;
        return phase->authority.grants.items[0].is_operators
                   ? pool_printf(pool, "denied %s; --allow-host %s would allow it", host, host)
                   : pool_printf(pool, "%s is not in the policy's mirror.%s.hosts", host,
                                 ecosystem_names[phase->mirror->ecosystem]);
    }
    return NULL;
}

/* Time, cancellation and the host's troubles keep their own reasons. */
static void explain_failure(const struct job *job, const struct install_phase *installer)
{
    const struct result *phase = &installer->result;
    const char *ecosystem = ecosystem_names[installer->mirror->ecosystem];
    const char *cause = first_failure(job->pool, installer);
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
        error_set(err, REASON_INSTALL, "%.400s%s%.500s", last_words ?: phase->ending.message,
                  cause ? "; " : "", cause ?: "");
    else if (status == STATUS_LOST) /* the program itself has not run */
        err->reason = REASON_INSTALL;
}

/* npm does without an optional package that fails to arrive, such as a tool's native part. If pip
 * cannot list a dependency, it goes back to a version that does not need it. That the mirror does
 * not have a package is no failure, since it would say the same again. */
static bool has_failed_download(const struct install_phase *phase)
{
    enum { NOT_FOUND = 404 };
    const struct egress_log *log = &phase->result.egress;
    int64_t failed = log->failed + (phase->mirror->runs_build_hooks ? 0 : log->denied);
    for (size_t i = 0; i < json_array_size(log->entries); i++) {
        const json_t *request = json_array_get(log->entries, i);
        failed -= json_integer_value(json_object_get(request, "status")) == NOT_FOUND &&
                  !ends_with(doc_text(request, "path") ?: "", ".tgz");
    }
    return failed > 0;
}

static bool run_phase(struct backend *backend, struct job *job, struct install_phase *phase,
                      struct bundle *out)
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
        explain_failure(job, phase);
        return false;
    }
    if (!bundle_open(job->pool, phase->result.standard_output, phase->mirror, out,
                     &result->ending)) {
        result->ending.reason = REASON_INSTALL;
        return false;
    }
    out->may_be_partial = has_failed_download(phase);
    return true;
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

bool installer_run(struct backend *backend, struct job *job, const struct capability *grant,
                   bool wants_bytecode, struct bundle *out)
{
    if (!run_phase(backend, job, plan_phase(job, grant, wants_bytecode), out))
        return false;
    const struct file *lock = find_lock(&grant->mirror, &out->files);
    if (!lock)
        return true;
    struct install_phase *hooks = plan_phase(job, grant, wants_bytecode);
    POOL_PUSH(job->pool, &hooks->job.request.files,
              (struct file){path_basename(lock->path), lock->content});
    struct bundle built; /* a hook may have written its list of packages */
    if (!run_phase(backend, job, hooks, &built))
        return false;
    out->files = built.files;
    out->may_be_partial |= built.may_be_partial;
    return true;
}

bool installer_identify(struct backend *backend, const struct job *job, const struct mirror *mirror,
                        struct installer_identity *out, struct error *err)
{
    const struct installer *installer = &installers[mirror->ecosystem];
    const struct authority authority = {job->authority->tier, runtime_for(job, installer),
                                        job->authority->tenant, .policy = job->policy};
    const struct request request = {.identity = job->request.identity,
                                    .limits = installer_limits(job, mirror),
                                    .risk = job->request.risk,
                                    .arch = job->request.arch};
    const struct sandbox_spec spec = sandbox_spec_for(&request, &authority);
    const struct sandbox *planned = backend->plan(backend, job->pool, &spec, err);
    if (!planned)
        return false;
    *out = (struct installer_identity){installer->script, authority.runtime, planned->runtime,
                                       planned->arch};
    return true;
}
