#include "run/network/proxy.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"
#include "core/os/spawn.h"
#include "run/network/egress_log.h"
#include "run/network/proxy_clients.h"

enum { WAIT_SECONDS = 10, EVENTS_AT_ONCE = 32 };

struct proxy {
    pid_t pid; /* -1: none, or reaped */
    int channel;
    bool is_ready;
};

static struct egress_credential credential_for(const struct job *job, const struct leases *leases,
                                               const char *name)
{
    const struct credential *credential = name ? policy_credential(job->policy, name) : NULL;
    for (size_t i = 0; credential && i < leases->count; i++) {
        const struct lease *lease = &leases->items[i];
        if (lease->credential != credential || credential->delivery == DELIVERY_ENV)
            continue;
        return (struct egress_credential){lease->value,
                                          job->is_installer ? NULL : lease->placeholder,
                                          credential->header, credential->query};
    }
    return (struct egress_credential){0};
}

static struct egress_setup make_setup(const struct job *job, const struct leases *leases)
{
    const struct policy *policy = job->policy;
    struct egress_setup setup = {.egress = policy->egress, .data_loss = policy->data_loss};
    for (size_t i = 0; i < job->authority->grants.count; i++) {
        const struct capability *held = &job->authority->grants.items[i];
        if (held->kind == CAPABILITY_HTTP)
            POOL_PUSH(job->pool, &setup.grants,
                      (struct egress_grant){held->name, held->http,
                                            credential_for(job, leases, held->http.credential)});
    }
    for (size_t i = 0; !job->is_installer && i < policy->capabilities.count; i++) {
        const struct capability *other = &policy->capabilities.items[i];
        if (other->kind == CAPABILITY_HTTP && tenant_holds(job->authority->tenant, other) &&
            !strings_have(&job->request.capabilities, other->name))
            POOL_PUSH(job->pool, &setup.offers, (struct egress_grant){other->name, other->http});
    }
    return setup;
}

static bool launch(struct pool *pool, struct proxy *proxy, struct error *err)
{
    const char *path = path_of_helper(pool, "sbx-egress");
    if (!path)
        return fail(err, REASON_ISOLATION,
                    "cannot find sbx-egress in libexec, beside the runner's own directory");
    AUTO_FD int far_end = -1;
    if (!channel_open(&proxy->channel, &far_end, err))
        return false;
    /* So that a proxy which has stopped cannot hold the runner past its deadlines for good. */
    const struct timeval wait = {WAIT_SECONDS};
    (void)setsockopt(proxy->channel, SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof wait);

    const int fds[] = {-1, -1, -1, [CHANNEL_FD] = far_end};
    proxy->pid = spawn_apart(&(struct strings){(const char *[]){path, NULL}, 1},
                             &(struct strings){0}, fds, LEN(fds));
    return proxy->pid > 0 || fail_errno(err, REASON_ISOLATION, "cannot start %s", path);
}

static bool await_certificate(const struct job *job, struct buf *certificate, struct error *err)
{
    const int channel = job->resources.proxy->channel;
    const int64_t deadline_ms = start_deadline_ms(job);
    while (!cancel_poll(&(struct pollfd){channel, POLLIN}, 1, poll_timeout_until(deadline_ms)))
        if (start_is_called_off(job))
            return false;
    return channel_await_ready(channel, certificate, err);
}

bool proxy_provide(struct job *job, const struct leases *leases, bool is_local, struct error *err)
{
    if (!authority_has(job->authority, CAPABILITY_HTTP))
        return true;
    struct proxy *proxy = job->resources.proxy = pool_alloc(job->pool, 1, sizeof *proxy);
    *proxy = (struct proxy){-1, -1};
    const struct egress_setup setup = make_setup(job, leases);
    AUTO_BUF struct buf certificate = {0};
    proxy->is_ready = launch(job->pool, proxy, err) &&
                      channel_send_setup(proxy->channel, &setup, err) &&
                      await_certificate(job, &certificate, err);
    if (proxy->is_ready)
        provide_for_clients(job, pool_strdup(job->pool, buf_text(&certificate)), is_local);
    return proxy->is_ready;
}

static void give(const struct job *job, enum socket_kind kind, int fd)
{
    const struct proxy *proxy = job->resources.proxy;
    if (proxy && proxy->pid > 0 &&
        !channel_send_socket(proxy->channel, kind, fd, &(struct error){0}))
        (void)kill(proxy->pid, SIGKILL);
}

void proxy_give_listener(const struct job *job, int fd)
{
    give(job, SOCKET_LISTENING, fd);
}

void proxy_give_connection(const struct job *job, int fd)
{
    give(job, SOCKET_CONNECTED, fd);
}

int proxy_events(const struct job *job)
{
    return job->resources.proxy ? job->resources.proxy->channel : -1;
}

/* Even a program that has exited by itself may have made requests that are not on record. */
static void end_run(const struct job *job, const char *why)
{
    struct error *ending = &job->result->ending;
    if (ending->reason == REASON_NONE || reason_status(ending->reason) == STATUS_FAILED)
        error_set(ending, REASON_RUNNER_LOST, "the run lost its network: %.900s", why);
}

/* Returns false once the proxy has gone. */
static bool take_events(const struct job *job)
{
    struct egress_event events[EVENTS_AT_ONCE];
    enum channel_news news = CHANNEL_QUIET;
    size_t count = 0;
    while (count < LEN(events) &&
           (news = channel_next_event(proxy_events(job), &events[count])) == CHANNEL_EVENT)
        count++;
    struct error err;
    if (!egress_log_add(job, events, count, &err))
        end_run(job, err.message);
    return news != CHANNEL_CLOSED;
}

void proxy_observe(const struct job *job)
{
    if (!take_events(job))
        end_run(job, "sbx-egress died");
}

void proxy_finish(const struct job *job)
{
    struct proxy *proxy = job->resources.proxy;
    if (!proxy || proxy->channel < 0)
        return;
    channel_hang_up(proxy->channel);
    const int64_t deadline_ms = steady_ms() + INT64_C(1000) * WAIT_SECONDS;
    bool has_left = false;
    while (proxy->is_ready && !(has_left = !take_events(job)) && steady_ms() < deadline_ms)
        (void)poll(&(struct pollfd){proxy->channel, POLLIN}, 1, poll_timeout_until(deadline_ms));
    fd_close(&proxy->channel);
    if (proxy->pid < 0)
        return;

    int status = 0;
    if (!has_left)
        (void)kill(proxy->pid, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(proxy->pid, &status, 0));
    proxy->pid = -1;
    if (proxy->is_ready && status != 0)
        end_run(job, "sbx-egress died");
}
