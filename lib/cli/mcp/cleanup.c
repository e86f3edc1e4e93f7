#include "cli/mcp/cleanup.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/os/fd.h"
#include "core/os/spawn.h"
#include "run/session/store.h"

/* After a kill of the server, its runner may still be ending a step of the session. */
enum { RETRY_MS = 200, RETRIES_FOR_MS = 10 * 1000 };

static bool has_exited_well(pid_t pid)
{
    int status = 0;
    return TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && WIFEXITED(status) &&
           WEXITSTATUS(status) == 0;
}

/* sbx-reap takes a name that it does not know for a mistake. */
static bool is_absent(const struct mcp_settings *settings, const char *session)
{
    AUTO_POOL struct pool pool = {0};
    struct state state;
    struct sessions found;
    struct error err;
    return !state_open_existing(&pool, settings->state_path, &state, &err) ||
           (sessions_list(&pool, &state, settings->sample.identity.tenant_id, session, &found,
                          &err) &&
            found.count == 0);
}

static bool delete_session(const struct mcp_settings *settings, const char *session)
{
    AUTO_POOL struct pool pool = {0};
    const struct strings argv = mcp_settings_reaper(&pool, settings, session);
    const int64_t deadline_ms = steady_ms() + RETRIES_FOR_MS;
    while (!is_absent(settings, session)) {
        const bool is_last = steady_ms() >= deadline_ms;
        const pid_t pid = spawn_apart(&argv, &(struct strings){(const char **)environ},
                                      (const int[]){-1, -1, is_last ? STDERR_FILENO : -1}, 3);
        if (pid < 0)
            tool_say("cannot start %s: %s", argv.items[0], strerror(errno));
        else if (has_exited_well(pid))
            return true;
        if (pid < 0 || is_last)
            return false;
        (void)poll(NULL, 0, RETRY_MS);
    }
    return true;
}

static _Noreturn void await_and_delete(const struct mcp_settings *settings, const char *session,
                                       int socket)
{
    /* What stops the server is the very moment for this to act. */
    (void)signal(SIGINT, SIG_IGN);
    (void)signal(SIGTERM, SIG_IGN);
    (void)signal(SIGHUP, SIG_IGN);
    (void)setsid();
    (void)prctl(PR_SET_NAME, "sbx-mcp-cleanup", 0UL, 0UL, 0UL);
    if (dup2(socket, STDIN_FILENO) < 0 || dup2(socket, STDOUT_FILENO) < 0)
        _exit(EXIT_HOST);
    closefrom(STDERR_FILENO + 1);
    (void)TEMP_FAILURE_RETRY(read(STDIN_FILENO, &(char){0}, 1));
    _exit(delete_session(settings, session) ? EXIT_WELL : EXIT_HOST);
}

bool mcp_cleanup_start(const struct mcp_settings *settings, const char *session,
                       struct mcp_cleanup *out, struct error *err)
{
    int ends[2] = {-1, -1};
    const bool has_sockets = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
    AUTO_FD int near_end = ends[0];
    AUTO_FD int far_end = ends[1];
    const pid_t pid = has_sockets ? fork() : -1;
    if (pid < 0)
        return fail_errno(err, REASON_STATE, "cannot start the process that deletes a session");
    if (pid == 0)
        await_and_delete(settings, session, far_end);
    *out = (struct mcp_cleanup){pid, fd_take(&near_end)};
    return true;
}

void mcp_cleanup_trigger(const struct mcp_cleanup *cleanup)
{
    if (cleanup->pid)
        (void)shutdown(cleanup->socket, SHUT_WR);
}

bool mcp_cleanup_finish(struct mcp_cleanup *cleanup)
{
    if (!cleanup->pid)
        return true;
    fd_close(&cleanup->socket);
    const bool is_gone = has_exited_well(cleanup->pid);
    cleanup->pid = 0;
    return is_gone;
}
