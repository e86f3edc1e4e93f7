/* How a runner finds a session's holder, or starts one. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"
#include "core/os/spawn.h"
#include "run/job/ending.h"
#include "run/job/sandbox.h"
#include "run/live/holder.h"
#include "run/live/live_link.h"
#include "run/network/proxy.h"
#include "run/network/proxy_clients.h"
#include "run/session/live_socket.h"

/* A hello waits too, for the holder to finish with the step before. */
enum { REPLY_WAIT_MS = 60000, CAUSE_WAIT_MS = 3000 };

struct holder_message live_describe_step(const struct live_link *link,
                                         enum holder_message_type type)
{
    const struct job *job = link->job;
    const struct request *request = &job->request;
    struct holder_message message = {type, .step = {request->limits, request->risk, request->arch,
                                                    request->gpus, link->planned->kind,
                                                    sandbox_room_for(job, &link->stored)}};
    holder_add_text(job->pool, &message, TEXT_EXECUTION, request->identity.execution_id);
    holder_add_text(job->pool, &message, TEXT_STORED, link->session.last_stored);
    for (size_t i = 0; i < job->authority->grants.count; i++)
        if (job->authority->grants.items[i].kind == CAPABILITY_HTTP)
            holder_add_texts(job->pool, &message, TEXT_HOST,
                             &job->authority->grants.items[i].http.hosts);
    return message;
}

bool live_hear_holder(struct live_link *link, struct holder_message *out)
{
    if (link->holder < 0 || !holder_receive(link->job->pool, link->holder, out))
        return false;
    if (out->type == HOLDER_NONE)
        fd_close(&link->holder);
    if (out->type == HOLDER_USAGE)
        link->job->result->usage.cpu_ms = out->reply.usage.cpu_ms;
    link->has_ended |= out->type == HOLDER_NONE || out->type == HOLDER_ENDED;
    return true;
}

/* False, with no error, if the deadline or a cancellation that it heeds comes first. */
static bool await_reply(struct live_link *link, int64_t deadline_ms, bool heeds_cancellation,
                        struct holder_message *reply)
{
    while (link->holder >= 0 && steady_ms() < deadline_ms &&
           !(heeds_cancellation && cancel_cause())) {
        struct pollfd holder = {link->holder, POLLIN};
        if (heeds_cancellation)
            cancel_poll(&holder, 1, poll_timeout_until(deadline_ms));
        else
            (void)poll(&holder, 1, poll_timeout_until(deadline_ms));
        if (live_hear_holder(link, reply) && reply->type == HOLDER_REPLY)
            return true;
    }
    return false;
}

static bool check_reply(const struct holder_message *reply, struct error *err)
{
    if (reply->reply.failure.reason != REASON_NONE)
        *err = reply->reply.failure;
    return reply->reply.failure.reason == REASON_NONE;
}

/* A holder that does not answer is killed, since nothing else would stop its sandbox. */
static bool give_up_on_holder(struct live_link *link, struct error *err)
{
    const bool has_died = link->holder < 0;
    fd_close(&link->holder);
    link->has_ended = true;
    (void)!session_end_live(link->session.session, 0);
    return fail(err, REASON_RUNNER_LOST, "the holder of session %s %s", link->job->request.session,
                has_died ? "died, and its sandbox with it" : "did not answer, and was killed");
}

bool live_ask_holder(struct live_link *link, const struct holder_message *request,
                     struct holder_message *reply, struct error *err)
{
    if (request && link->holder >= 0) /* one that has gone may still have said why */
        (void)!holder_send(link->holder, request);
    return await_reply(link, steady_ms() + REPLY_WAIT_MS, false, reply)
               ? check_reply(reply, err)
               : give_up_on_holder(link, err);
}

static bool take_greeting(struct live_link *link, const struct holder_message *reply,
                          struct error *err)
{
    if (!check_reply(reply, err))
        return false;
    if (reply->fds.count != LEN(link->server_pipes))
        return fail(err, REASON_ISOLATION, "the runner has too few descriptors for a live step");
    link->server_pipes[0] = reply->fds.items[0];
    link->server_pipes[1] = reply->fds.items[1];
    link->base.host_cpus = reply->reply.host_cpus;
    link->report = *reply;
    holder_take_findings(link->job, reply);
    return true;
}

/* `is_counted` says that the session's own socket is among them. */
static bool check_count(const struct live_link *link, bool is_counted, struct error *err)
{
    const struct job *job = link->job;
    const int64_t most = job->policy->sessions.max_live;
    const struct sessions found = sessions_with_socket(job->pool, link->session.session->state,
                                                       job->request.identity.tenant_id);
    int64_t count = !is_counted;
    for (size_t i = 0; (int64_t)found.count + !is_counted > most && i < found.count; i++)
        count += session_is_live(&found.items[i]);
    return count <= most ||
           fail(err, REASON_SESSION,
                "session %s would pass the policy's sessions.max_live of %" PRId64
                " for the tenant; wait for one to time out, or delete one with sbx-reap --session",
                job->request.session, most);
}

/* Sets `is_kept`. False if the step must not have a new sandbox either. */
static bool greet(struct live_link *link, const struct holder_message *hello, struct error *err)
{
    const struct job *job = link->job;
    struct holder_message reply;
    struct error why = {0};
    link->is_kept = holder_send(link->holder, hello) &&
                    await_reply(link, steady_ms() + REPLY_WAIT_MS, true, &reply) &&
                    take_greeting(link, &reply, &why);
    if (why.reason == REASON_MEMORY || why.reason == REASON_ISOLATION)
        return fail(err, REASON_SESSION, "session %s cannot take this step: %.900s",
                    job->request.session, why.message);
    if (why.reason != REASON_NONE) {
        link->why_new = pool_strdup(job->pool, why.message);
    } else if (!link->is_kept && cancel_cause()) {
        ending_by_cancellation(job->result, "before it started");
        return false;
    } else if (!link->is_kept) {
        link->why_new = "its holder had ended, did not answer, or was of another build";
        (void)give_up_on_holder(link, &why);
    }
    link->has_ended = false;
    return true;
}

bool live_check(const struct job *job, const struct live_session *session, struct error *err)
{
    struct live_link *link = job->live;
    if (!link)
        return true;
    link->session = *session;
    link->why_new = "no live sandbox was left from its last step";
    link->holder = session_connect(session->session);
    if (link->holder < 0 && errno != ENOENT && errno != ECONNREFUSED)
        return fail_errno(err, REASON_STATE, "cannot reach the holder of session %s",
                          job->request.session);
    if (link->holder < 0)
        return check_count(link, false, err);
    struct holder_message hello = live_describe_step(link, HOLDER_HELLO);
    hello.step.room = (struct sandbox_room){0}; /* the sandbox may have these files already */
    return greet(link, &hello, err);
}

bool live_check_room(const struct job *job, struct error *err)
{
    struct live_link *link = job->live;
    const struct request *request = &job->request;
    const bool brings_files = request->inputs.count > 0 || request->files.count > 1 ||
                              (request->files.count == 1 && !is_inline_code(request->files.items));
    if (!link || !link->is_kept || !brings_files)
        return true;
    const struct holder_message hello = live_describe_step(link, HOLDER_HELLO);
    if (greet(link, &hello, err))
        return true;
    link->is_kept = true; /* the step is refused, and the sandbox stays as it was */
    return false;
}

bool live_needs_sandbox(const struct job *job)
{
    return job->live && !job->live->is_kept;
}

static struct holder_message describe_sandbox(const struct live_link *link)
{
    const struct job *job = link->job;
    struct pool *pool = job->pool;
    struct holder_message setup = live_describe_step(link, HOLDER_SETUP);
    setup.step.start_by_ms = start_deadline_ms(job);
    setup.step.has_default_start_timeout = !job->request.limits.of[LIMIT_START_TIMEOUT] ||
                                           job->contract->is_default[LIMIT_START_TIMEOUT];
    holder_add_bytes(pool, &setup, TEXT_POLICY, job->policy->source);
    holder_add_text(pool, &setup, TEXT_POLICY_DIR, job->policy->source_dir);
    holder_add_text(pool, &setup, TEXT_POLICY_PATH, job->policy->path);
    holder_add_text(pool, &setup, TEXT_TENANT, job->request.identity.tenant_id);
    holder_add_text(pool, &setup, TEXT_SESSION, job->request.session);
    holder_add_text(pool, &setup, TEXT_LANGUAGE, job->authority->runtime->language);
    holder_add_text(pool, &setup, TEXT_RUNTIME, job->required_runtime);
    for (size_t i = 0; i < job->authority->grants.count; i++)
        holder_add_text(pool, &setup, TEXT_GRANT, job->authority->grants.items[i].name);
    return setup;
}

/* It must find what this runner would, and outlasts it, so it gets none of the policy's secrets. */
static struct strings holder_environment(const struct job *job)
{
    struct strings env = {0};
    for (char **variable = environ; *variable; variable++) {
        const char *name = pool_strndup(job->pool, *variable, strcspn(*variable, "="));
        bool is_secret = false;
        for (size_t i = 0; i < job->policy->credentials.count; i++)
            is_secret |= is_same_text(job->policy->credentials.items[i].from_env, name);
        if (!is_secret)
            strings_add(job->pool, &env, *variable);
    }
    return env;
}

static bool spawn_holder(struct live_link *link, int listener, struct error *err)
{
    const struct job *job = link->job;
    struct pool *pool = job->pool;
    struct strings argv = {0};
    strings_add(pool, &argv, path_resolve(pool, "/proc/self/exe") ?: "/proc/self/exe");
    strings_add(pool, &argv, pool_printf(pool, "--" HOLDER_OPTION "=%s", job->request.session));
    strings_add(pool, &argv,
                pool_printf(pool, "--state-dir=%s", link->session.session->state->path));
    strings_add_all(pool, &argv, link->holder_options);
    const struct strings env = holder_environment(job);

    AUTO_FD int near_end = -1;
    const struct holder_message setup = describe_sandbox(link);
    if (!packet_pair_open(&link->holder, &near_end) || !holder_send(link->holder, &setup))
        return fail_errno(err, REASON_ISOLATION, "cannot make a socket for the session's holder");
    /* Above their new numbers, so that the one cannot take the other's place. */
    AUTO_FD int connection = fcntl(near_end, F_DUPFD_CLOEXEC, HOLDER_LISTENER_FD + 1);
    AUTO_FD int listening = fcntl(listener, F_DUPFD_CLOEXEC, HOLDER_LISTENER_FD + 1);
    const int fds[] = {-1, -1,
                       -1, [HOLDER_RUNNER_FD] = connection, [HOLDER_LISTENER_FD] = listening};
    const pid_t pid =
        connection < 0 || listening < 0 ? -1 : spawn_apart(&argv, &env, fds, LEN(fds));
    if (pid < 0)
        return fail_errno(err, REASON_ISOLATION, "cannot start the session's holder");
    (void)TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return true;
}

static bool start_holder(struct live_link *link, struct error *err)
{
    const struct job *job = link->job;
    const struct session *session = link->session.session;
    fd_close(&link->holder);
    int listener = session_end_live(session, LIVE_END_WAIT_MS) ? session_listen(session) : -1;
    if (listener < 0)
        return fail_errno(err, REASON_STATE, "cannot make session %s live", job->request.session);
    const bool is_spawned = check_count(link, true, err) && spawn_holder(link, listener, err);
    fd_close(&listener);
    if (!is_spawned) {
        session_unlisten(session);
        return false;
    }
    const struct holder_message hello = live_describe_step(link, HOLDER_HELLO);
    struct holder_message reply;
    (void)!holder_send(link->holder, &hello);
    /* The holder keeps the same deadline, and knows what its sandbox was waiting for. */
    if (await_reply(link, start_deadline_ms(job) + CAUSE_WAIT_MS, true, &reply))
        return (reply.reply.failure.reason != REASON_WALL_CLOCK || !start_is_called_off(job)) &&
               take_greeting(link, &reply, err);
    if (link->holder >= 0 && start_is_called_off(job))
        return false;
    return give_up_on_holder(link, err);
}

bool live_open(struct job *job, const struct files *stored, struct error *err)
{
    struct live_link *link = job->live;
    if (!link)
        return true;
    link->stored = *stored;
    if (!link->is_kept && !start_holder(link, err)) {
        fd_close(&link->holder);
        return false;
    }
    job->resources.proxy_authority = pairs_get(&link->report.texts, TEXT_AUTHORITY);
    if (job->resources.proxy_authority)
        provide_trust(job, proxy_authority_certificate(job->pool, job->resources.proxy_authority),
                      link->backend.highest_tier == TIER_LOCAL);
    return true;
}
