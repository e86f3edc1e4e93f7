#include "run/lifecycle/artifacts.h"

#include <string.h>

#include "core/base/clock.h"
#include "core/os/fd.h"
#include "run/artifact/store.h"
#include "run/job/scan.h"

struct exports {
    struct artifact_options options;
    struct export_request selection;
    struct batch batch;
    struct unlisted unlisted;
};

bool artifacts_plan(struct job *job, const struct artifact_options *options,
                    const struct state *state, struct error *err)
{
    const struct request *request = &job->request;
    struct artifact_rules rules = request->artifacts;
    if (rules.paths.count == 0 || !state->id) /* without a state directory, the claim fails next */
        return true;
    if (!artifact_rules_settle(job->pool, job->policy, &rules, err) ||
        (options->dir && !store_check(state, options->dir, request->identity.tenant_id, err)))
        return false;
    job->exports = pool_alloc(job->pool, 1, sizeof *job->exports);
    *job->exports = (struct exports){
        *options,
        {.paths = rules.paths,
         .max_bytes = rules.max_bytes,
         .max_count = rules.max_count + OVERFLOW_COUNT_MAX,
         .select = rules.select},
        {job->pool, job->policy, job->result, rules.types, rules.max_count,
         .staging = job_staging(job, state)},
    };
    return true;
}

static void deny(const struct job *job, const char *detail, const char *field)
{
    POOL_PUSH(job->pool, &job->result->denials, (struct denial){"artifacts", detail, field});
}

/* By now the job's files include its session's and its packages. */
static bool exclude_given_files(const struct job *job, struct export_request *selection,
                                struct error *err)
{
    const struct request *request = &job->request;
    const struct files *inputs = &job->contract->request.inputs; /* a live job may have fewer */
    for (size_t i = 0; i < inputs->count; i++)
        strings_add(job->pool, &selection->except, inputs->items[i].path);
    strings_sort(&selection->except);
    if (!export_wants_changes(selection))
        return true;
    selection->only_changes = request->is_live;
    const struct files given = files_concat(job->pool, &request->files, &request->inputs);
    selection->baseline = baseline_new(job->pool, given);
    return selection->baseline.key || fail_errno(err, REASON_ISOLATION, "cannot get random bytes");
}

void artifacts_gather(struct sandbox *sandbox, const struct job *job, bool has_patch)
{
    struct exports *exports = job->exports;
    struct error err;
    if (!exports || !job->result->started_at_ms)
        return;
    exports->batch.credentials = job->resources.secrets;
    exports->batch.delivered = job->resources.delivered;
    struct archive_reader reader = {&exports->selection, intake_begin(&exports->batch)};
    if (job->request.is_live && !sandbox->has_changes && export_wants_changes(reader.request)) {
        reader.is_done = true;
    } else if (!exclude_given_files(job, &exports->selection, &err) ||
               !sandbox->backend->export(sandbox, &reader, &err)) {
        job->result->artifacts.trouble =
            pool_printf(job->pool, "not all artifacts could be collected: %s", err.message);
        deny(job, job->result->artifacts.trouble, "artifacts");
    }
    intake_end(&exports->batch);
    exports->unlisted = reader.unlisted;
    job->result->artifacts.left_behind.count += MIN(reader.unlisted.left_behind, INT32_MAX);
    if (exports->selection.select == SELECT_CHANGED && reader.is_done && reader.unlisted.count == 0)
        batch_warn_of_unmatched(&exports->batch, &exports->selection.paths);
    if (has_patch)
        memset(&job->result->artifacts.left_behind, 0, sizeof job->result->artifacts.left_behind);
    else if (exports->selection.select == SELECT_OUTPUTS &&
             !job->request.session) /* a session keeps them */
        batch_warn_of_left_behind(&exports->batch);
}

struct baseline artifacts_baseline(const struct job *job)
{
    return job->exports ? job->exports->selection.baseline : (struct baseline){0};
}

/* A record for each, so that none nears AUDIT_RECORD_MAX. */
static bool audit_artifacts(const struct job *job, struct error *err)
{
    enum { AT_ONCE = 256 };
    const struct artifact_list *list = &job->result->artifacts;
    for (size_t done = 0; done < list->count;) {
        AUTO_POOL struct pool pool = {0};
        json_t *records[AT_ONCE];
        size_t count = 0;
        for (; count < AT_ONCE && done < list->count; count++, done++) {
            records[count] = doc_keep(&pool, result_record_head(job->result, "artifact"));
            provenance_put_origin(records[count], job->result);
            artifact_put_facts(put_object(records[count], "artifact"), &list->items[done]);
        }
        if (!job_audit(job, records, count, err))
            return false;
    }
    return true;
}

static void inline_contents(const struct job *job)
{
    const struct artifact_list *list = &job->result->artifacts;
    int64_t room = job->policy->artifacts.max_inline_bytes;
    size_t left_out = 0;
    for (size_t i = 0; i < list->count; i++) {
        struct artifact *artifact = &list->items[i];
        if (artifact->fate != FATE_EXPORTED)
            continue;
        AUTO_FD int fd =
            artifact->size <= room ? staged_file_open(&job->exports->batch.staging, i) : -1;
        AUTO_BUF struct buf content = {0};
        if (fd >= 0 && fd_read_all(fd, (size_t)artifact->size, &content)) {
            room -= artifact->size;
            artifact->content = content.len > 0 ? buf_keep(&content, job->pool) : bytes_of("");
        } else {
            artifact->detail = "it is too large to be in the result too";
            left_out++;
        }
    }
    if (left_out > 0)
        deny(
            job,
            pool_printf(job->pool, "%zu of the exported files did not fit in the result", left_out),
            "artifacts.max_inline_bytes");
}

void artifacts_deliver(const struct job *job)
{
    struct exports *exports = job->exports;
    if (!exports || job->result->artifacts.count == 0)
        return;
    const int64_t began_ms = steady_ms();
    const struct scan scan = batch_judge(&exports->batch);
    struct store store;
    struct error err;
    (void)!audit_scan(job, &scan, &err); /* if the log has failed, the next record says so */
    /* No record, no export. */
    if (!store_prepare(&exports->batch, exports->options.dir, &store, &err) ||
        !audit_artifacts(job, &err) || !store_publish(&store, &err)) {
        store_abandon(&store, &err);
        (void)!audit_artifacts(job, &err);
    }
    batch_deny(&exports->batch, exports->unlisted);
    if (exports->options.inlines)
        inline_contents(job);
    staging_discard(&exports->batch.staging);
    job->result->timings.collect_ms += steady_ms() - began_ms;
}
