#include <stdlib.h>
#include <sys/epoll.h>

#include "core/base/clock.h"
#include "core/os/fd.h"
#include "run/attach/attachment.h"
#include "sandbox/wire/link.h"

enum { LOOK_MS = 100, CONNECTIONS_MAX = 16 };
/* One use of sbx-attach is often followed by another. */
enum { LOOK_AGAIN_MS = 20, LOOK_AGAIN_FOR_MS = 10000 };

static struct attach_server *server_of(struct tap *tap)
{
    return (struct attach_server *)tap;
}

/* The rest stay where they are until there is room. */
static void look_for_clients(struct attach_server *server)
{
    size_t count = 0;
    for (const struct attachment *each = server->first; each; each = each->next)
        count++;
    for (int fd; count < CONNECTIONS_MAX && (fd = attach_connect(server->job->record)) >= 0;
         count++) {
        if (server->tap.events < 0)
            server->tap.events = epoll_create1(EPOLL_CLOEXEC);
        struct attachment *attachment = must_malloc(sizeof *attachment);
        *attachment = (struct attachment){server->first,       server,
                                          .control = fd,       .client.fd = -1,
                                          .supervisor.fd = -1, .hurry_ms = INT64_MAX};
        server->first = attachment;
        server->attentive_until_ms = steady_ms() + LOOK_AGAIN_FOR_MS;
        if (!attachment_watch(attachment, fd))
            attachment->stage = ATTACHMENT_OVER;
    }
    const bool is_woken = server->target == TARGET_SESSION && count < CONNECTIONS_MAX;
    server->look_ms =
        is_woken
            ? INT64_MAX
            : steady_ms() + (steady_ms() < server->attentive_until_ms ? LOOK_AGAIN_MS : LOOK_MS);
}

static void attachment_free(struct attachment *attachment)
{
    get_free(attachment);
    channel_close(&attachment->supervisor);
    channel_close(&attachment->client);
    fd_close(&attachment->control);
    for (size_t i = 0; i < LEN(attachment->filters); i++) {
        redactor_free(&attachment->filters[i].redactor);
        secret_filter_free(&attachment->filters[i].filter);
    }
    pool_free(&attachment->pool);
    free(attachment);
}

/* Returns whether anything moved. */
static bool advance(struct attachment *attachment, struct sandbox *sandbox)
{
    struct attach_channel *client = &attachment->client;
    if (attachment->stage == ATTACHMENT_CONNECTED)
        attachment_take_request(attachment);
    if (attachment->stage == ATTACHMENT_INSPECTING)
        get_deliver(attachment, false);
    if (attachment->stage == ATTACHMENT_CONNECTED || attachment->stage >= ATTACHMENT_INSPECTING)
        return false;

    const size_t input_waiting = client->inbox.len + channel_backlog(&attachment->supervisor);
    bool has_moved = input_waiting <= 2 * (size_t)ATTACH_PAYLOAD_MAX && channel_read(client);
    if (client->has_ended)
        attachment->stage = ATTACHMENT_OVER;
    if (attachment->stage == ATTACHMENT_WAITING)
        attachment_admit(attachment, sandbox);
    if (attachment->stage == ATTACHMENT_RELAYING)
        has_moved |= command_move(attachment, false);
    return (attachment->stage != ATTACHMENT_OVER && channel_write(client)) || has_moved;
}

static void advance_all(struct attach_server *server, struct sandbox *sandbox)
{
    server->tap.next_ms = server->look_ms;
    if (server->tap.events >= 0)
        await_change(server->tap.events, 0);
    for (struct attachment **at = &server->first; *at;) {
        struct attachment *attachment = *at;
        const int64_t next_ms = advance(attachment, sandbox) ? 0 : attachment->hurry_ms;
        server->tap.next_ms = MIN(server->tap.next_ms, next_ms);
        if (attachment->stage != ATTACHMENT_OVER) {
            at = &attachment->next;
            continue;
        }
        *at = attachment->next;
        attachment_free(attachment);
    }
}

static void serve(struct tap *tap, struct sandbox *sandbox)
{
    struct attach_server *server = server_of(tap);
    if (steady_ms() >= server->look_ms)
        look_for_clients(server);
    advance_all(server, sandbox);
}

static void take_output(struct tap *tap, const struct streams *streams, size_t stream,
                        struct bytes data)
{
    history_add(server_of(tap), streams, stream, data);
    for (struct attachment *each = server_of(tap)->first; each; each = each->next)
        if (each->stage == ATTACHMENT_FOLLOWING)
            follow_add(each, stream, data);
}

static bool has_any(const struct attach_server *server, enum attachment_stage stage)
{
    for (const struct attachment *each = server->first; each; each = each->next)
        if (each->stage == stage)
            return true;
    return false;
}

static void await_none(struct attach_server *server, enum attachment_stage stage)
{
    const int64_t deadline_ms = steady_ms() + ATTACH_GRACE_MS;
    for (advance_all(server, NULL); has_any(server, stage) && steady_ms() < deadline_ms;
         advance_all(server, NULL))
        await_change(server->tap.events, MIN(server->tap.next_ms, deadline_ms));
}

void attach_server_interrupt(struct attach_server *server, const char *why)
{
    enum { READS_MAX = 16 }; /* for what is in a socket */
    for (struct attachment *each = server->first; each; each = each->next) {
        for (int i = 0; i < READS_MAX && each->stage == ATTACHMENT_RELAYING; i++)
            (void)command_move(each, true);
        if (each->stage == ATTACHMENT_RELAYING)
            command_end(each, ATTACH_EXIT_SBX, why);
    }
    if (server->first)
        advance_all(server, NULL);
}

/* What a limit or a cancellation ends gets no more time. */
static void stop(struct tap *tap)
{
    struct attach_server *server = server_of(tap);
    const enum reason ending = server->job->result->ending.reason;
    if (server->first && (ending == REASON_NONE || reason_status(ending) == STATUS_FAILED))
        await_none(server, ATTACHMENT_RELAYING);
    attach_server_interrupt(server, "the run has ended, and the command with it");
}

void attach_server_open(struct attach_server *server, const struct job *job,
                        enum attach_target target)
{
    const int64_t look_ms = target == TARGET_RUN ? steady_ms() + LOOK_MS : 0;
    *server = (struct attach_server){
        {-1, look_ms, serve, take_output, stop}, job, target, .look_ms = look_ms};
}

void attach_server_wake(struct attach_server *server)
{
    server->tap.next_ms = server->look_ms = 0;
}

void attach_server_close(struct attach_server *server)
{
    if (!server->job)
        return;
    /* Someone may have waited through the run's time in a queue. */
    if (server->target == TARGET_RUN && steady_ms() >= server->look_ms)
        look_for_clients(server);
    if (server->first)
        await_none(server, ATTACHMENT_CONNECTED);
    attach_server_interrupt(server, "the sandbox has ended, and the command with it");
    while (server->first) {
        struct attachment *attachment = server->first;
        server->first = attachment->next;
        if (attachment->stage == ATTACHMENT_INSPECTING)
            get_deliver(attachment, true);
        if (attachment->stage == ATTACHMENT_FOLLOWING)
            follow_end(attachment);
        attachment_free(attachment);
    }
    for (size_t i = 0; i < LEN(server->history); i++)
        clip_free(&server->history[i].clip);
    fd_close(&server->tap.events);
    server->job = NULL;
}
