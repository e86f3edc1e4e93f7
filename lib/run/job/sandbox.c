#include "run/job/sandbox.h"

#include "run/job/process.h"

static void add_file(struct sandbox_room *room, struct bytes content)
{
    room->file_bytes += ((int64_t)content.len + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
    room->file_count++;
}

/* The runner keeps the time. The seconds are for when it has failed to. */
static struct sandbox_room room_for(const struct request *request,
                                    const struct run_resources *resources)
{
    enum { MARGIN_SECONDS = 60 };
    const struct files *const lists[] = {&request->files, &request->inputs, &resources->home_files};
    struct sandbox_room room = {0};
    for (size_t i = 0; i < LEN(lists); i++)
        for (size_t at = 0; at < lists[i]->count; at++)
            add_file(&room, lists[i]->items[at].content);
    if (resources->stdin_file.len > 0)
        add_file(&room, resources->stdin_file);

    const int64_t *of = request->limits.of;
    int64_t export_bytes = request->artifacts.max_bytes;
    if (request->session)
        export_bytes += room.file_bytes + of[LIMIT_WORKSPACE_BYTES];
    const int64_t seconds = (of[LIMIT_START_TIMEOUT] + of[LIMIT_WALL_CLOCK] + 999) / 1000 +
                            export_bytes / EXPORT_SLOWEST_BYTES_PER_SECOND + MARGIN_SECONDS;
    room.seconds = MIN(seconds, INT32_MAX / 2);
    return room;
}

struct sandbox_spec sandbox_spec_for(const struct request *request,
                                     const struct authority *authority)
{
    static const struct run_resources none;
    return (struct sandbox_spec){
        .tenant_id = request->identity.tenant_id,
        .authority = *authority,
        .limits = request->limits,
        .risk = request->risk,
        .arch = request->arch,
        .gpus = request->gpus,
        .keeps_workspace = request->session != NULL,
        .is_live = request->is_live,
        .room = room_for(request, &none),
    };
}

struct sandbox_room sandbox_room_for(const struct job *job, const struct files *more)
{
    struct sandbox_room room = room_for(&job->request, &job->resources);
    for (size_t i = 0; i < more->count; i++)
        add_file(&room, more->items[i].content);
    return room;
}

static void pass_on_warnings(const struct sandbox *sandbox, const struct job *job)
{
    for (size_t i = 0; i < sandbox->warnings.count; i++)
        job_warn(job, sandbox->warnings.items[i]);
}

struct sandbox *sandbox_plan(struct backend *backend, const struct job *job)
{
    struct result *result = job->result;
    struct sandbox_spec spec = sandbox_spec_for(&job->request, job->authority);
    spec.has_terminal = job->resources.has_terminal;
    struct sandbox *sandbox = backend->plan(backend, job->pool, &spec, &result->ending);
    if (!sandbox)
        return NULL;
    result->runtime = sandbox->runtime ?: process_arguments(job, NULL).items[0];
    result->enforcement = sandbox->enforcement;
    pass_on_warnings(sandbox, job);
    return sandbox;
}

void sandbox_fit(struct sandbox *sandbox, const struct job *job)
{
    sandbox->owner = (struct sandbox_owner){job->state_id, job->request.identity.execution_id,
                                            job->contract->digest, job->record};
    sandbox->spec.limits = job->request.limits;
    sandbox->spec.package_view = job->resources.package_view;
    sandbox->spec.room = room_for(&job->request, &job->resources);
    sandbox->spec.room.seconds += (job->keep_ms + 999) / 1000;
}

bool sandbox_create(struct sandbox *sandbox, bool is_synced, struct error *err)
{
    const struct run_record *record = sandbox->owner.record;
    if (record && sandbox->resources.count > 0) {
        if (!run_record_activate(record, &sandbox->resources, err) ||
            (is_synced && !run_record_sync(record, err)))
            return false;
    }
    return sandbox->backend->create(sandbox, err);
}

void sandbox_destroy(struct sandbox *sandbox, const struct job *job)
{
    pass_on_warnings(sandbox, job);
    job->result->is_cleanup_pending |= !sandbox->backend->destroy(sandbox, job->cleanup_err);
}
