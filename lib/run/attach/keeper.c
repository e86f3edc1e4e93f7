#include "run/attach/keeper.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "core/os/drain.h"
#include "run/job/sandbox.h"
#include "state/slot.h"

struct kept_sandbox {
    struct kept_sandbox *next;
    struct keeper *keeper;
    pthread_t thread;
    atomic_bool is_gone;

    struct pool pool;
    struct pool run_pool; /* which holds the sandbox, and what the copies below point to */
    struct sandbox *sandbox;
    struct contract contract;
    struct authority authority;
    struct result result;
    struct error cleanup_err;
    struct run_record record;
    struct job job;
    struct tenant_slot slot;
    struct attach_server server;
    int64_t until_ms; /* on the steady clock */
};

/* A live sandbox stays anyway. */
void keeper_plan(const struct keeper *keeper, struct job *job)
{
    if (keeper && !job->request.is_live && !attach_why_only_output(job->policy, job->request.risk))
        job->keep_ms = keeper->keep_ms;
}

static void tell_not_kept(const struct job *job, const char *why)
{
    job_warn(job, pool_printf(job->pool, "the sandbox is not kept: %s", why));
}

bool keeper_wants(const struct keeper *keeper, const struct job *job)
{
    const enum status status = result_status(job->result);
    if (!keeper || !job->result->started_at_ms || job->request.is_live ||
        (status != STATUS_FAILED && status != STATUS_KILLED))
        return false;
    if (!job->keep_ms)
        tell_not_kept(job, attach_why_only_output(job->policy, job->request.risk));
    return job->keep_ms > 0;
}

/* The lock is that of a tenant's max_concurrent, under a name that no tenant has. */
static bool take_slot(const struct job *job, struct tenant_slot *slot, struct error *err)
{
    bool is_taken;
    const char *name = pool_printf(job->pool, "kept\n%s", job->request.identity.tenant_id);
    return tenant_slot_try(job->record->state, name, KEPT_MAX, slot, &is_taken, err) &&
           (is_taken ||
            fail(err, REASON_QUOTA,
                 "the tenant has %d kept already; end one with sbx-reap --cancel", KEPT_MAX));
}

static void copy_job(struct kept_sandbox *kept, const struct job *job)
{
    kept->contract = *job->contract;
    kept->authority = *job->authority;
    kept->result = *job->result;
    kept->job = (struct job){&kept->pool,
                             job->policy,
                             job->state_id,
                             &kept->contract,
                             &kept->authority,
                             &kept->result,
                             &kept->cleanup_err,
                             &kept->record,
                             .request = job->request,
                             .began_ms = job->began_ms,
                             .keep_ms = job->keep_ms};
    kept->job.resources.secrets = job->resources.secrets;
    kept->job.resources.delivered = job->resources.delivered;
}

struct kept_sandbox *keeper_take(struct keeper *keeper, struct sandbox *sandbox,
                                 const struct job *job, struct attach_server *server)
{
    struct kept_sandbox *kept = must_malloc(sizeof *kept);
    *kept = (struct kept_sandbox){.keeper = keeper,
                                  .sandbox = sandbox,
                                  .slot = {-1},
                                  .record = *job->record,
                                  .until_ms = steady_ms() + job->keep_ms};
    copy_job(kept, job);
    struct error err = {REASON_CREDENTIAL, "a part of the run's clean-up has failed"};
    if (job->result->is_cleanup_pending || !take_slot(job, &kept->slot, &err) ||
        !(sandbox->backend->keep(sandbox, &kept->job) ||
          fail(&err, REASON_RUNNER_LOST, "it ended with its program"))) {
        tell_not_kept(job, err.message);
        tenant_slot_release(&kept->slot);
        free(kept);
        return NULL;
    }
    job->result->kept_until_ms = unix_ms() + job->keep_ms;
    attach_server_open(&kept->server, &kept->job, TARGET_KEPT);
    attach_server_inherit(&kept->server, server);
    return kept;
}

/* Not cancel_poll, to which a reader that has had all results and left would be a cancellation. */
static void serve(struct kept_sandbox *kept)
{
    struct sandbox *sandbox = kept->sandbox;
    struct tap *tap = &kept->server.tap;
    while (steady_ms() < kept->until_ms && !cancel_cause() && !drain_has_begun() &&
           !cancel_is_marked(kept->record.fd)) {
        tap->serve(tap, sandbox);
        const struct observation seen = sandbox->backend->observe(sandbox);
        if (seen.has_ended)
            return;
        struct pollfd fds[] = {{sandbox->events, POLLIN}, {tap->events, POLLIN}};
        (void)poll(fds, LEN(fds),
                   poll_timeout_until(MIN(MIN(seen.next_ms, tap->next_ms), kept->until_ms)));
    }
}

static void destroy(struct kept_sandbox *kept)
{
    struct result *result = &kept->result;
    attach_server_close(&kept->server);
    sandbox_destroy(kept->sandbox, &kept->job);
    json_auto_t *cleanup = result_cleanup_record(result, &kept->cleanup_err);
    const bool is_logged = job_audit(&kept->job, &cleanup, 1, &kept->cleanup_err);
    tenant_slot_release(&kept->slot);
    run_record_close(&kept->record,
                     is_logged && !result->is_cleanup_pending ? NOTHING_LEFT : SOMETHING_LEFT);
    pool_free(&kept->pool);
    pool_free(&kept->run_pool);
    kept->is_gone = true;
}

static void *keep(void *kept)
{
    serve(kept);
    destroy(kept);
    return NULL;
}

static void join(struct keeper *keeper, bool waits)
{
    for (struct kept_sandbox **at = &keeper->first; *at;) {
        struct kept_sandbox *kept = *at;
        if (!waits && !kept->is_gone) {
            at = &kept->next;
            continue;
        }
        pthread_join(kept->thread, NULL);
        *at = kept->next;
        free(kept);
    }
}

void kept_sandbox_start(struct kept_sandbox *kept, const struct job *job, struct run_record *record)
{
    struct keeper *keeper = kept->keeper;
    kept->result = *job->result;
    kept->run_pool = *job->pool;
    *job->pool = (struct pool){0};
    record->fd = -1;
    kept->sandbox->pool = &kept->pool;
    kept->sandbox->owner.record = &kept->record;
    if (!run_record_set_kept(&kept->record, &kept->cleanup_err) ||
        pthread_create(&kept->thread, NULL, keep, kept) != 0) {
        destroy(kept);
        free(kept);
        return;
    }
    pthread_mutex_lock(&keeper->lock);
    join(keeper, false);
    kept->next = keeper->first;
    keeper->first = kept;
    pthread_mutex_unlock(&keeper->lock);
}

bool keeper_is_busy(struct keeper *keeper)
{
    join(keeper, false);
    return keeper->first != NULL;
}

void keeper_wait(struct keeper *keeper)
{
    join(keeper, true);
}
