/* A file for --get. It is staged and judged as an artifact is, in a thread of its own, since the
 * run's must keep its limits meanwhile. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

#include "contract/request/artifact_rules.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/base/ulid.h"
#include "core/base/units.h"
#include "core/os/fd.h"
#include "run/artifact/batch.h"
#include "run/attach/attachment.h"
#include "run/job/scan.h"

struct fetched_file {
    struct job job; /* the run's, but with this result */
    struct result result;
    struct batch batch;
    struct archive_sink sink;
    struct archive_member member;
    int64_t max_bytes;

    pthread_t thread;
    int done; /* an eventfd */
    atomic_bool is_done;
    struct buf content;
    const char *refusal;
};

/* The contract's types and bounds, or the policy's defaults if it exports nothing. */
static bool settle_rules(struct attachment *attachment, struct artifact_rules *rules,
                         struct error *err)
{
    const struct job *job = attachment->server->job;
    const bool has_own = job->request.artifacts.paths.count > 0;
    *rules = has_own ? job->request.artifacts : (struct artifact_rules){0};
    return artifact_rules_settle(&attachment->pool, job->policy, rules, err);
}

static const char *path_in_workspace(const char *path, const struct sandbox *sandbox)
{
    const char *top = sandbox->workdir ? sandbox->workdir->overlays.items[0].path : JAIL_WORKSPACE;
    path = path_beneath(path, top) ?: path;
    while (starts_with(path, "./"))
        path += 1 + strspn(path + 1, "/");
    return *path ? path : ".";
}

bool get_begin(struct attachment *attachment, const struct sandbox *sandbox, struct error *err)
{
    struct pool *pool = &attachment->pool;
    const struct job *job = attachment->server->job;
    const char **path = &attachment->request.words.items[0];
    struct artifact_rules rules;
    struct ulid ulid;
    if (!settle_rules(attachment, &rules, err) || !ulid_make(&ulid, err))
        return false;
    *path = path_in_workspace(*path, sandbox);
    /* Not under the run's key, where its own artifacts are staged. */
    const struct run_key key =
        run_key_of(job->result->identity.tenant_id, sha256_of(bytes_of(ulid.text)).hex);

    struct fetched_file *file = attachment->file = pool_alloc(pool, 1, sizeof *file);
    *file = (struct fetched_file){*job, *job->result, .member = {ENTRY_FILE, .path = *path},
                                  rules.max_bytes, .done = -1};
    file->job.pool = pool;
    file->job.result = &file->result;
    file->result.artifacts = (struct artifact_list){0};
    file->batch = (struct batch){pool,
                                 job->policy,
                                 &file->result,
                                 rules.types,
                                 1,
                                 job->resources.secrets,
                                 job->resources.delivered,
                                 {job->record->state, pool_strdup(pool, key.text), -1}};
    file->sink = intake_begin(&file->batch);
    return file->sink.begin(file->sink.context, &file->member, err);
}

void get_add(struct attachment *attachment, struct bytes data)
{
    struct fetched_file *file = attachment->file;
    struct error err;
    file->member.size += (int64_t)data.len;
    if (file->member.size > file->max_bytes)
        error_set(&err, REASON_POLICY, "%.256s is larger than the run's artifacts.max_bytes of %s",
                  file->member.path, size_format_rounded(file->max_bytes).text);
    if (file->member.size > file->max_bytes || !file->sink.add(file->sink.context, data, &err))
        attachment_end(attachment, ATTACH_EXIT_SBX, err.message);
}

/* No record, no export. */
static bool judge(struct fetched_file *file, struct error *err)
{
    const struct artifact *artifact = file->result.artifacts.items;
    const struct scan scan = batch_judge(&file->batch);
    json_auto_t *record = result_record_head(&file->result, "attach");
    put_text(record, "action", "inspect");
    artifact_put_facts(put_object(record, "artifact"), artifact);
    if (!audit_scan(&file->job, &scan, err) || !job_audit(&file->job, &record, 1, err))
        return false;
    if (artifact->fate != FATE_EXPORTED)
        return fail(err, REASON_POLICY, "%.256s is not handed over: %.700s", artifact->path,
                    artifact->detail ?: "it could not be inspected");
    AUTO_FD int fd = staged_file_open(&file->batch.staging, 0);
    return (fd >= 0 && fd_read_all(fd, (size_t)artifact->size, &file->content)) ||
           fail_errno(err, REASON_STATE, "cannot read the staged copy");
}

static void *inspect(void *file_pointer)
{
    struct fetched_file *file = file_pointer;
    struct error err;
    if (!judge(file, &err))
        file->refusal = pool_strdup(file->batch.pool, err.message);
    file->is_done = true;
    (void)eventfd_write(file->done, 1);
    return NULL;
}

void get_inspect(struct attachment *attachment)
{
    struct fetched_file *file = attachment->file;
    struct error err = {REASON_ISOLATION, "the runner has too few threads or descriptors"};
    file->result.artifacts.items[0].size = file->member.size;
    file->done = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (file->sink.finish(file->sink.context, &file->member, &err) &&
        attachment_watch(attachment, file->done) &&
        pthread_create(&file->thread, NULL, inspect, file) == 0)
        attachment->stage = ATTACHMENT_INSPECTING;
    else
        attachment_end(attachment, ATTACH_EXIT_SBX, err.message);
}

void get_deliver(struct attachment *attachment, bool waits)
{
    struct fetched_file *file = attachment->file;
    if (!waits && !file->is_done)
        return;
    pthread_join(file->thread, NULL);
    if (!file->refusal)
        attach_put_stream(&attachment->client.outbox, ATTACH_STDOUT, buf_bytes(&file->content));
    buf_free(&file->content);
    attachment_end(attachment, file->refusal ? ATTACH_EXIT_SBX : 0, file->refusal);
}

void get_free(struct attachment *attachment)
{
    struct fetched_file *file = attachment->file;
    if (!file)
        return;
    intake_end(&file->batch);
    staging_discard(&file->batch.staging);
    fd_close(&file->done);
}
