#include "cli/detach.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/os/fd.h"

static pid_t child;

/* The child is in the same process group, so it has the terminal's already. A signal that is
 * queued can be told from the child's own copy of one that was sent to the whole group. */
static void forward(int number, siginfo_t *info, __attribute__((unused)) void *context)
{
    if (info->si_code != SI_KERNEL)
        (void)sigqueue(child, number, (union sigval){0});
}

static _Noreturn void stand_in(int from_child, const sigset_t *mask)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM};
    const struct sigaction action = {.sa_sigaction = forward, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (size_t i = 0; i < LEN(numbers); i++)
        sigaction(numbers[i], &action, NULL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    unsigned char exit_code;
    int status = 0;
    if (read(from_child, &exit_code, 1) == 1)
        _exit(exit_code);
    (void)waitpid(child, &status, 0);
    _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

/* Ours all close on exec. */
static void list_callers_fds(struct pool *pool, struct detachment *out)
{
    AUTO_DIR DIR *dir = dir_open_at(AT_FDCWD, "/proc/self/fd");
    for (const char *name; dir && (name = dir_next(dir));) {
        const int fd = (int)strtol(name, NULL, 10);
        if (fcntl(fd, F_GETFD) == 0)
            POOL_PUSH(pool, &out->callers_fds, fd);
    }
}

bool detach_prepare(struct pool *pool, struct detachment *out, struct error *err)
{
    const pid_t parent = getpid();
    sigset_t all;
    sigset_t before;
    int ends[2];
    sigfillset(&all);
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail_errno(err, REASON_ISOLATION, "cannot make a pipe");
    sigprocmask(SIG_SETMASK, &all, &before);
    child = fork();
    if (child > 0) {
        close(ends[1]);
        stand_in(ends[0], &before);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    fd_close(&ends[0]);
    *out = (struct detachment){fd_keep(pool, ends[1])};
    if (child < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        return fail_errno(err, REASON_ISOLATION, "cannot fork");
    list_callers_fds(pool, out);
    return true;
}

void detach(const struct detachment *detachment, int result_fd, int exit_code)
{
    AUTO_FD int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (size_t i = 0; i < detachment->callers_fds.count; i++)
        (void)dup2(null, detachment->callers_fds.items[i]);
    (void)dup2(null, result_fd);
    (void)prctl(PR_SET_PDEATHSIG, 0);
    (void)setsid();
    (void)!write(detachment->to_parent, &(unsigned char){(unsigned char)exit_code}, 1);
}
