/* From a session's store into a job's files. */
#include "core/base/clock.h"
#include "run/job/process.h"
#include "run/lifecycle/step_state.h"
#include "run/session/difference.h"

bool step_cannot_resume(const struct job *job, struct error *err)
{
    const struct session_metadata *meta = &job->step->meta;
    const struct error obstacle = *err;
    if (job->request.from_session)
        return fail(err, REASON_SESSION, "no run can start from session %s: %.200s", meta->name,
                    obstacle.message);
    return fail(err, REASON_SESSION,
                "session %s cannot resume: %.200s; to start it afresh, first run sbx-reap "
                "--session %s --tenant %s",
                meta->name, obstacle.message, meta->name, meta->tenant_id);
}

bool step_read_files(const struct job *job, struct error *err)
{
    struct session_step *step = job->step;
    step->has_files = step->has_files || !step->parts.form ||
                      stored_read_files(job->pool, &step->parts, &step->meta, &step->files, err);
    return step->has_files || step_cannot_resume(job, err);
}

bool step_read_merge_base(const struct job *job, struct error *err)
{
    struct session_step *step = job->step;
    step->has_merge_base = step->has_merge_base || !step->parts.form ||
                           stored_read_merge_base(job->pool, &step->parts, &step->merge_base, err);
    return step->has_merge_base || step_cannot_resume(job, err);
}

static bool check_contents(const struct job *job, const struct files *files, struct error *err)
{
    return stored_check_contents(&job->step->parts, files, err) || step_cannot_resume(job, err);
}

bool step_stored_files(const struct job *job, struct files *out, struct error *err)
{
    if (!step_read_files(job, err) || !check_contents(job, &job->step->files, err))
        return false;
    *out = job->step->files;
    return true;
}

static bool brings_files(const struct request *request)
{
    for (size_t i = 0; i < request->files.count; i++)
        if (!is_inline_code(&request->files.items[i]))
            return true;
    return request->inputs.count > 0;
}

bool step_read_ahead(const struct job *job, struct error *err)
{
    const struct request *request = &job->request;
    if (request->is_live && job->step->parts.form == SESSION_FORM_VERSION && !brings_files(request))
        return true;
    return step_read_files(job, err) && step_read_merge_base(job, err) &&
           (request->is_live || check_contents(job, &job->step->files, err));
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

static bool merge_with(const struct job *job, const struct request *request, struct merge *out,
                       struct error *err)
{
    struct session_step *step = job->step;
    const struct merge_sides sides = {
        .kept = &step->files,
        .kept_at_ms = step->meta.time_ms,
        .merge_base = &step->merge_base,
        .request = request,
        .sealed_at_ms = job->contract->created_at_ms,
        .is_approved = gate_needs_approval(job->gate),
    };
    if (!step_read_files(job, err) || !step_read_merge_base(job, err) ||
        !session_merge(job->pool, &sides, out, err))
        return false;
    step->next_merge_base = &out->merge_base;
    strings_add_all(job->pool, &job->result->warnings, &out->warnings);
    return true;
}

static bool restore_all(struct job *job, struct merge *merge, struct error *err)
{
    struct session_step *step = job->step;
    struct request *request = &job->request;
    for (size_t i = 0; i < request->files.count; i++)
        if (is_inline_code(&request->files.items[i]))
            strings_add(job->pool, &step->inline_code, request->files.items[i].path);
    strings_sort(&step->inline_code);
    if (!merge_with(job, request, merge, err) ||
        !charge_memory(step, merge->restored_bytes, &request->limits, err))
        return false;
    request->files = merge->files;
    request->inputs = merge->inputs;
    return true;
}

static bool restore_difference(struct job *job, struct merge *merge, struct error *err)
{
    struct request *request = &job->request;
    if (!brings_files(request))
        return true;
    struct request given = *request;
    struct files code = {0};
    given.files = (struct files){0};
    for (size_t i = 0; i < request->files.count; i++) {
        struct files *list = is_inline_code(&request->files.items[i]) ? &code : &given.files;
        POOL_PUSH(job->pool, list, request->files.items[i]);
    }
    if (!merge_with(job, &given, merge, err))
        return false;
    const struct difference difference =
        session_difference(job->pool, &job->step->files, merge, job->step->meta.is_behind);
    request->files = files_concat(job->pool, &code, &difference.files);
    request->inputs = difference.inputs;
    job->removals = difference.removals;
    return check_contents(job, &difference.files, err);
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
    const struct runtime_pin *pin = session_find_pin(&step->meta.config, step->pin_name);
    if (pin && step->next.config.tier == TIER_POD)
        job->required_runtime = pin->exact_runtime;
    struct merge *merge = pool_alloc(job->pool, 1, sizeof *merge);
    return (job->request.is_live ? restore_difference : restore_all)(job, merge, err) &&
           session_merge_packages(job->pool, &step->next.installed, &job->result->installed, err);
}
