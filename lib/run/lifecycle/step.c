#include "run/lifecycle/step.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "contract/request/request.h"
#include "core/base/clock.h"
#include "core/base/path.h"
#include "run/job/process.h"
#include "run/session/store.h"

struct session_step {
    struct session session;
    struct session_metadata meta; /* of the last good state */
    struct session_metadata next; /* of the one that this step makes */
    struct files files;
    struct merge_base merge_base; /* from step_restore on, with this step's files */
    struct strings inline_code;   /* the paths of this step's, which is not kept */
    int64_t expired_at_ms;        /* of the last session of this name, if sbx-reap removed it */
    int64_t restored_bytes;       /* taken off the limit on memory */
};

static struct session_config config_of(const struct job *job, enum tier tier)
{
    const struct request *request = &job->request;
    struct session_config config = {job->contract->policy.version, job->policy->stamp.version,
                                    request->language, tier};
    if (tier == TIER_POD || request->entrypoint)
        config.runtime = job->result->runtime;
    if (tier == TIER_LOCAL && config.runtime)
        config.exact_runtime = path_resolve(job->pool, config.runtime);
    return config;
}

static bool take(const struct job *job, struct error *err)
{
    struct session *session = &job->step->session;
    struct session_view view;
    if (session_lock(session, USER_STEP))
        return true;
    if (errno != EAGAIN)
        return fail_errno(err, REASON_STATE, "cannot lock the session in %s", session->state->path);
    const bool is_known = session_view(job->pool, session, &view, err) && view.step.execution_id;
    return fail(err, REASON_SESSION,
                "session %s is in use by %s; run this contract again when that has ended",
                job->step->meta.name, is_known ? view.step.execution_id : "another run");
}

static bool resume(const struct job *job, struct session_view *view, struct error *err)
{
    struct session_step *step = job->step;
    struct error *obstacle = &view->damage;
    if (obstacle->reason == REASON_NONE) {
        /* The key has only 64 bits of the tenant's hash. */
        if (strcmp(view->meta.tenant_id, step->meta.tenant_id) != 0)
            return fail(err, REASON_SESSION, "session %s is another tenant's; choose another name",
                        step->meta.name);
        if (session_has_expired(&view->meta))
            error_set(obstacle, REASON_SESSION, "it expired at %s",
                      timestamp_format(view->meta.expires_at_ms).text);
        else if (!session_check_config(&view->meta, &step->next.config, err))
            return false;
        else if (stored_read_files(job->pool, &view->parts, &view->meta, &step->files,
                                   &step->merge_base, obstacle))
            step->meta = view->meta;
    }
    return obstacle->reason == REASON_NONE ||
           fail(err, REASON_SESSION,
                "session %s cannot resume: %.200s; to start it afresh, first run sbx-reap "
                "--session %s --tenant %s",
                step->meta.name, obstacle->message, step->meta.name, step->meta.tenant_id);
}

bool step_open(struct job *job, const struct state *state, enum tier tier, struct error *err)
{
    const struct request *request = &job->request;
    if (!request->session)
        return true;
    const char *tenant_id = request->identity.tenant_id;
    struct session_step *step = job->step = pool_alloc(job->pool, 1, sizeof *step);
    *step = (struct session_step){session_named(state, tenant_id, request->session),
                                  {request->session, tenant_id},
                                  {request->session, tenant_id, job->result->identity.execution_id,
                                   .config = config_of(job, tier)}};
    struct session_view view;
    if (!take(job, err) || !session_view(job->pool, &step->session, &view, err))
        return false;
    if (view.is_stored)
        return resume(job, &view, err);
    step->expired_at_ms = tombstone_read(&step->session);
    /* Its own lock is already in the store, so runs that start together cannot all slip through. */
    AUTO_POOL struct pool scratch = {0};
    struct sessions own;
    if (!sessions_list(&scratch, state, tenant_id, NULL, &own, err))
        return false;
    return (int64_t)own.count <= job->policy->sessions.max_count ||
           fail(err, REASON_SESSION,
                "session %s would pass the policy's sessions.max_count of %" PRId64
                " for the tenant; sbx-reap removes those that expired, and with --session another",
                request->session, job->policy->sessions.max_count);
}

static bool record(const struct job *job, enum session_state state, struct error *err)
{
    json_auto_t *record = session_audit_record(job->result, &job->step->meta, state);
    return job_audit(job, &record, 1, err);
}

bool step_begin(const struct job *job, struct error *err)
{
    struct session_step *step = job->step;
    if (!step)
        return true;
    step->next.time_ms = unix_ms();
    job->result->session.is_resumed = step->meta.steps > 0;
    if (!session_mark_dirty(&step->session, &step->next))
        return fail_errno(err, REASON_STATE, "cannot write to %s", step->session.state->path);
    return (step->meta.steps == 0 || record(job, SESSION_RESUMED, err)) &&
           record(job, SESSION_ACTIVE, err);
}

/* The workspace is in memory, and is filled before the limit applies. Whole MiB are taken off, so
 * that a small session leaves the limit as it was asked for. */
static bool charge_memory(struct session_step *step, int64_t restored_bytes, struct limits *limits,
                          struct error *err)
{
    const int64_t bytes = restored_bytes / MIB * MIB;
    const int64_t least = limit_specs[LIMIT_MEMORY].range.min;
    if (limits->of[LIMIT_MEMORY] - bytes < least)
        return fail(err, REASON_SESSION,
                    "the files of session %s take %s of memory, and leave too little of the limit "
                    "of %s (memory_bytes, --memory); ask for more",
                    step->meta.name, quantity_format(bytes, UNIT_BYTES).text,
                    limit_format(limits, LIMIT_MEMORY).text);
    limits->of[LIMIT_MEMORY] -= bytes;
    step->restored_bytes = bytes;
    return true;
}

static struct strings inline_code_in(struct pool *pool, const struct files *files)
{
    struct strings paths = {0};
    for (size_t i = 0; i < files->count; i++)
        if (is_inline_code(&files->items[i]))
            strings_add(pool, &paths, files->items[i].path);
    strings_sort(&paths);
    return paths;
}

bool step_restore(struct job *job, struct error *err)
{
    struct session_step *step = job->step;
    if (!step)
        return true;
    for (size_t i = 0; i < step->meta.installed.count; i++) {
        POOL_PUSH(job->pool, &step->next.installed, step->meta.installed.items[i]);
        process_add_package_paths(job, step->next.installed.items[i].ecosystem);
    }
    if (step->next.config.tier == TIER_POD)
        job->required_runtime = step->meta.config.exact_runtime;
    struct request *request = &job->request;
    const struct merge_sides sides = {
        .kept = &step->files,
        .kept_at_ms = step->meta.time_ms,
        .merge_base = &step->merge_base,
        .request = request,
        .sealed_at_ms = job->contract->created_at_ms,
        .is_approved = gate_needs_approval(job->gate),
    };
    struct merge merge;
    if (!session_merge(job->pool, &sides, &merge, err) ||
        !charge_memory(step, merge.restored_bytes, &request->limits, err))
        return false;
    strings_add_all(job->pool, &job->result->warnings, &merge.warnings);
    step->merge_base = merge.merge_base;
    step->inline_code = inline_code_in(job->pool, &request->files);
    request->files = merge.files;
    request->inputs = merge.inputs;
    return session_merge_packages(job->pool, &step->next.installed, &job->result->installed, err);
}

/* A session holds all of a workspace that can be made again, or nothing of it. */
static bool check_whole(const struct job *job, unsigned withheld, struct error *err)
{
    const struct session_policy *bounds = &job->policy->sessions;
    if (withheld & 1U << WITHHELD_BYTES)
        return fail(err, REASON_SESSION_SIZE, "it is past the policy's sessions.max_bytes of %s",
                    quantity_format(bounds->max_bytes, UNIT_BYTES).text);
    if (withheld & 1U << WITHHELD_COUNT)
        return fail(err, REASON_SESSION_SIZE,
                    "it is past the policy's sessions.max_files of %" PRId64, bounds->max_files);
    if (withheld & 1U << WITHHELD_DEPTH)
        return fail(err, REASON_SESSION_SIZE, "a path in it is past %d bytes or %d directories",
                    FILES_PATH_MAX, FILES_DEPTH_MAX);
    if (withheld & 1U << WITHHELD_CROWDED)
        return fail(err, REASON_SESSION_SIZE, "a directory in it has too many names");
    return !(withheld & ~(1U << WITHHELD_KIND)) ||
           fail(err, REASON_SESSION_LOST, "a part of it cannot be read");
}

static bool complete_metadata(const struct job *job, struct error *err)
{
    struct session_metadata *next = &job->step->next;
    next->time_ms = unix_ms();
    next->expires_at_ms = next->time_ms + job->policy->sessions.ttl_ms;
    next->steps = job->step->meta.steps + 1;
    if (next->config.tier == TIER_LOCAL)
        return true;
    next->config.exact_runtime = job->result->runtime;
    return strstr(job->result->runtime, "sha256:") ||
           fail(err, REASON_SESSION_LOST, "the cluster did not say which image ran");
}

static void add_denial(const struct job *job, const char *detail)
{
    POOL_PUSH(job->pool, &job->result->denials, (struct denial){"session", detail, "session"});
}

static bool store(struct sandbox *sandbox, const struct job *job, struct error *err)
{
    struct session_step *step = job->step;
    const struct export_request request = {true, .max_bytes = job->policy->sessions.max_bytes,
                                           .max_count = job->policy->sessions.max_files};
    CLEANUP(session_writer_free)
    struct session_writer writer = {session_create(&step->session, SESSION_STAGED),
                                    {&job->resources.secrets},
                                    step->inline_code};
    if (writer.fd < 0)
        return fail_errno(err, REASON_STATE, "cannot write to %s", step->session.state->path);
    struct archive_reader reader = {&request, session_writer_begin(&writer)};
    if (!sandbox->backend->export(sandbox, &reader, err) ||
        !check_whole(job, writer.withheld | reader.unlisted.causes, err) ||
        !complete_metadata(job, err) ||
        !session_writer_finish(job->pool, &writer, &step->next, &step->merge_base, err))
        return false;
    if (!session_commit_staged(&step->session))
        return fail_errno(err, REASON_STATE, "cannot write to %s", step->session.state->path);
    step->meta = step->next;
    if (step->expired_at_ms)
        (void)!session_remove(&step->session, SESSION_TOMBSTONE); /* sbx-reap does so in time */
    if (writer.withheld)
        add_denial(job, "the workspace's FIFOs and sockets were left out of the session");
    if (writer.redactor.has_masked)
        add_denial(job, "a credential of this run was masked in the session's files");
    return true;
}

void step_save(struct sandbox *sandbox, const struct job *job)
{
    struct result *result = job->result;
    struct error err;
    if (!job->step || result->ending.reason != REASON_EXITED)
        return;
    result->session.is_saved = store(sandbox, job, &err);
    if (!result->session.is_saved)
        error_set(&result->ending,
                  err.reason == REASON_SESSION_SIZE ? err.reason : REASON_SESSION_LOST,
                  "the program exited with code %d, but its workspace was not kept: %.600s; "
                  "session %s is as it was before this step",
                  result->exit_code, err.message, job->step->meta.name);
}

static void add_to_message(struct result *result, const char *clause)
{
    const struct error ending = result->ending;
    error_set(&result->ending, ending.reason, "%s; %s", ending.message, clause);
}

static void complete_result(const struct job *job)
{
    const struct session_step *step = job->step;
    struct result *result = job->result;
    if (step->expired_at_ms) {
        const char *clause =
            pool_printf(job->pool, "session %s had expired at %s, so this step started empty",
                        step->meta.name, timestamp_format(step->expired_at_ms).text);
        add_to_message(result, clause);
        strings_add(job->pool, &result->warnings, clause);
    }
    if (result->usage.memory_peak_bytes >= 0)
        result->usage.memory_peak_bytes += step->restored_bytes;
    if (step->restored_bytes && result->ending.reason == REASON_MEMORY) {
        const int64_t left = job->request.limits.of[LIMIT_MEMORY];
        add_to_message(
            result, pool_printf(job->pool, "that is what the session's files, at %s, leave of %s",
                                quantity_format(step->restored_bytes, UNIT_BYTES).text,
                                quantity_format(left + step->restored_bytes, UNIT_BYTES).text));
    }
}

bool step_end(const struct job *job, struct error *err)
{
    const struct session_step *step = job->step;
    if (!step)
        return true;
    const struct session_metadata *meta = &step->meta;
    struct session_outcome *outcome = &job->result->session;
    *outcome =
        (struct session_outcome){meta->name, outcome->is_resumed, outcome->is_saved,  meta->steps,
                                 meta->size, meta->files,         meta->expires_at_ms};
    complete_result(job);
    if (!session_remove(&step->session, SESSION_STAGED))
        return fail_errno(err, REASON_STATE, "cannot remove the session's staged file");
    return record(job, meta->steps > 0 ? SESSION_SUSPENDED : SESSION_DESTROYED, err) &&
           (session_mark_clean(&step->session) ||
            fail_errno(err, REASON_STATE, "cannot mark the session's step as ended"));
}

void step_close(const struct job *job)
{
    if (job->step)
        session_unlock(&job->step->session);
}
