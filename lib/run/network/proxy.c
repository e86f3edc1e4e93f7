#include "run/network/proxy.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"
#include "core/os/spawn.h"
#include "helper/egress/protocol.h"
#include "run/network/egress_log.h"
#include "run/network/environment.h"
#include "run/network/proxy_clients.h"

enum { WAIT_SECONDS = 10, EVENTS_AT_ONCE = 32 };

struct proxy {
    pid_t pid; /* -1: none, or reaped */
    int channel;
    bool is_ready;
    bool is_borrowed;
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
    struct egress_setup setup = {.egress = policy->egress,
                                 .data_loss = policy->data_loss,
                                 .authority = job->resources.proxy_authority};
    if (policy->egress.uses_environment)
        setup.environment = egress_environment_read();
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
            subject_has_role_for(policy, job->authority->tenant, job->request.identity.subject,
                                 other) &&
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

bool proxy_provide(struct job *job, const struct leases *leases, bool is_local, struct error *err)
{
    if (!authority_has(job->authority, CAPABILITY_HTTP))
        return true;
    struct proxy *proxy = job->resources.proxy = pool_alloc(job->pool, 1, sizeof *proxy);
    *proxy = (struct proxy){-1, -1};
    const struct egress_setup setup = make_setup(job, leases);
    for (size_t i = 0; i < setup.grants.count; i++)
        job->result->egress.counts_tokens |= setup.grants.items[i].http.budgets[HTTP_TOKENS] > 0;
    if (!launch(job->pool, proxy, err) || !channel_send_setup(proxy->channel, &setup, err))
        return false;

    struct pollfd answer = {proxy->channel, POLLIN};
    while (!cancel_poll(&answer, 1, poll_timeout_until(start_deadline_ms(job))))
        if (start_is_called_off(job))
            return false;
    AUTO_BUF struct buf certificate = {0};
    proxy->is_ready = channel_await_ready(proxy->channel, &certificate, err);
    if (proxy->is_ready)
        provide_for_clients(job, pool_strdup(job->pool, buf_text(&certificate)), is_local);
    return proxy->is_ready;
}

static bool ask_for_authority(int channel, struct buf *out, struct error *err)
{
    struct pollfd answer = {channel, POLLIN};
    if (!channel_send_setup(channel, &(struct egress_setup){.only_makes_authority = true}, err))
        return false;
    if (TEMP_FAILURE_RETRY(poll(&answer, 1, 1000 * WAIT_SECONDS)) <= 0)
        return fail(err, REASON_ISOLATION, "sbx-egress made no certificate authority in %ds",
                    WAIT_SECONDS);
    return channel_await_ready(channel, out, err);
}

static void wipe_text(void *text)
{
    explicit_bzero(text, strlen(text));
    free(text);
}

char *proxy_make_authority(struct pool *pool, struct error *err)
{
    struct proxy maker = {-1, -1};
    AUTO_BUF struct buf pem = {0};
    const bool is_made = launch(pool, &maker, err) && ask_for_authority(maker.channel, &pem, err);
    fd_close(&maker.channel);
    if (maker.pid > 0) {
        (void)kill(maker.pid, SIGKILL);
        (void)TEMP_FAILURE_RETRY(waitpid(maker.pid, NULL, 0));
    }
    if (!is_made)
        return NULL;
    if (!proxy_authority_certificate(pool, buf_text(&pem))) {
        error_set(err, REASON_ISOLATION, "sbx-egress answered with no certificate authority");
        return NULL;
    }
    char *authority = pool_adopt(pool, pem.data, wipe_text);
    pem = (struct buf){0};
    return authority;
}

const char *proxy_authority_certificate(struct pool *pool, const char *authority)
{
    static const char last_line[] = "-----END CERTIFICATE-----\n";
    const char *end = strstr(authority, last_line);
    if (!end || !starts_with(authority, "-----BEGIN CERTIFICATE-----\n"))
        return NULL;
    return pool_strndup(pool, authority, (size_t)(end - authority) + strlen(last_line));
}

struct proxy *proxy_borrow(struct pool *pool, int channel)
{
    struct proxy *proxy = pool_alloc(pool, 1, sizeof *proxy);
    *proxy = (struct proxy){-1, channel, .is_borrowed = true};
    return proxy;
}

static void give(const struct job *job, enum channel_message type, int fd)
{
    const struct proxy *proxy = job->resources.proxy;
    if (!proxy || (proxy->pid < 0 && !proxy->is_borrowed) ||
        packet_send(proxy->channel, (uint8_t)type, bytes_of(""), fd))
        return;
    if (proxy->is_borrowed) /* it then leaves, and its owner sees that */
        (void)shutdown(proxy->channel, SHUT_WR);
    else
        (void)kill(proxy->pid, SIGKILL);
}

void proxy_give_listener(const struct job *job, int fd)
{
    give(job, MESSAGE_LISTENER, fd);
}

void proxy_give_connection(const struct job *job, int fd)
{
    give(job, MESSAGE_CONNECTION, fd);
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
    if (!proxy || proxy->channel < 0 || proxy->is_borrowed)
        return;
    (void)shutdown(proxy->channel, SHUT_WR);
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
