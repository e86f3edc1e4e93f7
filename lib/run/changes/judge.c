#include "run/changes/judge.h"

#include <errno.h>
#include <string.h>

#include "core/base/media.h"
#include "core/os/fd.h"
#include "run/artifact/batch.h"
#include "run/job/scan.h"

enum { KNOWN_FINDS_MAX = 100 }; /* in one file; each costs a search of its old content */

struct judge {
    const struct job *job;
    struct change_set *set;
    bool is_workdir;
    struct judgement out;
};

const char *changes_mask_text(const struct job *job, const char *text)
{
    const struct batch batch = {job->pool, job->policy, .credentials = job->resources.secrets};
    return batch_masked(&batch, text);
}

static void record(struct judge *judge, struct change *change, bool holds, const char *cause)
{
    if (change->is_quarantined)
        return;
    struct pairs *list = holds ? &judge->out.quarantined : &judge->out.suspect;
    POOL_PUSH(judge->job->pool, list, (struct pair){change->path, cause});
    change->is_quarantined = holds;
    if (holds && change->renamed) {
        change->renamed->renamed = NULL;
        change->renamed = NULL;
    }
}

static bool holds(struct bytes text, struct bytes part)
{
    return text.len > 0 && memmem(text.data, text.len, part.data, part.len);
}

/* What the file held already is the user's, and masking it would be a change of our own. */
static bool mask_credentials(const struct job *job, struct change *change)
{
    AUTO_POOL struct pool pool = {0};
    const struct strings *secrets = &job->resources.secrets;
    struct strings new = {0};
    for (size_t i = 0; !change->renamed && i < secrets->count; i++)
        if (!holds(change->before.content, bytes_of(secrets->items[i])))
            strings_add(&pool, &new, secrets->items[i]);
    AUTO_BUF struct buf content = {0}, path = {0};
    if (new.count > 0 && change->after.content.len > 0 &&
        redact(&new, change->after.content, &content))
        change->after.content = buf_keep(&content, job->pool);
    else if (change->before.mode || !redact(secrets, bytes_of(change->path), &path))
        return false;
    if (!change->before.mode)
        change->path = changes_mask_text(job, change->path);
    return true;
}

static const char *new_secret_kind(const struct secret_table *table, const struct change *change)
{
    struct secret_search search = {table, change->after.content};
    struct secret found;
    for (int i = 0; !change->renamed && secret_search_next(&search, &found); i++)
        if (i == KNOWN_FINDS_MAX ||
            !holds(change->before.content,
                   (struct bytes){change->after.content.data + found.offset, found.len}))
            return found.kind;
    return change->before.mode ? NULL : secret_first_kind(table, bytes_of(change->path));
}

static void judge_secrets(struct judge *judge, struct change *change)
{
    const struct job *job = judge->job;
    const struct policy *policy = job->policy;
    const bool is_accepted = policy->artifacts.accepts[HAZARD_SECRET];
    if (mask_credentials(job, change)) {
        judge->out.has_masked = true;
        record(judge, change, !is_accepted,
               "it held one of the run's credentials, which is masked");
    }
    const char *kind = new_secret_kind(&policy->data_loss.table, change);
    if (!kind)
        return;
    if (policy->data_loss.output >= DATA_LOSS_REDACT)
        record(judge, change, true,
               pool_printf(job->pool, "it gained %s, which the policy's data_loss.output keeps in",
                           kind));
    else if (is_accepted || judge->is_workdir)
        record(judge, change, false, pool_printf(job->pool, "it gained %s", kind));
    else
        record(
            judge, change, true,
            pool_printf(job->pool,
                        "it gained %s; to export it, add secret to the policy's artifacts.accept",
                        kind));
}

/* The lines of a text file can be read in the patch, so it counts as source code. */
static bool heeds_hazards(const struct judge *judge, const struct change *change)
{
    return !judge->is_workdir && change_is_binary(change) &&
           !bytes_equal(change->before.content, change->after.content);
}

static bool needs_inspection(const struct judge *judge, const struct change *change)
{
    const struct artifact_policy *policy = &judge->job->policy->artifacts;
    return change->after.content.len > 0 && !change->renamed && !change->is_quarantined &&
           (policy->ceilings.has_types || policy->scanner.scans[SCANNED_ARTIFACTS] ||
            heeds_hazards(judge, change));
}

static const char *objection(const struct judge *judge, const struct artifact *verdict)
{
    const struct artifact_bounds *ceilings = &judge->job->policy->artifacts.ceilings;
    if (verdict->media_type && ceilings->has_types &&
        !media_is_among(verdict->media_type, &ceilings->types))
        return pool_printf(judge->job->pool,
                           "it is %s, which the policy's artifacts.ceilings.types lacks",
                           verdict->media_type);
    return verdict->fate == FATE_EXPORTED ? NULL : verdict->detail;
}

/* Files of one kind go through the same judge as artifacts, under a result of their own. */
static void inspect(struct judge *judge, bool with_hazards)
{
    const struct job *job = judge->job;
    struct policy policy = *job->policy;
    for (size_t i = 0; !with_hazards && i < HAZARD_COUNT; i++)
        policy.artifacts.accepts[i] = true;
    struct result verdicts = {0};
    struct batch batch = {job->pool,
                          &policy,
                          &verdicts,
                          {(const char *[]){"*/*", NULL}, 1},
                          .credentials = job->resources.secrets,
                          .delivered = job->resources.delivered,
                          .staging = job_staging(job, job->record->state)};
    struct artifact_list *list = &verdicts.artifacts;
    AUTO_POOL struct pool pool = {0};
    size_t *numbers = pool_alloc(&pool, judge->set->count, sizeof *numbers);
    for (size_t i = 0; i < judge->set->count; i++) {
        const struct change *change = &judge->set->items[i];
        if (!needs_inspection(judge, change) || heeds_hazards(judge, change) != with_hazards)
            continue;
        const struct bytes content = change->after.content;
        struct artifact file = {change->path, (int64_t)content.len, FATE_UNINSPECTED};
        AUTO_FD int fd = staged_file_create(&batch.staging, list->count);
        if (fd < 0 || !fd_write_all(fd, content.data, content.len)) {
            file.fate = FATE_STORE;
            file.detail = pool_printf(job->pool, "cannot stage it: %s", strerror(errno));
        }
        numbers[list->count] = i;
        POOL_PUSH(&pool, list, file);
    }
    if (list->count == 0)
        return;
    const struct scan scan = batch_judge(&batch);
    (void)!audit_scan(job, &scan, &(struct error){0}); /* the end record fails too, and says so */
    staging_discard(&batch.staging);
    for (size_t i = 0; i < list->count; i++) {
        struct change *change = &judge->set->items[numbers[i]];
        const char *cause = objection(judge, &list->items[i]);
        if (cause)
            record(judge, change, true, cause);
    }
}

struct judgement changes_judge(const struct job *job, struct change_set *set, bool is_workdir)
{
    struct judge judge = {job, set, is_workdir};
    const struct artifact_bounds *ceilings = &job->policy->artifacts.ceilings;
    for (size_t i = 0; i < set->count; i++) {
        struct change *change = &set->items[i];
        if (change->after.mode)
            judge_secrets(&judge, change);
        if (ceilings->has_types && ceilings->types.count == 0)
            record(&judge, change, true, "the policy's artifacts.ceilings.types lets no file out");
    }
    inspect(&judge, true);
    inspect(&judge, false);
    return judge.out;
}
