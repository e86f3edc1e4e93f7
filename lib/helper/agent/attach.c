/* The agent's part in sbx-attach and in --keep-failed. */
#include "sandbox/jail/attach.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/fd.h"
#include "helper/agent/server.h"

/* If it closes the socket and no more, sbx-pod says that the sandbox has ended. */
static void fork_supervisor(const void *context, int channel)
{
    const struct server *server = context;
    const struct agent_child *child = &server->child;
    const int64_t pids = MAX(server->limits.pids, server->live.most_pids);
    const struct jail_spec spec = {
        .has_memory_cgroup = true,
        .tasks = child->other_tasks ? pids + child->other_tasks : 0,
        .landlock_abi = landlock_abi(),
        .relay = child->relay.pid,
    };
    struct ip_endpoint unused;
    if ((server->stage == RUNNING || server->attach.is_kept) &&
        read(channel, &unused, sizeof unused) == sizeof unused && fork() == 0)
        jail_attach_in_pod(&spec, channel, server->attach.terminal);
}

/* The program has the same uid and the same /dev/pts. So the pty is opened before there is one, and
 * is then exclusive. */
void agent_attach_open(struct server *server)
{
    struct agent_attach *attach = &server->attach;
    int *terminal = attach->terminal;
    attach->tunnel = (struct tunnel){true, server->epoll, fork_supervisor, server,
                                     .first_channel = CHANNEL_ATTACH - CHANNEL_TUNNEL};
    terminal[1] = -1;
    if (!attach_open_terminal(terminal) || ioctl(terminal[1], TIOCEXCL) != 0) {
        fd_close(&terminal[0]);
        fd_close(&terminal[1]);
    }
}

bool agent_attach_take(struct server *server, struct frame *frame)
{
    int64_t keep_ms;
    server->attach.was_used = true;
    if (frame->type != FRAME_KEEP)
        return server->stage != RECEIVING && tunnel_take(&server->attach.tunnel, frame);
    if (server->stage != DONE || server->attach.is_kept || !frame_take(frame, NUMBERS(&keep_ms)))
        return false;
    server->attach.is_kept = true;
    server->exit_ms = MIN(server->exit_ms, steady_ms() + keep_ms);
    server->link.silence_ms = keep_ms; /* the end of the stream tells of sbx-pod's */
    return true;
}

bool agent_attach_move(struct server *server)
{
    if (!server->attach.was_used)
        return false;
    if (server->attach.is_kept)
        (void)child_reap(&server->child);
    return tunnel_move(&server->attach.tunnel, &server->link);
}

bool agent_attach_needs_time(struct server *server)
{
    struct agent_attach *attach = &server->attach;
    if (server->end.cause != CAUSE_EXITED || tunnel_room(&attach->tunnel) == TUNNEL_STREAMS)
        return false;
    attach->last_ms = attach->last_ms ?: MIN(steady_ms() + ATTACH_GRACE_MS, server->deadline_ms);
    return steady_ms() < attach->last_ms;
}
