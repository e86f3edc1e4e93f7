#include "run/live/holder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"
#include "core/os/peer.h"
#include "run/job/ending.h"
#include "run/live/holder_state.h"
#include "run/session/live_socket.h"

static bool detach(struct pool *pool, struct holder_message *setup, struct error *err)
{
    if (!is_packet_socket(HOLDER_RUNNER_FD) || !is_packet_socket(HOLDER_LISTENER_FD) ||
        !holder_receive(pool, HOLDER_RUNNER_FD, setup) || setup->type != HOLDER_SETUP)
        return fail(err, REASON_BAD_INPUT, "only a runner of this build gives --" HOLDER_OPTION);
    const pid_t child = fork();
    if (child > 0)
        _exit(0);
    (void)prctl(PR_SET_NAME, "sbx-holder", 0UL, 0UL, 0UL);
    /* Listening again makes this process the one that a peer is told of. */
    if (child < 0 || listen(HOLDER_LISTENER_FD, SOMAXCONN) != 0 ||
        fcntl(HOLDER_RUNNER_FD, F_SETFD, FD_CLOEXEC) != 0 ||
        fcntl(HOLDER_LISTENER_FD, F_SETFD, FD_CLOEXEC) != 0)
        return fail_errno(err, REASON_ISOLATION, "cannot detach");
    return true;
}

struct policy_watch *holder_detach(struct pool *pool, struct holder_message *setup,
                                   struct error *err)
{
    if (!detach(pool, setup, err))
        return NULL;
    return policy_watch_inherit(pool, pairs_get(&setup->texts, TEXT_POLICY_PATH),
                                holder_bytes(pool, setup, TEXT_POLICY),
                                pairs_get(&setup->texts, TEXT_POLICY_DIR), err);
}

static void end(struct holder *holder, const char *why)
{
    if (holder->farewell.reason == REASON_NONE)
        error_set(&holder->farewell, REASON_SESSION, "%s", why);
}

static int accept_runner(void)
{
    AUTO_FD int fd = accept4(HOLDER_LISTENER_FD, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    return fd >= 0 && !peer_is_in_sandbox(fd) ? fd_take(&fd) : -1;
}

static void hear_runner(struct holder *holder)
{
    char first;
    if (recv(holder->runner, &first, 1, MSG_PEEK | MSG_DONTWAIT) == 0) {
        fd_close(&holder->runner);
        if (holder->is_lent || !holder->stored)
            end(holder, "the runner of a step went away");
        return;
    }
    AUTO_POOL struct pool pool = {0};
    struct holder_message request;
    if (holder_receive(&pool, holder->runner, &request))
        holder_answer(holder, &pool, &request);
}

static void watch_sandbox(struct holder *holder, bool has_news)
{
    struct held_step *step = &holder->step;
    bool has_ended = (has_news || steady_ms() >= holder->next_ms) && holder_observe(holder);
    if (!step->is_running) {
        struct sandbox *sandbox = holder->owned->sandbox;
        if (has_ended)
            sandbox->backend->collect(sandbox);
        if (holder->is_dead && !holder->is_lent)
            end(holder, pool_printf(holder->pool, "its sandbox ended between steps: %.900s",
                                    holder->server_result.ending.message));
        return;
    }
    if (!holder->is_dead && steady_ms() >= step->deadline_ms) {
        ending_by_limit(&step->job, LIMIT_WALL_CLOCK, steady_ms() - step->job.began_ms);
        holder_kill_sandbox(holder);
        has_ended = true;
    }
    const struct run_usage usage = step->result.usage;
    if (has_ended)
        holder_tell(holder, &(struct holder_message){HOLDER_ENDED});
    else if (step->job.request.limits.of[LIMIT_CPU_TIME] && usage.cpu_ms > step->told_cpu_ms)
        holder_tell(holder, &(struct holder_message){HOLDER_USAGE, .reply.usage = usage});
    step->told_cpu_ms = usage.cpu_ms;
}

static int64_t next_deadline_ms(const struct holder *holder)
{
    if (holder->step.is_running && !holder->is_dead)
        return MIN(holder->next_ms, holder->step.deadline_ms);
    return MIN(holder->next_ms, holder->runner < 0 ? holder->idle_until_ms : INT64_MAX);
}

/* An idle holder does not wake up to look, so the kernel tells it of sbx-reap's mark, and
 * of sbx-attach's touch. */
static int watch_record(const struct holder *holder)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", holder->owned->record.fd);
    AUTO_FD int fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    return fd >= 0 && inotify_add_watch(fd, path, IN_ATTRIB) >= 0 ? fd_take(&fd) : -1;
}

/* A runner that is between the parts of a step has the sandbox to itself. */
static bool may_attach(const struct holder *holder)
{
    return holder->step.is_running || (holder->runner < 0 && !holder->is_dead);
}

static void serve_attach(struct holder *holder, bool has_news)
{
    struct tap *tap = &holder->attach.tap;
    if (!may_attach(holder) || (!has_news && steady_ms() < tap->next_ms))
        return;
    holder->attach.step_id =
        holder->step.is_running ? holder->step.result.identity.execution_id : NULL;
    tap->serve(tap, holder->owned->sandbox);
    holder->next_ms = tap->events >= 0 ? 0 : holder->next_ms;
}

/* The step server's policy is what sbx-attach is held to. */
static void take_policy(struct holder *holder, const struct policy *policy)
{
    const char *tenant_id = holder->owned->spec.tenant_id;
    if (!holder->attach.first)
        pool_free(&holder->later_policies);
    policy = policy_hold(&holder->later_policies, policy_for_tenant(policy, tenant_id));
    holder->server.policy = policy;
    holder->server_result.runner_policy = policy->stamp;
    if (policy->attach == ATTACH_DENY)
        attach_server_interrupt(&holder->attach, "the policy now has attach: deny");
    holder->idle_until_ms =
        MIN(holder->idle_until_ms, holder->idle_since_ms + policy->sessions.idle_timeout_ms);
    struct error why;
    if (!policy_check_tenant(policy, tenant_id, &why))
        end(holder, why.message);
    else if (policy->sessions.max_live == 0)
        end(holder, "the policy's sessions.max_live is now 0");
}

/* Between steps, each of which its own runner holds to the policy. Returns when to look again: now
 * and then even without news, which does not come if a link to a directory is swapped. */
static int64_t follow_policy(struct holder *holder, int inotify)
{
    enum { CHANGING_MS = 100, UNPROMPTED_MS = 30000 };
    if (holder->runner >= 0 || holder->farewell.reason != REASON_NONE)
        return INT64_MAX;
    AUTO_POOL struct pool pool = {0};
    policy_watch_notify(holder->watch, inotify);
    const struct policy *policy = policy_watch_get(holder->watch, &pool);
    if (policy->version != holder->server.policy->version)
        take_policy(holder, policy);
    return steady_ms() + (policy_watch_is_changing(holder->watch) ? CHANGING_MS : UNPROMPTED_MS);
}

static void serve(struct holder *holder)
{
    enum { SANDBOX, RUNNER, RECORD, ATTACH, LOOK_MS = 1000 };
    AUTO_FD int record = watch_record(holder);
    const struct tap *tap = &holder->attach.tap;
    attach_server_open(&holder->attach, &holder->server, TARGET_SESSION);
    for (int64_t policy_ms = INT64_MAX; holder->farewell.reason == REASON_NONE;) {
        struct pollfd fds[] = {
            [SANDBOX] = {holder->is_dead ? -1 : holder->owned->sandbox->events, POLLIN},
            [RUNNER] = {holder->runner < 0 ? HOLDER_LISTENER_FD : holder->runner, POLLIN},
            [RECORD] = {record, POLLIN},
            [ATTACH] = {may_attach(holder) ? tap->events : -1, POLLIN},
        };
        const int64_t look_ms = MIN(record < 0 ? steady_ms() + LOOK_MS : INT64_MAX,
                                    may_attach(holder) ? tap->next_ms : INT64_MAX);
        cancel_poll(fds, LEN(fds),
                    poll_timeout_until(MIN(MIN(next_deadline_ms(holder), policy_ms), look_ms)));
        if (fds[RECORD].revents)
            (void)!read(record, (char[1024]){0}, 1024);
        if (fds[RECORD].revents || record < 0) {
            holder_learn_risk(holder);
            attach_server_wake(&holder->attach);
        }
        if (cancel_cause() || cancel_is_marked(holder->owned->record.fd))
            end(holder, "it was cancelled");
        else if (fds[RUNNER].revents && holder->runner < 0)
            holder->runner = accept_runner();
        else if (fds[RUNNER].revents)
            hear_runner(holder);
        else if (holder->runner < 0 && steady_ms() >= holder->idle_until_ms)
            end(holder, "no step came within the policy's sessions.idle_timeout");
        policy_ms = follow_policy(holder, record);
        serve_attach(holder, fds[ATTACH].revents);
        watch_sandbox(holder, fds[SANDBOX].revents);
    }
    attach_server_close(&holder->attach);
}

/* The runner of a step says what became of the session, and sbx-reap if it removes it. */
static void record_suspension(const struct holder *holder)
{
    struct session_view view;
    struct error err;
    if (!holder->stored || holder->runner >= 0 || holder->is_lent ||
        !session_view(holder->pool, &holder->session, &view, &err) || !view.meta.name)
        return;
    json_auto_t *record =
        session_audit_record(&holder->server_result, &view.meta, SESSION_SUSPENDED);
    (void)!job_audit(&holder->server, &record, 1, &err);
}

void holder_serve(struct pool *pool, const struct holder_message *setup, struct backend *backend,
                  struct policy_watch *watch, const char *state_path)
{
    struct holder holder = {
        .pool = pool,
        .watch = watch,
        .policy = policy_for_tenant(backend->policy, pairs_get(&setup->texts, TEXT_TENANT)),
        .session_name = pairs_get(&setup->texts, TEXT_SESSION),
        .kind = setup->step.kind,
        .is_dead = true,
        .runner = HOLDER_RUNNER_FD,
        .idle_until_ms = INT64_MAX,
    };
    holder.owner = (struct warm_pool_options){backend, &holder.state};
    if (cancel_install(-1, &holder.farewell) &&
        state_open(pool, state_path, &holder.state, &holder.farewell)) {
        holder.session = session_named(&holder.state, pairs_get(&setup->texts, TEXT_TENANT),
                                       holder.session_name);
        /* Its directory chose the runtime, and must not stay busy. */
        if (holder_create_sandbox(&holder, setup) && chdir("/") == 0)
            serve(&holder);
        session_unlisten(&holder.session);
    }
    record_suspension(&holder);
    if (holder.owned) {
        holder_kill_sandbox(&holder);
        warm_sandbox_destroy(holder.owned, holder.farewell.message);
    }
    if (holder.runner >= 0)
        holder_tell(&holder,
                    &(struct holder_message){HOLDER_REPLY, .reply.failure = holder.farewell});
    pool_free(&holder.step.pool);
    pool_free(&holder.later_policies);
    free(holder.stored);
}
