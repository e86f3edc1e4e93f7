/* A pod's part in sbx-attach and in --keep-failed. Each command has a stream of a second tunnel. */
#include <sys/socket.h>

#include "backend/pod/sandbox.h"

int pod_attach(struct sandbox *base, struct error *err)
{
    struct pod_sandbox *sandbox = pod_sandbox_of(base);
    struct agent_connection *connection = &sandbox->connection;
    struct tunnel *tunnel = &connection->attached;
    int ends[2];
    if (connection->stage != STAGE_RUNNING && !sandbox->is_kept) {
        error_set(err, REASON_RUNNER_LOST, "the run has just ended");
    } else if (tunnel_room(tunnel) == 0) {
        error_set(err, REASON_QUOTA, "too many earlier commands have yet to end in the pod");
    } else if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0) {
        error_set_errno(err, REASON_ISOLATION, "cannot make a socket");
    } else {
        tunnel->is_open = true;
        tunnel->epoll = base->events;
        tunnel_carry(tunnel, &connection->link, ends[1], (struct ip_endpoint){0});
        return ends[0];
    }
    return -1;
}

bool pod_keep(struct sandbox *base, const struct job *job)
{
    struct pod_sandbox *sandbox = pod_sandbox_of(base);
    struct link *link = &sandbox->connection.link;
    if (sandbox->connection.stream_end != STREAM_ENDED || sandbox->loss.reason != REASON_NONE ||
        link->is_closed)
        return false;
    const int64_t keep_ms = job->keep_ms + KEEP_GRACE_MS;
    link_put(link, FRAME_KEEP, 0, NUMBERS(&keep_ms), (struct bytes){0});
    (void)link_write(link);
    link->silence_ms = keep_ms;
    sandbox->job = job;
    return sandbox->is_kept = true;
}

struct observation pod_observe_kept(struct pod_sandbox *sandbox)
{
    struct link *link = &sandbox->connection.link;
    struct tunnel *tunnel = &sandbox->connection.attached;
    objects_follow_pod(sandbox);
    bool has_moved = link_read(link);
    bool is_garbled = false;
    for (struct frame frame; !is_garbled && link_next(link, &frame);)
        is_garbled = frame.type != FRAME_HEARTBEAT &&
                     !(is_for_attached(&frame) && tunnel_take(tunnel, &frame));
    const int64_t heartbeat_ms = link_keep_alive(link);
    has_moved |= tunnel_move(tunnel, link);
    has_moved |= link_write(link);
    return (struct observation){is_garbled || link_trouble(link) != STREAM_OPEN,
                                has_moved ? 0 : heartbeat_ms};
}
