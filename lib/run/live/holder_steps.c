/* What a holder does for the runner of a step. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/os/fd.h"
#include "run/live/holder_state.h"
#include "run/network/proxy.h"

enum { BACKSTOP_GRACE_MS = 5000 }; /* so that the runner, which can interrupt, acts first */

/* A runner that has gone shows as the end of its connection. */
void holder_tell(const struct holder *holder, const struct holder_message *message)
{
    (void)!holder_send(holder->runner, message);
}

/* The sandbox's own grants, but for HTTP. Its proxy enforces that, so only the hosts matter here.
 */
static void describe_step(struct holder *holder, const struct holder_message *request)
{
    struct held_step *step = &holder->step;
    const struct authority *own = holder->server.authority;
    pool_free(&step->pool);
    *step = (struct held_step){
        .authority = {own->tier, own->runtime, own->tenant, .policy = own->policy}};
    struct pool *pool = &step->pool;
    for (size_t i = 0; i < own->grants.count; i++)
        if (own->grants.items[i].kind != CAPABILITY_HTTP)
            POOL_PUSH(pool, &step->authority.grants, own->grants.items[i]);
    struct capability http = {"http", CAPABILITY_HTTP};
    for (size_t i = 0; i < request->texts.count; i++)
        if (strcmp(request->texts.items[i].name, TEXT_HOST) == 0)
            strings_add(pool, &http.http.hosts, pool_strdup(pool, request->texts.items[i].value));
    if (http.http.hosts.count > 0)
        POOL_PUSH(pool, &step->authority.grants, http);

    struct identity identity = holder->server_result.identity;
    identity.execution_id = pool_strdup(pool, pairs_get(&request->texts, TEXT_EXECUTION));
    step->result = result_new(identity);
    step->job = holder->server;
    step->job.pool = pool;
    step->job.authority = &step->authority;
    step->job.result = &step->result;
    step->job.request.identity = identity;
    step->job.request.limits = request->step.limits;
    step->job.request.risk = request->step.risk;
    step->job.began_ms = steady_ms();
}

static bool check_fit(struct holder *holder, const struct holder_message *request,
                      struct error *err)
{
    struct sandbox *sandbox = holder->owned->sandbox;
    const int64_t *limits = request->step.limits.of;
    const int64_t age_ms = steady_ms() - holder->owned->began_ms;
    if (!holder->stored) /* it was made for this step */
        return true;
    if (holder->is_dead || holder_observe(holder))
        return fail(err, REASON_SESSION, "its sandbox had ended");
    if (!is_same_text(holder->stored, pairs_get(&request->texts, TEXT_STORED) ?: ""))
        return fail(err, REASON_SESSION, "its files had been changed from outside");
    if (strcmp(holder->kind.hex, request->step.kind.hex) != 0)
        return fail(err, REASON_SESSION,
                    "this step needs other mounts, another runtime or another limit on open files");
    if (age_ms + limits[LIMIT_WALL_CLOCK] > INT64_C(1000) * sandbox->spec.room.seconds)
        return fail(err, REASON_SESSION, "its sandbox would not have lasted through this step");
    return sandbox->backend->check_step(sandbox, &holder->step.job, request->step.room, err);
}

static void greet(struct holder *holder, struct pool *pool, const struct holder_message *request,
                  struct holder_message *reply)
{
    describe_step(holder, request);
    if (!check_fit(holder, request, &reply->reply.failure))
        return;
    reply->reply.host_cpus = holder->owned->sandbox->host_cpus;
    reply->fds = (struct passed_fds){{holder->server_pipes[0], holder->server_pipes[1]}, 2};
    holder_add_text(pool, reply, TEXT_AUTHORITY, holder->authority);
    /* This runner may have other cgroups than the one that started the holder. */
    struct result facts = {.enforcement = holder->owned->sandbox->enforcement};
    facts.enforcement.network = NULL;
    holder_add_findings(pool, reply, &facts);
}

static bool begin_step(struct holder *holder, const struct holder_message *request,
                       struct error *err)
{
    struct sandbox *sandbox = holder->owned->sandbox;
    struct held_step *step = &holder->step;
    const int64_t *limits = request->step.limits.of;
    describe_step(holder, request);
    /* A command could print the step's credentials, which only its runner can mask. */
    attach_server_interrupt(&holder->attach,
                            "a step of the session has begun, which ends the command");
    holder->attach.risk = MAX(holder->attach.risk, request->step.risk);
    if (request->fds.count > 0)
        step->job.resources.proxy =
            proxy_borrow(&step->pool, fd_keep(&step->pool, dup(request->fds.items[0])));
    step->deadline_ms =
        steady_ms() + limits[LIMIT_START_TIMEOUT] + limits[LIMIT_WALL_CLOCK] + BACKSTOP_GRACE_MS;
    step->result.started_at_ms = unix_ms();
    holder->is_lent = true;
    if (holder->is_dead)
        return fail(err, REASON_RUNNER_LOST, "the session's sandbox ended as the step began");
    step->is_running = true;
    return sandbox->backend->begin_step(sandbox, &step->job, request->step.room, err);
}

static void end_step(struct holder *holder, struct pool *pool, bool is_final,
                     struct holder_message *reply)
{
    struct sandbox *sandbox = holder->owned->sandbox;
    struct held_step *step = &holder->step;
    struct error *ending = holder_ending(holder);
    if (!holder_observe(holder) && !holder->is_dead &&
        (is_final || !sandbox->backend->end_step(sandbox, ending)))
        holder_kill_sandbox(holder);
    if (step->is_running)
        sandbox->backend->collect(sandbox);
    (void)holder_observe(holder); /* an OOM kill may show only now */
    step->is_running = false;

    if (holder->is_dead && ending->reason == REASON_NONE)
        error_set(ending, REASON_SIGNAL, "its sandbox was killed");
    reply->reply = (struct holder_reply){.ending = *ending,
                                         .usage = step->result.usage,
                                         .has_changes = holder->is_dead || sandbox->has_changes,
                                         .is_attached = holder->server_result.is_attached};
    holder->server_result.is_attached = false;
    holder_add_findings(pool, reply, &step->result);
}

/* The archive is checked as it is read, and written again for the runner. */
static bool pass_on(void *pipe, struct bytes data, struct error *err)
{
    return fd_write_all(*(const int *)pipe, data.data, data.len) ||
           fail_errno(err, REASON_RUNNER_LOST, "cannot pass on the workspace");
}

static bool pass_on_member(void *pipe, const struct archive_member *member, struct error *err)
{
    AUTO_BUF struct buf head = {0};
    archive_add_member(&head, member);
    return pass_on(pipe, buf_bytes(&head), err);
}

static bool export(struct holder *holder, struct pool *pool, const struct holder_message *request,
                   struct error *err)
{
    struct sandbox *sandbox = holder->owned->sandbox;
    struct export_request wanted = request->export;
    wanted.paths = holder_texts(pool, request, TEXT_GLOB);
    wanted.except = holder_texts(pool, request, TEXT_EXCEPTION);
    wanted.baseline = (struct baseline){request->export.baseline.key};
    if (request->fds.count != 1 ||
        !baseline_decode(pool, &wanted.baseline, holder_bytes(pool, request, TEXT_BASELINE)))
        return fail(err, REASON_RUNNER_LOST, "the holder did not get the whole request");
    baseline_sort(&wanted.baseline);

    int pipe = request->fds.items[0];
    struct archive_reader reader = {&wanted, {pass_on_member, pass_on, .context = &pipe}};
    if (!sandbox->backend->export(sandbox, &reader, err))
        return false;
    AUTO_BUF struct buf end = {0};
    archive_add_end(&end, reader.unlisted);
    return pass_on(&pipe, buf_bytes(&end), err);
}

void holder_learn_risk(struct holder *holder)
{
    AUTO_POOL struct pool pool = {0};
    struct session_view view;
    struct error err;
    if (session_view(&pool, &holder->session, &view, &err))
        holder->attach.risk = MAX(holder->attach.risk, view.meta.config.risk);
}

static bool attach(struct holder *holder, struct pool *pool, struct holder_message *reply,
                   struct error *err)
{
    struct sandbox *sandbox = holder->owned->sandbox;
    holder_learn_risk(holder);
    const char *why = attach_why_only_output(holder->server.policy, holder->attach.risk);
    if (why || holder->is_dead)
        return fail(err, REASON_SESSION, "%s", why ?: "the session's sandbox has ended");
    const int fd = fd_keep(pool, sandbox->backend->attach(sandbox, err));
    reply->fds = (struct passed_fds){{fd}, fd >= 0};
    return fd >= 0;
}

static bool mark_stored(struct holder *holder, struct error *err)
{
    struct sandbox *sandbox = holder->owned->sandbox;
    return holder->is_dead || sandbox->backend->mark_stored(sandbox, err);
}

static void release(struct holder *holder, const struct holder_message *request)
{
    struct error err;
    if (request->release.is_stored && !mark_stored(holder, &err))
        holder->farewell = err;
    free(holder->stored);
    const char *stored = pairs_get(&request->texts, TEXT_STORED) ?: "";
    holder->stored = memcpy(must_malloc(strlen(stored) + 1), stored, strlen(stored) + 1);
    holder->idle_since_ms = steady_ms();
    holder->idle_until_ms = holder->idle_since_ms + request->release.idle_ms;
    holder->is_lent = false;
    pool_free(&holder->step.pool);
}

void holder_answer(struct holder *holder, struct pool *pool, const struct holder_message *request)
{
    struct holder_message reply = {HOLDER_REPLY};
    struct error why = {0}; /* a failure that is put up with must not reach the runner */
    bool ok = true;
    holder->next_ms = 0; /* a call on the back end may take news of its sandbox */
    switch (request->type) {
    case HOLDER_HELLO:
        greet(holder, pool, request, &reply);
        break;
    case HOLDER_BEGIN:
        ok = begin_step(holder, request, &why);
        break;
    case HOLDER_MARK:
        ok = mark_stored(holder, &why);
        break;
    case HOLDER_END_STEP:
        end_step(holder, pool, request->is_final, &reply);
        break;
    case HOLDER_EXPORT:
        ok = export(holder, pool, request, &why);
        break;
    case HOLDER_ATTACH:
        ok = attach(holder, pool, &reply, &why);
        break;
    case HOLDER_RELEASE:
        release(holder, request);
        return;
    default:
        error_set(&holder->farewell, REASON_SESSION, "%s",
                  holder->is_lent ? "a step did not leave it usable" : "it was asked to end");
        return;
    }
    if (!ok)
        reply.reply.failure = why;
    holder_tell(holder, &reply);
}
