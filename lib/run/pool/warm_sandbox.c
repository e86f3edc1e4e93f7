#include "run/pool/warm_sandbox.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "contract/policy/watch.h"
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
    copy.authority = (struct authority){authority->tier, authority->runtime, authority->tenant,
                                        .policy = policy_hold(pool, authority->policy)};
    for (size_t i = 0; i < authority->grants.count; i++)
        POOL_PUSH(pool, &copy.authority.grants, authority->grants.items[i]);
    return copy;
}

bool sandbox_spec_is_under(const struct sandbox_spec *spec, const struct sha256 *policy)
{
    return strcmp(spec->authority.policy->stamp.sha256.hex, policy->hex) == 0;
}

struct warm_sandbox *warm_sandbox_new(const struct warm_pool_options *options,
                                      const struct sandbox_spec *spec)
{
    struct warm_sandbox *warm = must_malloc(sizeof *warm);
    *warm = (struct warm_sandbox){options, .record = {options->state, -1}, .began_ms = steady_ms()};
    warm->spec = sandbox_spec_copy(&warm->pool, spec);
    return warm;
}

static int64_t lifetime_seconds(const struct warm_sandbox *warm)
{
    return warm->spec.is_template ? TEMPLATE_SECONDS : WARM_SECONDS;
}

/* With no contract to name its record, the hash of its id does. */
static bool open_record(struct warm_sandbox *warm, struct error *err)
{
    struct ulid ulid;
    if (!ulid_make(&ulid, err))
        return false;
    const char *prefix = warm->spec.is_template ? "template" : warm->spec.is_live ? "live" : "idle";
    const char *id = pool_printf(&warm->pool, "%s_%s", prefix, ulid.text);
    const struct sha256 key = sha256_of(bytes_of(id));
    warm->result =
        result_new((struct identity){.execution_id = id, .tenant_id = warm->spec.tenant_id});
    warm->result.runner_policy = warm->spec.authority.policy->stamp;
    warm->result.contract_digest = pool_printf(&warm->pool, DIGEST_PREFIX "%s", key.hex);
    const struct run_claim claim = {
        .tenant_id = warm->spec.tenant_id,
        .digest_hex = key.hex,
        .execution_id = id,
        .tool = tool_name(),
        .expires_at_ms = unix_ms() + MAX(warm->spec.room.seconds, lifetime_seconds(warm)) * 1000,
        .is_warm = true,
    };
    return run_record_claim(warm->record.state, &claim, &warm->record, err);
}

bool warm_sandbox_plan(struct warm_sandbox *warm, struct error *err)
{
    struct backend *backend = warm->options->backend;
    warm->sandbox = backend->plan(backend, &warm->pool, &warm->spec, err);
    if (!warm->sandbox)
        return false;
    warm->sandbox->is_warm = !warm->spec.is_live;
    if (backend->classify && warm->sandbox->is_warm)
        backend->classify(warm->sandbox);
    return true;
}

bool warm_sandbox_create(struct warm_sandbox *warm, struct error *err)
{
    warm->is_created = true;
    if (!open_record(warm, err))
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

bool warm_sandbox_set_idle(struct warm_sandbox *warm, struct error *err)
{
    warm->is_idle = audit(warm, "idle", (struct pair){"runtime", warm->sandbox->runtime}, err) &&
                    run_record_set_idle(&warm->record, err);
    return warm->is_idle;
}

static bool check_template(const struct sandbox *sandbox, struct error *err)
{
    return !sandbox->template || sandbox->backend->check_template(sandbox->template, err);
}

bool warm_sandbox_observe(struct warm_sandbox *warm, int64_t *next_ms, struct error *err)
{
    enum { LOOK_MS = 1000 }; /* for the things that bring no news */
    struct sandbox *sandbox = warm->sandbox;
    struct observation seen;
    if (steady_ms() >= warm->began_ms + 1000 * lifetime_seconds(warm))
        return warm->spec.is_template
                   ? fail(err, REASON_EXPIRED, "it is %d s old", TEMPLATE_SECONDS)
                   : fail(err, REASON_EXPIRED, "no contract took it within %d s", WARM_SECONDS);
    if (cancel_is_marked(warm->record.fd))
        return fail(err, REASON_CANCELLED, "it was cancelled by sbx-reap");
    if (!check_template(sandbox, err) || !sandbox->backend->advance(sandbox, &seen, err))
        return false;
    *next_ms = MIN(seen.next_ms, steady_ms() + LOOK_MS);
    warm->is_ready = seen.is_ready;
    return true;
}

bool warm_sandbox_advance(struct warm_sandbox *warm, int64_t *next_ms, struct error *err)
{
    return warm_sandbox_observe(warm, next_ms, err) &&
           (warm->is_idle || !warm->is_ready || warm_sandbox_set_idle(warm, err));
}

static void release(void *warm)
{
    run_record_discard(&((struct warm_sandbox *)warm)->record);
    pool_free(&((struct warm_sandbox *)warm)->pool);
    free(warm);
}

/* A probe is no run, so the log knows only that the sandbox has gone. */
static bool audit_claim(const struct warm_sandbox *warm, const struct job *job, struct error *err)
{
    if (!job->record)
        return audit(warm, "destroyed", (struct pair){"message", "--check has taken it"}, err);
    json_auto_t *record = record_of(warm->sandbox, job->result, "claimed");
    put_text(record, "idle_id", warm->result.identity.execution_id);
    return job_audit(job, &record, 1, err);
}

struct sandbox *warm_sandbox_claim(struct warm_sandbox *warm, const struct sandbox *wanted,
                                   const struct job *job, struct error *err)
{
    if (!check_template(warm->sandbox, err) ||
        !wanted->backend->assign(warm->sandbox, wanted, job, err) || !audit_claim(warm, job, err))
        return NULL;
    warm->sandbox->idle_record = &warm->record;
    pool_adopt(job->pool, warm, release);
    return warm->sandbox;
}

void warm_sandbox_destroy(struct warm_sandbox *warm, const char *why)
{
    const struct backend *backend = warm->options->backend;
    struct error err;
    if ((!warm->is_created || backend->destroy(warm->sandbox, &err)) &&
        (!warm->is_idle || audit(warm, "destroyed", (struct pair){"message", why}, &err))) {
        run_record_discard(&warm->record);
    } else {
        run_record_close(&warm->record, SOMETHING_LEFT);
        warm->options->warn("a warm %s is left to sbx-reap: %s", backend->noun, err.message);
    }
    release(warm);
}

void warm_await_news(pthread_mutex_t *lock, int wake, int events, int64_t until_ms)
{
    struct pollfd fds[] = {{wake, POLLIN}, {events, POLLIN}};
    pthread_mutex_unlock(lock);
    (void)poll(fds, LEN(fds), poll_timeout_until(until_ms));
    if (fds[0].revents)
        (void)eventfd_read(wake, &(eventfd_t){0});
    pthread_mutex_lock(lock);
}
