#include "core/os/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/os/fd.h"

pid_t spawn_apart(const struct strings *argv, const struct strings *env, const int fds[], int count)
{
    return spawn_in_group(0, argv, env, fds, count);
}

pid_t spawn_in_group(pid_t group, const struct strings *argv, const struct strings *env,
                     const int fds[], int count)
{
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setpgroup(&attributes, group);
    const int apart = group ? POSIX_SPAWN_SETPGROUP : POSIX_SPAWN_SETSID;
    posix_spawnattr_setflags(&attributes,
                             (short)(apart | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF));

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error = 0;
    for (int i = 0; i < count && !error; i++)
        error = fds[i] < 0 ? posix_spawn_file_actions_addopen(&actions, i, "/dev/null", O_RDWR, 0)
                           : posix_spawn_file_actions_adddup2(&actions, fds[i], i);
    if (!error) /* libcurl's sockets are not close-on-exec */
        error = posix_spawn_file_actions_addclosefrom_np(&actions, count);
    pid_t pid = -1;
    if (!error)
        error =
            posix_spawnp(&pid, argv->items[0], &actions, &attributes, (char *const *)argv->items,
                         env->items ? (char *const *)env->items : (char *const[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    errno = error;
    return error ? -1 : pid;
}

int spawn_input(struct bytes data)
{
    AUTO_FD int fd = memfd_create("input", MFD_CLOEXEC);
    const bool ok = fd >= 0 && fd_write_all(fd, data.data, data.len) && lseek(fd, 0, SEEK_SET) == 0;
    return ok ? fd_take(&fd) : -1;
}

/* The parent may have threads, so nothing here allocates. */
static _Noreturn void watch(pid_t parent)
{
    sigset_t death;
    sigemptyset(&death);
    sigaddset(&death, SIGUSR1);
    closefrom(0); /* it must hold no lock or pipe of its parent's */
    if (setpgid(0, 0) != 0)
        _exit(1);
    (void)prctl(PR_SET_NAME, "sbx-watchdog", 0UL, 0UL, 0UL);
    if (prctl(PR_SET_PDEATHSIG, (unsigned long)SIGUSR1, 0UL, 0UL, 0UL) == 0 && getppid() == parent)
        (void)TEMP_FAILURE_RETRY(sigwaitinfo(&death, NULL));
    (void)kill(0, SIGKILL);
    _exit(1);
}

pid_t process_group_start(void)
{
    const pid_t parent = getpid();
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const pid_t pid = fork();
    if (pid == 0)
        watch(parent);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (pid > 0) /* here too, so that the group is there before anything joins it */
        (void)setpgid(pid, pid);
    return pid;
}

void process_group_stop(const pid_t *group)
{
    if (*group <= 0)
        return;
    (void)kill(-*group, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(*group, NULL, 0));
}
