/* A holder's sandbox, and the step server in it. */
#include <poll.h>

#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"
#include "run/job/runtime_hooks.h"
#include "run/live/holder_state.h"
#include "run/live/step_connection.h"
#include "run/network/proxy.h"
#include "run/network/proxy_clients.h"
#include "sandbox/wire/layout.h"

static struct sandbox_spec spec_for(struct pool *pool, const struct policy *policy,
                                    const struct holder_message *setup)
{
    enum { MARGIN_SECONDS = 3600 };
    const struct holder_step *step = &setup->step;
    const char *tenant_id = pairs_get(&setup->texts, TEXT_TENANT);
    struct sandbox_spec spec = {
        .tenant_id = tenant_id,
        .authority = {policy->levels[step->risk].tier,
                      policy_runtime(policy, pairs_get(&setup->texts, TEXT_LANGUAGE)),
                      policy_tenant(policy, tenant_id), .policy = policy},
        .limits = step->limits,
        .risk = step->risk,
        .arch = step->arch,
        .gpus = step->gpus,
        .keeps_workspace = true,
        .is_live = true,
        .room = {step->room.file_bytes, step->room.file_count, LIVE_SECONDS + MARGIN_SECONDS},
    };
    const struct strings names = holder_texts(pool, setup, TEXT_GRANT);
    for (size_t i = 0; i < names.count; i++)
        if (policy_capability(policy, names.items[i]))
            POOL_PUSH(pool, &spec.authority.grants, *policy_capability(policy, names.items[i]));
    return spec;
}

static bool may_use_http(const struct policy *policy, const struct tenant *tenant)
{
    for (size_t i = 0; i < policy->capabilities.count; i++)
        if (policy->capabilities.items[i].kind == CAPABILITY_HTTP &&
            tenant_holds(tenant, &policy->capabilities.items[i]))
            return true;
    return false;
}

static void prepare_server(struct holder *holder, const struct holder_message *setup)
{
    struct pool *pool = holder->pool;
    struct contract *contract = pool_alloc(pool, 1, sizeof *contract);
    *contract =
        (struct contract){.is_default[LIMIT_START_TIMEOUT] = setup->step.has_default_start_timeout};
    const struct sandbox *sandbox = holder->owned->sandbox;
    const struct backend *backend = sandbox->backend;
    struct authority *authority = pool_alloc(pool, 1, sizeof *authority);
    *authority = sandbox->spec.authority;
    authority->runtime = policy_runtime(holder->policy, LANGUAGE_COMMAND);
    holder->server_result = result_new(holder->owned->result.identity);
    holder->server_result.runner_policy = holder->policy->stamp;
    holder->server_result.contract_digest = holder->owned->result.contract_digest;
    struct job *job = &holder->server;
    *job = (struct job){
        .pool = pool,
        .policy = holder->policy,
        .state_id = holder->state.id,
        .contract = contract,
        .authority = authority,
        .result = &holder->server_result,
        .cleanup_err = &holder->cleanup_err,
        .record = &holder->owned->record,
        .request = {holder->server_result.identity, LANGUAGE_COMMAND,
                    .limits = sandbox->spec.limits, .risk = sandbox->spec.risk,
                    .session = holder->session_name},
        .began_ms = steady_ms(),
        .required_runtime = pairs_get(&setup->texts, TEXT_RUNTIME),
    };
    int64_t *limits = job->request.limits.of;
    limits[LIMIT_START_TIMEOUT] = limits[LIMIT_START_TIMEOUT] ?: limits[LIMIT_WALL_CLOCK];
    limits[LIMIT_WALL_CLOCK] = 1000 * sandbox->spec.room.seconds;
    limits[LIMIT_CPU_TIME] = 0;
    strings_add(pool, &job->request.command, LAYOUT_AGENT_PATH);
    strings_add(pool, &job->request.command, STEP_SERVER_ARGUMENT);
    runtime_hooks_provide(job, sandbox->arch);
    if (holder->authority)
        provide_trust(job, proxy_authority_certificate(pool, holder->authority),
                      backend->highest_tier == TIER_LOCAL);
}

struct error *holder_ending(struct holder *holder)
{
    return holder->step.is_running ? &holder->step.result.ending : &holder->server_result.ending;
}

void holder_kill_sandbox(struct holder *holder)
{
    struct sandbox *sandbox = holder->owned->sandbox;
    if (!holder->is_dead)
        sandbox->backend->stop(sandbox);
    holder->is_dead = true;
    holder->next_ms = INT64_MAX;
}

bool holder_observe(struct holder *holder)
{
    struct sandbox *sandbox = holder->owned->sandbox;
    if (holder->is_dead) {
        holder->next_ms = INT64_MAX;
        return false;
    }
    const struct observation seen = sandbox->backend->observe(sandbox);
    holder->next_ms = seen.next_ms;
    if (seen.has_ended || holder_ending(holder)->reason != REASON_NONE)
        holder_kill_sandbox(holder);
    return holder->is_dead;
}

/* It gives up when its runner does. */
static bool await_server(struct holder *holder, int64_t deadline_ms, struct error *err)
{
    struct sandbox *sandbox = holder->owned->sandbox;
    struct pollfd fds[] = {{sandbox->events, POLLIN}, {holder->runner}};
    while (!holder_observe(holder) && !holder->server_result.started_at_ms) {
        cancel_poll(fds, LEN(fds), poll_timeout_until(MIN(holder->next_ms, deadline_ms)));
        if (fds[1].revents || cancel_cause())
            return fail(err, REASON_CANCELLED, "its first step was called off");
        if (steady_ms() >= deadline_ms) {
            error_set(holder_ending(holder), REASON_WALL_CLOCK, "it did not start in time");
            holder_kill_sandbox(holder);
            break;
        }
    }
    if (!holder->is_dead)
        return true;
    sandbox->backend->collect(sandbox);
    *err = holder->server_result.ending;
    return false;
}

static bool start_server(struct holder *holder, int64_t deadline_ms, struct error *err)
{
    struct sandbox *sandbox = holder->owned->sandbox;
    const struct backend *backend = sandbox->backend;
    int *pipes = holder->server_pipes;
    int stdio[3];
    if (!stdio_pipes_open((int *const[]){&pipes[0], &pipes[1], &pipes[2]}, stdio))
        return fail_errno(err, REASON_ISOLATION, "cannot make the step server's pipes");
    holder->is_dead = false;
    if (!backend->start(sandbox, &holder->server, stdio, err) ||
        !await_server(holder, deadline_ms, err) || !backend->end_step(sandbox, err))
        return false;
    backend->collect(sandbox);
    holder->next_ms = 0;
    return true;
}

static void warn_nobody(const char *format, ...)
{
    (void)format; /* what is left stays on record, for sbx-reap */
}

bool holder_create_sandbox(struct holder *holder, const struct holder_message *setup)
{
    struct error *err = &holder->farewell;
    const struct policy *policy = holder->policy;
    const struct sandbox_spec spec = spec_for(holder->pool, policy, setup);
    holder->owner.warn = warn_nobody;
    if (may_use_http(policy, spec.authority.tenant)) {
        holder->authority = proxy_make_authority(holder->pool, err);
        if (!holder->authority)
            return false;
    }
    holder->owned = warm_sandbox_new(&holder->owner, &spec);
    if (!warm_sandbox_plan(holder->owned, err) || !warm_sandbox_create(holder->owned, err))
        return false;
    prepare_server(holder, setup);
    struct error why = {0};
    const bool ok = start_server(holder, setup->step.start_by_ms, &why) &&
                    warm_sandbox_set_idle(holder->owned, &why) &&
                    run_record_set_session(&holder->owned->record, holder->session_name, &why);
    if (!ok)
        *err = why;
    return ok;
}
