#include "run/artifact/inspector.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/build_id.h"
#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/os/cancel.h"
#include "core/os/fd.h"
#include "core/os/packet.h"
#include "core/os/spawn.h"

/* A cancelled run still gets what can be judged in this time. */
enum { CANCELLED_GRACE_MS = 2000 };

struct inspector inspector_new(const struct policy *policy, const struct strings *credentials)
{
    return (struct inspector){policy, credentials,
                              steady_ms() + policy->artifacts.inspect_timeout_ms, .socket = -1};
}

void inspector_stop(struct inspector *inspector)
{
    fd_close(&inspector->socket);
    if (inspector->pid > 0) {
        (void)kill(inspector->pid, SIGKILL);
        (void)TEMP_FAILURE_RETRY(waitpid(inspector->pid, NULL, 0));
    }
    inspector->pid = 0;
}

static bool await_packet(struct inspector *inspector, int64_t deadline_ms, struct packet *packet,
                         struct error *err)
{
    struct pollfd answer = {inspector->socket, POLLIN};
    while (!packet_receive(inspector->socket, MSG_DONTWAIT, packet, NULL)) {
        const bool is_cancelled = cancel_cause() != 0;
        if (is_cancelled)
            inspector->deadline_ms = MIN(inspector->deadline_ms, steady_ms() + CANCELLED_GRACE_MS);
        const int timeout_ms = poll_timeout_until(MIN(deadline_ms, inspector->deadline_ms));
        if (timeout_ms == 0)
            return fail(err, REASON_ISOLATION, "did not answer in time");
        if (is_cancelled)
            (void)poll(&answer, 1, timeout_ms);
        else
            cancel_poll(&answer, 1, timeout_ms);
    }
    return packet->type != PACKET_NONE || fail(err, REASON_ISOLATION, "died");
}

static int setup_open(const struct inspector *inspector)
{
    const struct artifact_policy *policy = &inspector->policy->artifacts;
    json_auto_t *setup = json_object();
    put_text(setup, "build_id", build_id);
    put(setup, "data_loss", json_deep_copy(inspector->policy->data_loss.section) ?: json_null());
    put_strings(setup, "credentials", inspector->credentials);
    put_integer(setup, "max_expanded_bytes", policy->max_expanded_bytes);
    put_integer(setup, "max_expansion_ratio", policy->max_expansion_ratio);
    put_integer(setup, "timeout", policy->inspect_timeout_ms);
    AUTO_BUF struct buf text = {0};
    doc_add_line(&text, setup);
    return spawn_input(buf_bytes(&text));
}

static bool start(struct inspector *inspector, struct error *err)
{
    AUTO_POOL struct pool pool = {0};
    const char *path = path_of_helper(&pool, "sbx-inspect");
    if (!path)
        return fail(err, REASON_ISOLATION, "is not in libexec, beside the runner's own directory");
    AUTO_FD int setup = setup_open(inspector);
    AUTO_FD int far_end = -1;
    if (setup < 0 || !packet_pair_open(&inspector->socket, &far_end) ||
        fcntl(inspector->socket, F_SETFL, O_NONBLOCK) != 0)
        return fail_errno(err, REASON_ISOLATION, "cannot be set up");
    const int fds[] = {setup, -1, -1, [INSPECT_SOCKET_FD] = far_end};
    inspector->pid =
        spawn_apart(&(struct strings){(const char *[]){path, NULL}, 1},
                    &(struct strings){(const char *[]){"TZ=UTC0", NULL}, 1}, fds, LEN(fds));
    if (inspector->pid < 0)
        return fail_errno(err, REASON_ISOLATION, "cannot be started");
    fd_close(&far_end);

    struct packet packet;
    if (!await_packet(inspector, inspector->deadline_ms, &packet, err))
        return false;
    packet_tame_text(packet.payload, MIN(packet.len, FINDING_MAX) + 1);
    return packet.type == INSPECT_READY ||
           fail(err, REASON_ISOLATION, "%.*s", FINDING_MAX, packet.payload);
}

static bool exchange(struct inspector *inspector, int fd, const char *name,
                     struct file_verdict *out, struct error *err)
{
    /* So that one file which stalls it leaves time for the others. */
    const int64_t deadline_ms = steady_ms() + inspector->policy->artifacts.inspect_timeout_ms / 2;
    struct packet packet;
    if (!packet_send(inspector->socket, INSPECT_FILE, bytes_of(name), fd))
        return fail(err, REASON_ISOLATION, "died");
    if (!await_packet(inspector, deadline_ms, &packet, err))
        return false;
    if (packet.type != INSPECT_VERDICT || packet.len != sizeof *out)
        return fail(err, REASON_ISOLATION, "gave no verdict");
    memcpy(out, packet.payload, sizeof *out);
    packet_tame_text(out->media_type, sizeof out->media_type);
    for (size_t i = 0; i < HAZARD_COUNT; i++)
        packet_tame_text(out->findings[i], sizeof out->findings[i]);
    return is_media_type(out->media_type) || fail(err, REASON_ISOLATION, "gave no media type");
}

bool inspector_ask(struct inspector *inspector, int fd, const char *name, struct file_verdict *out,
                   struct error *err)
{
    *err = inspector->broken;
    if (err->reason == REASON_NONE && steady_ms() >= inspector->deadline_ms)
        error_set(err, REASON_ISOLATION, "had no time left");
    if (err->reason == REASON_NONE && !inspector->pid && !start(inspector, err))
        inspector->broken = *err;
    if (err->reason == REASON_NONE && exchange(inspector, fd, name, out, err))
        return true;
    inspector_stop(inspector);
    return fail_in(err, "sbx-inspect");
}
