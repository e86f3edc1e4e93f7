#include "backend/local/scope.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/local/systemd.h"
#include "core/base/path.h"
#include "core/base/text.h"
#include "core/base/ulid.h"
#include "core/os/fd.h"

/* -1 outside any user's slice. */
static long user_of(const char *cgroup)
{
    static const char prefix[] = "/user.slice/user-";
    const char *slice = strstr(cgroup, prefix);
    char *end = NULL;
    const long user = slice ? strtol(slice + strlen(prefix), &end, 10) : -1;
    return end && starts_with(end, ".slice/") ? user : -1;
}

bool scope_is_possible(const char *cgroup)
{
    const long user = user_of(cgroup);
    return user >= 0 && (geteuid() == 0 || user == geteuid());
}

/* A limit that someone put on the runner must not be left behind. The scope stays under `kept`. */
static bool check_unlimited(struct pool *pool, const char *cgroup, const char *slice,
                            const char *kept, struct error *err)
{
    static const char *const limits[] = {"memory.max", "memory.high", "cpu.max"};
    for (; strcmp(path_basename(cgroup), slice) != 0 && strcmp(path_basename(cgroup), kept) != 0;
         cgroup = path_dirname(pool, cgroup)) {
        for (size_t i = 0; i < LEN(limits); i++) {
            const char *path = path_join(pool, cgroup, limits[i]);
            char value[64];
            if (file_read_text(AT_FDCWD, path, value, sizeof value) && !starts_with(value, "max"))
                return fail(err, REASON_ISOLATION, "it would escape the limit in %s", path);
        }
    }
    return true;
}

/* Stays in the runner's first unit until the runner ends. A session with no process would close,
 * and take the user's manager and the scope with it. */
_Noreturn static void hold_unit(int runner)
{
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGTERM);
    (void)signal(SIGTERM, SIG_DFL);
    (void)sigprocmask(SIG_SETMASK, &blocked, NULL);
    (void)prctl(PR_SET_NAME, "sbx-placeholder");
    if (dup2(runner, STDIN_FILENO) == STDIN_FILENO && syscall(SYS_close_range, 1, ~0U, 0) == 0)
        (void)!read(STDIN_FILENO, &(char){0}, 1);
    _exit(0);
}

/* So that stopping the first unit still cancels the runner. */
static bool terminate_with(int placeholder)
{
    return fcntl(placeholder, F_SETOWN, getpid()) == 0 &&
           fcntl(placeholder, F_SETSIG, SIGTERM) == 0 && fcntl(placeholder, F_SETFL, O_ASYNC) == 0;
}

bool scope_enter(struct pool *pool, const char *cgroup, struct error *err)
{
    const long user = user_of(cgroup);
    const bool is_root = geteuid() == 0;
    const char *slice = pool_printf(pool, "user-%ld.slice", user);
    const char *manager = is_root ? slice : pool_printf(pool, "user@%ld.service", user);
    const char *socket =
        is_root ? "/run/systemd/private" : pool_printf(pool, "/run/user/%ld/systemd/private", user);
    if (access(socket, W_OK) != 0)
        return fail_errno(err, REASON_ISOLATION, "cannot reach %s", socket);
    struct ulid id;
    if (!check_unlimited(pool, cgroup, slice, manager, err) || !ulid_make(&id, err))
        return false;

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail_errno(err, REASON_ISOLATION, "cannot make a socket pair");
    const pid_t placeholder = fork();
    if (placeholder == 0)
        hold_unit(ends[1]);
    fd_close(&ends[1]);
    /* It is kept after a failure too, since a manager that is late may still move the runner. */
    if (placeholder < 0 || !terminate_with(ends[0])) {
        fd_close(&ends[0]);
        return fail_errno(err, REASON_ISOLATION, "cannot leave a process in %s", cgroup);
    }
    return systemd_enter_scope(socket, pool_printf(pool, "sbx-run-%s.scope", id.text),
                               is_root ? slice : NULL, err);
}
