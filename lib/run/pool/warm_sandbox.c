#include "run/pool/warm_sandbox.h"

#include <stdlib.h>

#include "core/base/clock.h"
#include "core/base/tool_name.h"
#include "core/base/ulid.h"
#include "core/os/cancel.h"
#include "run/job/audit_critical.h"
#include "run/job/sandbox.h"

struct sandbox_spec sandbox_spec_copy(struct pool *pool, const struct sandbox_spec *spec)
{
    struct sandbox_spec copy = *spec;
    const struct authority *authority = &spec->authority;
    copy.tenant_id = pool_strdup(pool, spec->tenant_id);
    copy.authority = (struct authority){authority->tier, authority->runtime, authority->tenant};
    for (size_t i = 0; i < authority->grants.count; i++)
        POOL_PUSH(pool, &copy.authority.grants, authority->grants.items[i]);
    return copy;
}

struct warm_sandbox *warm_sandbox_new(const struct state *state, const struct sandbox_spec *spec)
{
    struct warm_sandbox *warm = must_malloc(sizeof *warm);
    *warm = (struct warm_sandbox){.record = {state, -1}, .began_ms = steady_ms()};
    warm->spec = sandbox_spec_copy(&warm->pool, spec);
    return warm;
}

/* With no contract to name its record, the hash of its id does. */
static bool open_record(struct warm_sandbox *warm, struct error *err)
{
    struct ulid ulid;
    if (!ulid_make(&ulid, err))
        return false;
    const char *id = pool_printf(&warm->pool, "idle_%s", ulid.text);
    const struct sha256 key = sha256_of(bytes_of(id));
    warm->result =
        result_new((struct identity){.execution_id = id, .tenant_id = warm->spec.tenant_id});
    warm->result.contract_digest = pool_printf(&warm->pool, DIGEST_PREFIX "%s", key.hex);
    const struct run_claim claim = {
        .tenant_id = warm->spec.tenant_id,
        .digest_hex = key.hex,
        .execution_id = id,
        .tool = tool_name(),
        .expires_at_ms = unix_ms() + warm->spec.room.seconds * 1000,
        .is_warm = true,
    };
    return run_record_claim(warm->record.state, &claim, &warm->record, err);
}

bool warm_sandbox_create(struct warm_sandbox *warm, struct backend *backend, struct error *err)
{
    warm->sandbox = backend->plan(backend, &warm->pool, &warm->spec, err);
    if (!warm->sandbox || !open_record(warm, err))
        return false;
    warm->sandbox->owner =
        (struct sandbox_owner){warm->record.state->id, warm->result.identity.execution_id,
                               warm->result.contract_digest, &warm->record};
    return sandbox_create(warm->sandbox, false, err);
}

static json_t *record_of(const struct sandbox *sandbox, const struct result *whose,
                         const char *event)
{
    json_t *record = result_record_head(whose, event);
    put_text(record, sandbox->backend->noun, sandbox->name);
    return record;
}

static bool audit(const struct warm_sandbox *warm, const char *event, struct pair field,
                  struct error *err)
{
    json_auto_t *record = record_of(warm->sandbox, &warm->result, event);
    put_text(record, field.name, field.value);
    return audit_append(warm->record.state, &record, 1, durability_for(warm->spec.risk), err);
}

bool warm_sandbox_advance(struct warm_sandbox *warm, int64_t *next_ms, struct error *err)
{
    enum { LOOK_MS = 1000 }; /* for the two things that bring no news */
    struct sandbox *sandbox = warm->sandbox;
    struct observation seen;
    if (steady_ms() >= warm->began_ms + INT64_C(1000) * WARM_SECONDS)
        return fail(err, REASON_EXPIRED, "no contract took it within %d s", WARM_SECONDS);
    if (cancel_is_marked(warm->record.fd))
        return fail(err, REASON_CANCELLED, "it was cancelled by sbx-reap");
    if (!sandbox->backend->advance(sandbox, &seen, err))
        return false;
    *next_ms = MIN(seen.next_ms, steady_ms() + LOOK_MS);
    if (warm->is_idle || !seen.is_ready)
        return true;
    warm->is_idle = audit(warm, "idle", (struct pair){"runtime", sandbox->runtime}, err) &&
                    run_record_set_idle(&warm->record, err);
    return warm->is_idle;
}

static void release(void *warm)
{
    pool_free(&((struct warm_sandbox *)warm)->pool);
    free(warm);
}

struct sandbox *warm_sandbox_claim(struct warm_sandbox *warm, const struct sandbox *wanted,
                                   const struct job *job, struct error *err)
{
    json_auto_t *record = record_of(warm->sandbox, job->result, "claimed");
    put_text(record, "idle_id", warm->result.identity.execution_id);
    if (!wanted->backend->assign(warm->sandbox, wanted, job, err) ||
        !job_audit(job, &record, 1, err))
        return NULL;
    run_record_discard(&warm->record);
    pool_adopt(job->pool, warm, release);
    return warm->sandbox;
}

bool warm_sandbox_destroy(struct warm_sandbox *warm, const char *why, struct error *err)
{
    bool is_done = !warm->sandbox || warm->sandbox->backend->destroy(warm->sandbox, err);
    if (is_done && warm->sandbox && warm->is_idle)
        is_done = audit(warm, "destroyed", (struct pair){"message", why}, err);
    if (is_done)
        run_record_discard(&warm->record);
    else
        run_record_close(&warm->record, SOMETHING_LEFT);
    release(warm);
    return is_done;
}
