/* From a sandbox's workspace into its session's store. */
#include <inttypes.h>
#include <string.h>

#include "core/base/clock.h"
#include "run/lifecycle/artifacts.h"
#include "run/lifecycle/step_state.h"
#include "run/session/writer.h"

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

static void set_times(const struct job *job, struct session_metadata *meta)
{
    meta->time_ms = unix_ms();
    meta->expires_at_ms = meta->time_ms + job->policy->sessions.ttl_ms;
}

/* A pod knows its image's digest only once it has run. */
static bool pin_image(const struct job *job, struct error *err)
{
    const struct session_config *config = &job->step->next.config;
    struct runtime_pin *pin = session_find_pin(config, job->step->pin_name);
    const char *image = job->result->runtime;
    if (config->tier == TIER_LOCAL || pin->exact_runtime)
        return true;
    if (image && strstr(image, "sha256:"))
        pin->exact_runtime = image;
    return pin->exact_runtime || job->request.is_live ||
           fail(err, REASON_SESSION_LOST, "the cluster did not say which image ran");
}

static void add_denial(const struct job *job, const char *detail)
{
    POOL_PUSH(job->pool, &job->result->denials, (struct denial){"session", detail, "session"});
}

/* A live sandbox compares its files with what is stored, and any other with what it was given. */
static bool export_changes(struct sandbox *sandbox, const struct job *job,
                           struct session_writer *writer, struct error *err)
{
    struct export_request request = {true, .max_bytes = job->policy->sessions.max_bytes,
                                     .max_count = job->policy->sessions.max_files,
                                     .only_changes = true};
    if (!step_read_files(job, err))
        return false;
    writer->known = writer->stored = job->step->files;
    if (!job->request.is_live) {
        writer->known = files_concat(job->pool, &job->request.files, &job->request.inputs);
        request.baseline = artifacts_baseline(job);
        if (!request.baseline.key)
            request.baseline = baseline_new(job->pool, writer->known);
        if (!request.baseline.key)
            return fail_errno(err, REASON_ISOLATION, "cannot get random bytes");
    }
    struct archive_reader reader = {&request, session_writer_begin(writer)};
    return sandbox->backend->export(sandbox, &reader, err) &&
           check_whole(job, writer->withheld | reader.unlisted.causes, err);
}

/* NULL: the one that is stored stays. */
static const struct merge_base *old_merge_base(const struct session_step *step)
{
    return step->parts.form == SESSION_FORM_VERSION ? NULL : &step->merge_base;
}

static bool store(struct sandbox *sandbox, const struct job *job, struct error *err)
{
    struct session_step *step = job->step;
    struct session_metadata *next = &step->next;
    CLEANUP(session_writer_free)
    struct session_writer writer = {job->pool, &step->session, &step->parts,
                                    .redactor = {&job->resources.secrets},
                                    .left_out = step->inline_code};
    const bool is_as_stored =
        job->request.is_live && !sandbox->has_changes && step->parts.form == SESSION_FORM_VERSION;
    if ((!is_as_stored && !export_changes(sandbox, job, &writer, err)) || !pin_image(job, err))
        return false;
    /* The files of a live step that never started may not have arrived. */
    const bool has_merged = step->next_merge_base && job->result->started_at_ms;
    if (!job->result->started_at_ms)
        next->installed = step->meta.installed;
    next->steps = step->number;
    next->size = step->meta.size;
    next->files = step->meta.files;
    next->sha256 = step->meta.sha256;
    set_times(job, next);
    if (!session_writer_commit(&writer, next,
                               has_merged ? step->next_merge_base : old_merge_base(step), err))
        return false;
    step->meta = *next;
    if (step->expired_at_ms)
        (void)!session_remove(&step->session, SESSION_TOMBSTONE); /* sbx-reap does so in time */
    if (writer.withheld)
        add_denial(job, "the workspace's FIFOs and sockets were left out of the session");
    if (writer.redactor.has_masked)
        add_denial(job, "a credential of this run was masked in the session's files");
    return true;
}

static void report_failure(const struct job *job, const struct error *err)
{
    struct result *result = job->result;
    const char *name = job->step->meta.name;
    const char *outcome =
        job->request.is_live
            ? pool_printf(job->pool,
                          "the live sandbox still has the files, but the store of session %s is "
                          "as it was before this step, so they are lost when that sandbox ends",
                          name)
            : pool_printf(job->pool, "session %s is as it was before this step", name);
    const struct error ending = result->ending;
    if (ending.reason == REASON_EXITED)
        error_set(&result->ending,
                  err->reason == REASON_SESSION_SIZE ? err->reason : REASON_SESSION_LOST,
                  "the program exited with code %d, but its workspace was not kept: %.500s; %s",
                  result->exit_code, err->message, outcome);
    else
        error_set(&result->ending, ending.reason, "%.350s; its workspace was not kept: %.300s; %s",
                  ending.message, err->message, outcome);
}

void step_save(struct sandbox *sandbox, const struct job *job)
{
    struct result *result = job->result;
    struct error err;
    if (!job->step || job->request.from_session ||
        (!job->request.is_live && result->ending.reason != REASON_EXITED))
        return;
    result->session.is_saved = store(sandbox, job, &err);
    if (!result->session.is_saved)
        report_failure(job, &err);
}

/* The files stay those of the last stored step, but what this one left in the sandbox counts. */
static bool store_config(const struct job *job, struct error *err)
{
    struct session_step *step = job->step;
    struct session_metadata meta = step->meta;
    meta.config = step->next.config;
    meta.language = step->next.language;
    meta.is_behind = true;
    meta.expires_at_ms = unix_ms() + job->policy->sessions.ttl_ms;
    CLEANUP(session_writer_free)
    struct session_writer writer = {job->pool, &step->session, &step->parts};
    if ((step->parts.form != SESSION_FORM_VERSION &&
         !session_writer_add_files(&writer, &step->files, err)) ||
        !session_writer_commit(&writer, &meta, old_merge_base(step), err))
        return false;
    step->meta = meta;
    return true;
}

bool step_stays_live(const struct job *job)
{
    struct error err;
    job->step->stays_live = job->result->session.is_saved || store_config(job, &err);
    return job->step->stays_live;
}
