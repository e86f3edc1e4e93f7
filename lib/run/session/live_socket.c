#include "run/session/live_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/os/fd.h"

#define LIVE_DIR "live"

/* Through the descriptor, since the directory's own path may be too long for an address. */
static bool find_address(const struct session *session, struct sockaddr_un *address, int *dir)
{
    *address = (struct sockaddr_un){AF_UNIX};
    *dir = openat(session->state->fd, LIVE_DIR, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    (void)snprintf(address->sun_path, sizeof address->sun_path, "/proc/self/fd/%d/%s", *dir,
                   session->key.text);
    return *dir >= 0;
}

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

void session_unlisten(const struct session *session)
{
    char name[sizeof LIVE_DIR + sizeof session->key];
    (void)snprintf(name, sizeof name, LIVE_DIR "/%s", session->key.text);
    (void)unlinkat(session->state->fd, name, 0);
}

int session_listen(const struct session *session)
{
    struct sockaddr_un address;
    AUTO_FD int dir = -1;
    AUTO_FD int fd = new_socket();
    (void)mkdirat(session->state->fd, LIVE_DIR, 0700);
    session_unlisten(session);
    return fd >= 0 && find_address(session, &address, &dir) &&
                   bind(fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
                   listen(fd, SOMAXCONN) == 0
               ? fd_take(&fd)
               : -1;
}

int session_connect(const struct session *session)
{
    struct sockaddr_un address;
    AUTO_FD int dir = -1;
    if (!find_address(session, &address, &dir))
        return -1;
    AUTO_FD int fd = new_socket();
    return fd >= 0 && connect(fd, (const struct sockaddr *)&address, sizeof address) == 0
               ? fd_take(&fd)
               : -1;
}

static bool means_no_holder(int error)
{
    return error == ENOENT || error == ECONNREFUSED;
}

bool session_is_live(const struct session *session)
{
    AUTO_FD int fd = session_connect(session);
    return fd >= 0 || !means_no_holder(errno);
}

struct sessions sessions_with_socket(struct pool *pool, const struct state *state,
                                     const char *tenant_id)
{
    struct sessions found = {0};
    AUTO_DIR DIR *dir = dir_open_at(state->fd, LIVE_DIR);
    for (const char *key; dir && (key = dir_next(dir));) {
        if (!is_run_key(key) || (tenant_id && !run_key_is_tenants(key, tenant_id)))
            continue;
        struct session session = {state, .lock = -1};
        memcpy(session.key.text, key, sizeof session.key.text);
        POOL_PUSH(pool, &found, session);
    }
    return found;
}

static bool has_hung_up(int fd, int wait_ms)
{
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){fd}, 1, wait_ms)) > 0;
}

/* The pid is the holder's for as long as the connection lasts. It is 0 in another namespace. */
static bool kill_peer(int fd)
{
    enum { DEATH_WAIT_MS = 5000 };
    struct ucred peer = {0};
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
        peer.pid > 0)
        (void)kill(peer.pid, SIGKILL);
    const bool is_gone = has_hung_up(fd, DEATH_WAIT_MS);
    errno = ETIME;
    return is_gone;
}

bool session_end_live(const struct session *session, int wait_ms)
{
    AUTO_FD int fd = session_connect(session);
    if (fd < 0 && !means_no_holder(errno))
        return false;
    if (fd >= 0) {
        (void)send(fd, &(char){LIVE_END_REQUEST}, 1, MSG_NOSIGNAL);
        if (!has_hung_up(fd, wait_ms) && !kill_peer(fd))
            return false;
    }
    session_unlisten(session);
    return true;
}
