#include "backend/pod/warm_pod.h"

#include <stdlib.h>
#include <string.h>

#include "backend/pod/status.h"
#include "core/base/clock.h"
#include "core/base/tool_name.h"
#include "core/base/ulid.h"
#include "core/os/cancel.h"

/* A tag can move and a node can be drained, so no pod waits for long. */
enum { SPARE_SECONDS = 300 };

#define SPARE_DISK_BYTES (4 * MIB)
#define SPARE_INODE_BYTES MIB /* for some 500 more files */

static struct pattern pattern_copy(struct pool *pool, const struct pattern *pattern)
{
    const struct request *request = &pattern->request;
    const struct authority *authority = &pattern->authority;
    struct pattern copy = {
        {.identity.tenant_id = pool_strdup(pool, request->identity.tenant_id),
         .limits = request->limits,
         .risk = request->risk,
         .arch = request->arch,
         .gpus = request->gpus},
        {authority->tier, authority->runtime, authority->tenant},
        pool_strdup(pool, pattern->namespace),
        pattern->shape,
        pattern->room,
    };
    for (size_t i = 0; i < authority->grants.count; i++)
        POOL_PUSH(pool, &copy.authority.grants, authority->grants.items[i]);
    return copy;
}

struct pattern pattern_of(struct pool *pool, const struct sandbox *sandbox)
{
    const struct pod_spec *spec = &sandbox->spec;
    struct pattern pattern = {sandbox->job->contract->request, *sandbox->job->authority,
                              spec->namespace, spec->shape, spec->room};
    pattern.room.sizes.disk_bytes += SPARE_DISK_BYTES;
    pattern.room.sizes.memory_bytes += SPARE_DISK_BYTES + SPARE_INODE_BYTES;
    pattern.room.seconds += INT64_C(2) * SPARE_SECONDS; /* to wait, and for a longer contract */
    return pattern_copy(pool, &pattern);
}

bool pattern_serves(const struct pattern *pattern, const struct pod_spec *spec)
{
    const struct wire_padding padding = layout_padding(pattern->room.sizes, spec->room.sizes);
    return strcmp(pattern->shape.hex, spec->shape.hex) == 0 && padding.disk_bytes >= 0 &&
           padding.other_bytes >= 0 && spec->room.seconds + SPARE_SECONDS <= pattern->room.seconds;
}

struct spare *spare_new(const struct site *site, const struct state *state,
                        const struct pattern *pattern)
{
    struct spare *spare = must_malloc(sizeof *spare);
    *spare = (struct spare){.record = {state, -1}};
    spare->pattern = pattern_copy(&spare->pool, pattern);
    spare->contract.request = spare->pattern.request;
    spare->job =
        (struct job){&spare->pool,   &spare->contract, &spare->pattern.authority, &spare->result,
                     &spare->record, state->id,        site->terms.policy};
    return spare;
}

/* With no contract to name its record, the hash of its id does. */
static bool open_record(struct spare *spare, struct error *err)
{
    struct identity *who = &spare->contract.request.identity;
    struct ulid ulid;
    if (!ulid_make(&ulid, err))
        return false;
    who->execution_id = pool_printf(&spare->pool, "idle_%s", ulid.text);
    const struct sha256 key = sha256_of(bytes_of(who->execution_id));
    spare->result = result_new(*who);
    spare->result.contract_digest = spare->contract.digest =
        pool_printf(&spare->pool, DIGEST_PREFIX "%s", key.hex);
    const struct run_claim claim = {who->tenant_id,
                                    key.hex,
                                    who->execution_id,
                                    tool_name(),
                                    unix_ms() + spare->pattern.room.seconds * 1000,
                                    .is_spare = true};
    return run_record_claim(spare->record.state, &claim, &spare->record, err);
}

bool spare_start(struct spare *spare, struct site *site, int epoll, struct error *err)
{
    if (!open_record(spare, err))
        return false;
    struct sandbox *sandbox = sandbox_plan(site, &spare->job, &spare->pattern.room, err);
    if (!sandbox)
        return false;
    spare->sandbox = sandbox;
    sandbox->is_spare = true;
    sandbox->epoll = epoll;
    sandbox->began_ms = steady_ms();
    sandbox->connection = connection_new((const int[]){-1, -1, -1});
    if (strcmp(sandbox->spec.shape.hex, spare->pattern.shape.hex) != 0)
        return fail(err, REASON_POLICY, "its pod would differ from a contract's own");
    return run_record_activate(&spare->record, &sandbox->resources, err);
}

json_t *spare_record(const struct spare *spare, const struct job *job, const char *event)
{
    const struct pod_spec *spec = &spare->sandbox->spec;
    json_t *record = result_record_head(job->result, event);
    put(record, "pod", json_sprintf("%s/%s", spec->namespace, spec->name));
    return record;
}

static bool become_idle(struct spare *spare, struct error *err)
{
    json_auto_t *record = spare_record(spare, &spare->job, "idle");
    put_text(record, "runtime", spare->sandbox->spec.image);
    return spare->is_idle =
               job_audit(&spare->job, &record, 1, err) && run_record_note_idle(&spare->record, err);
}

/* It waits for no room, and leaves the last of a quota to runs, which may be another runner's. */
static bool launch(struct spare *spare, int64_t *next_ms, struct error *err)
{
    struct sandbox *sandbox = spare->sandbox;
    const bool had_pod = sandbox->pod.uid != NULL;
    if (!launch_advance(sandbox, err))
        return false;
    if (launch_needs_room(sandbox)) {
        *err = sandbox->obstacle;
        return false;
    }
    if (!had_pod && sandbox->pod.uid && !objects_have_room_for_another(sandbox))
        return fail(err, REASON_QUOTA, "it would take the last place in the quota of namespace %s",
                    sandbox->spec.namespace);
    *next_ms = sandbox->retry_ms;
    return sandbox->connection.stage != STAGE_GREETED || become_idle(spare, err);
}

static bool stay_idle(struct sandbox *sandbox, int64_t *next_ms, struct error *err)
{
    *next_ms = connection_advance(&sandbox->connection);
    return !status_is_fatal(sandbox->seen, sandbox->is_gone, err) &&
           (sandbox->connection.stage == STAGE_GREETED ||
            fail(err, REASON_CLUSTER_UNREACHABLE, "the stream from the pod broke"));
}

bool spare_advance(struct spare *spare, int64_t *next_ms, struct error *err)
{
    struct sandbox *sandbox = spare->sandbox;
    const int64_t last_ms = sandbox->began_ms + INT64_C(1000) * SPARE_SECONDS;
    if (steady_ms() >= last_ms)
        return fail(err, REASON_EXPIRED, "no contract took it within %d s", SPARE_SECONDS);
    if (cancel_is_marked(spare->record.fd))
        return fail(err, REASON_CANCELLED, "it was cancelled by sbx-reap");
    await_change(sandbox->epoll, 0);
    objects_follow_pod(sandbox);
    if (!(spare->is_idle ? stay_idle(sandbox, next_ms, err) : launch(spare, next_ms, err)))
        return false;
    *next_ms = MIN(*next_ms, steady_ms() + WIRE_HEARTBEAT_MS);
    return true;
}

static void spare_free(void *spare)
{
    pool_free(&((struct spare *)spare)->pool);
    free(spare);
}

bool spare_retire(struct spare *spare, const char *why, struct error *err)
{
    bool is_done = !spare->sandbox || objects_release(spare->sandbox, err);
    if (is_done && spare->sandbox && spare->is_idle) {
        json_auto_t *record = spare_record(spare, &spare->job, "destroyed");
        put_text(record, "message", why);
        is_done = job_audit(&spare->job, &record, 1, err);
    }
    if (is_done)
        run_record_discard(&spare->record);
    else
        run_record_close(&spare->record, SOMETHING_LEFT);
    spare_free(spare);
    return is_done;
}

void spare_dissolve(struct spare *spare, struct pool *heir)
{
    run_record_discard(&spare->record);
    pool_adopt(heir, spare, spare_free);
}
