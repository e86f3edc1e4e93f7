#include "helper/steps/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/os/fd.h"

enum { ANCESTORS_MAX = 4096 };

static bool move_fd(int from, int to)
{
    return from == to ? fcntl(to, F_SETFD, 0) == 0 : dup2(from, to) == to;
}

static void execute(const struct launch *launch)
{
    sigset_t none;
    sigemptyset(&none);
    for (int i = 0; i < 3; i++)
        if (!move_fd(launch->stdio[i], i))
            return;
    if ((launch->driver_socket >= 0 && !move_fd(launch->driver_socket, DRIVER_FD)) ||
        setsid() < 0 || signal(SIGINT, SIG_DFL) == SIG_ERR ||
        sigprocmask(SIG_SETMASK, &none, NULL) != 0)
        return;
    environ = (char **)launch->env->items; /* for its PATH */
    execvp(launch->argv->items[0], (char *const *)launch->argv->items);
}

pid_t process_start(const struct launch *launch, struct step_failure *failure)
{
    int ends[2] = {-1, -1};
    const bool has_pipe = pipe2(ends, O_CLOEXEC) == 0;
    AUTO_FD int reader = ends[0], low_writer = ends[1];
    AUTO_FD int writer = has_pipe ? fcntl(low_writer, F_DUPFD_CLOEXEC, DRIVER_FD + 1) : -1;
    fd_close(&low_writer);
    const pid_t pid = writer >= 0 ? fork() : -1;
    if (pid == 0) {
        execute(launch);
        const int error = errno;
        _exit(fd_write_all(writer, &error, sizeof error) ? 127 : 126);
    }
    if (pid < 0) {
        *failure = (struct step_failure){ACTION_FORK, errno};
        return -1;
    }
    fd_close(&writer);
    int error;
    if (read(reader, &error, sizeof error) != sizeof error)
        return pid;
    *failure = (struct step_failure){ACTION_EXECUTE, error};
    return -1;
}

struct pids processes_list(struct pool *pool)
{
    struct pids all = {0};
    AUTO_DIR DIR *proc = dir_open_at(AT_FDCWD, "/proc");
    for (const char *name; proc && (name = dir_next(proc));)
        if (*name >= '1' && *name <= '9')
            POOL_PUSH(pool, &all, (pid_t)strtol(name, NULL, 10));
    return all;
}

static bool pids_have(const struct pids *pids, pid_t pid)
{
    for (size_t i = 0; i < pids->count; i++)
        if (pids->items[i] == pid)
            return true;
    return false;
}

/* 0 if it has gone. */
static pid_t parent_of(pid_t pid)
{
    char path[32], text[256];
    (void)snprintf(path, sizeof path, "/proc/%d/stat", pid);
    const char *name_end =
        file_read_text(AT_FDCWD, path, text, sizeof text) ? strrchr(text, ')') : NULL;
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

static bool is_new_descendant(pid_t pid, pid_t leader, const struct pids *earlier)
{
    for (int i = 0; i < ANCESTORS_MAX && pid > 0 && !pids_have(earlier, pid); i++)
        if ((pid = parent_of(pid)) == leader)
            return true;
    return false;
}

/* All are found first, since the children of one that has died are no descendants. */
void processes_signal_new(pid_t leader, const struct pids *earlier, int signal)
{
    AUTO_POOL struct pool pool = {0};
    const struct pids all = processes_list(&pool);
    struct pids found = {0};
    for (size_t i = 0; i < all.count; i++)
        if (getsid(all.items[i]) == leader && is_new_descendant(all.items[i], leader, earlier))
            POOL_PUSH(&pool, &found, all.items[i]);
    for (size_t i = 0; i < found.count; i++)
        (void)kill(found.items[i], signal);
}
